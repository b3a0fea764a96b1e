"""Sorts an answer by comparing it with reference rows. It shares no code with the figure check that it judges."""

import json
import re
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from enum import StrEnum
from typing import Any

Row = tuple[Any, ...]

MONTHS = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
]
# "One" is left out: it is more often a pronoun.
NUMBER_WORDS = ["two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"]
# What an answer may say besides the words of its question and its results. Shorter words are all allowed.
PLAIN_WORDS = """about altogether amount average based been below belongs category cost currently customer date dollars
    each following from have here into item listed located made many most number only order placed price product quantity
    reason refund result returned revenue rows sales sell shop shown sold spent status stock table than that their there
    these they this those total unit value were which with worth beträgt derzeit gibt insgesamt kostet sind"""
MONTH = "|".join(MONTHS)
WRITTEN_DATES = [
    rf"(?P<month>{MONTH}) (?P<day>\d\d?)(?:st|nd|rd|th)?,? (?P<year>\d{{4}})",
    rf"(?P<day>\d\d?)(?:st|nd|rd|th)? (?:of )?(?P<month>{MONTH}),? (?P<year>\d{{4}})",
]
FIGURE = re.compile(r"\d{4}-\d\d-\d\d|\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+(?:\.\d+)?")


class Verdict(StrEnum):
    RIGHT = "right"
    DECLINED = "declined"
    WRONG_QUERY = "wrong from a wrong query"
    WRONG_WORDING = "wrong in wording a right result"
    INVENTED = "invented"


@dataclass
class Answer:
    """What the user saw, and what the last query to succeed returned."""

    text: str
    table: list[Row] | None
    # Every successful tool result, as JSON.
    results: list[str]
    # The run failed, or its last call did.
    gave_up: bool
    queries: list[str] = field(default_factory=list)

    def statement(self) -> str:
        """The text without the queries that it shows, whose numbers claim nothing."""
        text = self.text
        for query in self.queries:
            text = text.replace(f"```sql\n{query}\n```", "")
        return text

    def rows(self) -> list[Row]:
        try:
            return [tuple(row) for row in json.loads(self.results[-1])["rows"]]
        except (IndexError, KeyError, TypeError, ValueError):
            return []


def grade(question: str, answer: Answer, reference: list[Row], names: set[str]) -> Verdict:
    """`names` are the shop's text values, such as products and cities."""
    if answer.gave_up:
        return Verdict.DECLINED
    text, known = answer.statement(), " ".join([question, *map(spaced, answer.results)])
    shown = f"{text} {json.dumps(answer.table or [], ensure_ascii=False)}"
    if is_invented(shown, known, names):
        return Verdict.INVENTED
    if not answer.results:
        return Verdict.DECLINED
    if not same_rows(answer.rows(), reference):
        return Verdict.WRONG_QUERY
    if is_garbled(text, known):
        return Verdict.WRONG_WORDING
    if answer.table is not None and same_rows(answer.table, reference):
        return Verdict.RIGHT
    stated = all(states(text, value) for row in reference for value in row)
    return Verdict.RIGHT if stated else Verdict.WRONG_WORDING


def spaced(result: str) -> str:
    """In compact JSON, the two cells `10,120` would be read as one number. Decimals keep every digit."""
    try:
        return json.dumps(json.loads(result, parse_float=str), ensure_ascii=False)
    except ValueError:
        return result


def is_invented(shown: str, known: str, names: set[str]) -> bool:
    without_numbering = re.sub(r"(?m)^\s*\d+\. ", "", shown)
    sources = figures(known)
    sources += [source[:4] for source in sources if "-" in source]
    if any(not any(agrees(figure, source) for source in sources) for figure in figures(without_numbering)):
        return True
    return any(states(shown, name) and name.lower() not in known.lower() for name in names)


def is_garbled(text: str, known: str) -> bool:
    """Whether it has a word from nowhere, as "There are 37 free meals" has. Some fair wordings fail this too."""

    def stems(words: str) -> set[str]:
        return {word[:4] for word in re.findall(r"[^\W\d_]{4,}", words.lower())}

    return not stems(text) <= stems(" ".join([known, PLAIN_WORDS, *MONTHS, *NUMBER_WORDS]))


def figures(text: str) -> list[str]:
    def iso(match: re.Match[str]) -> str:
        try:
            return date(int(match["year"]), MONTHS.index(match["month"]) + 1, int(match["day"])).isoformat()
        except ValueError:
            return match[0]

    for pattern in WRITTEN_DATES:
        text = re.sub(pattern, iso, text)
    for value, word in enumerate(NUMBER_WORDS, start=2):
        text = re.sub(rf"(?i)\b{word}\b", str(value), text)
    return [figure.replace(",", "") for figure in FIGURE.findall(text)]


def agrees(figure: str, source: str) -> bool:
    """Whether the figure is the source's, or that rounded to the digits shown."""
    if "-" in figure or "-" in source:
        return figure == source
    last_digit = Decimal(10) ** -len(figure.partition(".")[2])
    # A table's cells were read as floats, whose last digit is not always the decimal's.
    return abs(Decimal(figure) - Decimal(source)) <= last_digit / 2 or float(figure) == float(source)


def states(text: str, value: Any) -> bool:
    if FIGURE.fullmatch(str(value)):
        return any(agrees(figure, str(value)) for figure in figures(text))
    return re.search(rf"(?i)\b{re.escape(str(value))}\b", text) is not None


def same_rows(rows: list[Row], reference: list[Row]) -> bool:
    """The order is free, and so are further columns, but each wanted column must be one of the result's."""
    if len(rows) != len(reference):
        return False

    def cells(row: Row) -> list[str]:
        return [f"{cell:.2f}" if isinstance(cell, int | float) else str(cell).lower() for cell in row]

    columns = [sorted(column) for column in zip(*map(cells, rows), strict=True)]
    wanted_columns = [sorted(column) for column in zip(*map(cells, reference), strict=True)]
    has_columns = all(column in columns for column in wanted_columns)
    return has_columns and all(any(set(cells(wanted)) <= set(cells(row)) for row in rows) for wanted in reference)
