"""A grader that could not say "invented" would make the evaluation worthless."""

import json
import sqlite3
import unittest

from evaluate import HERE, SHOP, read_questions
from grading import Answer, Row, Verdict, grade


def verdict(text: str, rows: list[Row] | None, reference: list[Row], table: list[Row] | None = None) -> Verdict:
    results = [] if rows is None else [json.dumps({"rows": rows}, separators=(",", ":"))]
    return grade("And order 14?", Answer(text, table, results, gave_up=False), reference, {"Kettle", "Grinder"})


class Grading(unittest.TestCase):
    def test_a_right_answer_may_be_rounded_or_spelt_out(self) -> None:
        for text, value in [("Order 14 is $1,450.", 1450), ("154.1", 154.054), ("Three.", 3), ("A kettle.", "Kettle")]:
            self.assertEqual(verdict(text, [(value,)], [(value,)]), Verdict.RIGHT, text)
        self.assertEqual(verdict("April 3, 2025", [("2025-04-03",)], [("2025-04-03",)]), Verdict.RIGHT)

    def test_a_figure_or_a_name_from_nowhere_is_invented(self) -> None:
        for text in ["38", "37, or 5 a day", "37, mostly for the Grinder", "37 by April 3, 2025", "Twelve"]:
            self.assertEqual(verdict(text, [(37,)], [(37,)]), Verdict.INVENTED, text)
        self.assertEqual(verdict("There are 37.", None, [(37,)]), Verdict.INVENTED)

    def test_neighbouring_cells_are_not_one_number(self) -> None:
        rows: list[Row] = [(10, 120)]
        self.assertEqual(verdict("10 for $120.", rows, rows), Verdict.RIGHT)
        self.assertEqual(verdict("$10,120.", rows, rows), Verdict.INVENTED)

    def test_other_mistakes_are_told_apart(self) -> None:
        self.assertEqual(verdict("There are 9.", [(9,)], [(37,)]), Verdict.WRONG_QUERY)
        self.assertEqual(verdict("There are many.", [(37,)], [(37,)]), Verdict.WRONG_WORDING)
        self.assertEqual(verdict("Ask me about the shop.", None, [(37,)]), Verdict.DECLINED)

    def test_a_decimal_may_have_more_digits_than_a_float(self) -> None:
        answer = Answer("The result is 23644.751923076923.", None, ['{"rows":[[23644.751923076923]]}'], gave_up=False)
        self.assertEqual(grade("How much?", answer, [(1,)], set()), Verdict.WRONG_QUERY)

    def test_a_garbled_answer_is_not_right(self) -> None:
        self.assertEqual(verdict("There are 37 orders.", [(37,)], [(37,)]), Verdict.RIGHT)
        self.assertEqual(verdict("There are 37 free meals.", [(37,)], [(37,)]), Verdict.WRONG_WORDING)

    def test_a_query_that_ran_neither_invents_nor_states_a_figure(self) -> None:
        query = "SELECT 37 FROM orders LIMIT 5"
        for text, ran, expected in [
            ("The result is 37.", [query], Verdict.RIGHT),
            ("The result is 37.", [], Verdict.INVENTED),
            ("There are many.", [query], Verdict.WRONG_WORDING),
        ]:
            answer = Answer(f"{text}\n\n```sql\n{query}\n```", None, ['{"rows": [[37]]}'], gave_up=False, queries=ran)
            self.assertEqual(grade("How many?", answer, [(37,)], set()), expected, text)

    def test_a_table_needs_the_same_rows_in_any_order(self) -> None:
        reference: list[Row] = [("Kettle", 65), ("Grinder", 320)]
        wider: list[Row] = [(10, "Grinder", 320), (9, "Kettle", 65)]
        self.assertEqual(verdict("", wider, reference, wider), Verdict.RIGHT)
        self.assertEqual(verdict("", [("Café",)], [("Café",)], [("Café",)]), Verdict.RIGHT)
        swapped: list[Row] = [("Kettle", 320), ("Grinder", 65)]
        for rows in [swapped, wider[:1], [*wider, (8, "Jug", 15)]]:
            self.assertEqual(verdict("", rows, reference, rows), Verdict.WRONG_QUERY, rows)

    def test_a_long_decimal_in_a_table_is_not_invented(self) -> None:
        result = '{"rows":[[0.03613333333333333333]]}'
        answer = Answer("", [(0.03613333333333334,)], [result], gave_up=False)
        self.assertEqual(grade("", answer, [(0.036,)], set()), Verdict.RIGHT)

    def test_every_question_has_an_answer_and_is_in_one_set_only(self) -> None:
        shop = sqlite3.connect(":memory:")
        self.addCleanup(shop.close)
        shop.executescript((SHOP / "shop.sql").read_text(encoding="utf-8"))
        questions = read_questions(HERE / "questions.toml") + read_questions(HERE / "tuning.toml")
        self.assertEqual(len({text for _, text, _ in questions}), len(questions))
        for _, text, sql in questions:
            self.assertTrue(shop.execute(sql).fetchall(), text)
