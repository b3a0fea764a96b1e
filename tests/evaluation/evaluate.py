#!/usr/bin/env python3
"""Asks a model about the example shop, and grades its answers against reference SQL.

Arguments after -- go to `cogwheel dev`, as in: evaluate.py -- --model ollama:MODEL
The exit status is 1 if an answer was invented, or too few were right.
"""

import argparse
import json
import os
import re
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
import tomllib
import urllib.request
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from grading import Answer, Verdict, grade

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
SHOP = ROOT / "examples/shop"
# The first answer may wait for the model's download.
PATIENCE_SECONDS = 1800
NAMES = """SELECT name FROM customers UNION SELECT city FROM customers UNION SELECT country FROM customers
           UNION SELECT name FROM products UNION SELECT status FROM orders UNION SELECT reason FROM refunds"""


def call(url: str, body: dict[str, Any] | None = None) -> Any:
    data = None if body is None else json.dumps(body).encode()
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, data, timeout=120) as reply:
        return json.load(reply)


@contextmanager
def dev(binary: str, flags: list[str]) -> Iterator[str]:
    """Runs a private `cogwheel dev`, and gives its address once it is ready."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    with tempfile.TemporaryDirectory() as data:
        server = subprocess.Popen([binary, "dev", "--listen", address, "--data", data, *flags], stdout=sys.stderr)
        try:
            deadline = time.monotonic() + PATIENCE_SECONDS
            while not is_ready(f"http://{address}"):
                if server.poll() is not None or time.monotonic() > deadline:
                    sys.exit("`cogwheel dev` did not start.")
                time.sleep(0.5)
            yield f"http://{address}"
        finally:
            server.terminate()
            server.wait()


def is_ready(url: str) -> bool:
    try:
        return bool(call(f"{url}/api/send/check", {})["ready"])
    except OSError:
        return False


def ask(url: str, question: str) -> tuple[Any, list[Any]]:
    """Gives the result and the trace of a run in a thread of its own."""
    result = call(f"{url}/api/send", {"text": question, "thread": f"evaluation-{uuid.uuid4()}"})
    deadline = time.monotonic() + PATIENCE_SECONDS
    while result["status"] not in ("done", "failed", "cancelled"):
        if time.monotonic() > deadline:
            sys.exit(f"There is still no answer to: {question}")
        result = call(f"{url}/api/result?run_id={result['run_id']}&wait=60")
    return result, call(f"{url}/api/trace?run_id={result['run_id']}&last=200")["lines"]


def summarise(result: Any, trace: list[Any]) -> tuple[Answer, dict[str, Any]]:
    def events(name: str) -> list[Any]:
        return [event for event in trace if event["event"] == name]

    tables = [control for control in result["controls"] if control["type"] == "table"]
    outcomes = events("tool_result")
    answer = Answer(
        text=result["response"],
        table=[tuple(row.values()) for row in tables[-1]["data"]] if tables else None,
        results=[outcome["content"] for outcome in outcomes if outcome["status"] == "ok"],
        queries=[event["args"]["query"] for event in events("tool_call") if "query" in event["args"]],
        gave_up=result["status"] != "done" or any(outcome["status"] != "ok" for outcome in outcomes[-1:]),
    )
    return answer, {
        "response": answer.text,
        "table": answer.table,
        "calls": [event["args"] for event in events("tool_call")],
        "results": [outcome["content"] for outcome in outcomes],
        "worded_by": next((event["worded_by"] for event in reversed(events("interpreted"))), "model"),
        "drafts_rejected": sum(event["reason"] == "rejected" for event in events("output_reset")),
        "error": result.get("error"),
    }


def read_questions(path: Path) -> list[tuple[str, str, str]]:
    """Gives each question's kind, text and SQL."""

    def words(text: str) -> str:
        return " ".join(re.findall(r"\w+", text.lower()))

    agent = (SHOP / "agent.yaml").read_text(encoding="utf-8")
    examples = {words(text) for text in re.findall(r"(?:user|query): (.+)", agent)}
    kinds = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    questions = [(kind, text, sql) for kind, entries in kinds.items() for text, sql in entries.items()]
    if copied := [text for _, text, sql in questions if {words(text), words(sql)} & examples]:
        sys.exit(f"These questions, or their queries, are among the agent's examples: {copied}")
    return questions or sys.exit(f"{path} has no questions.")


def report(records: list[dict[str, Any]]) -> None:
    def line(label: str, count: int, total: int = len(records)) -> None:
        print(f"{label:36} {count:3} of {total:<3} {count / total:4.0%}")

    print()
    for verdict in Verdict:
        line(verdict, sum(record["verdict"] == verdict for record in records))
    print()
    line("worded by code", sum(record["worded_by"] == "code" for record in records))
    line("had a draft rejected", sum(record["drafts_rejected"] > 0 for record in records))
    print()
    right = Counter(record["kind"] for record in records if record["verdict"] == Verdict.RIGHT)
    for kind, total in Counter(record["kind"] for record in records).items():
        line(f"right: {kind}", right[kind], total)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    binary = os.environ.get("COGWHEEL", str(ROOT / "target/debug/cogwheel"))
    parser.add_argument("--binary", default=binary, help="default: $COGWHEEL, or target/debug/cogwheel")
    parser.add_argument("--url", help="a `cogwheel dev` that is running, instead of a private one")
    parser.add_argument("--questions", type=Path, default=HERE / "questions.toml", help="default: the reported set")
    parser.add_argument("--out", type=Path, default=ROOT / "target/evaluation.json", help="every answer and query")
    parser.add_argument("--min-right", type=float, default=0.7, help="the share needed to pass (default: 0.7)")
    parser.add_argument("dev_flags", nargs="*", help="flags for `cogwheel dev`")
    options = parser.parse_args()

    questions = read_questions(options.questions)
    shop = sqlite3.connect(":memory:")
    shop.executescript((SHOP / "shop.sql").read_text(encoding="utf-8"))
    names = {name for (name,) in shop.execute(NAMES)}
    options.out.parent.mkdir(parents=True, exist_ok=True)
    records = []
    with nullcontext(options.url) if options.url else dev(options.binary, options.dev_flags) as url:
        for kind, question, sql in questions:
            answer, details = summarise(*ask(url, question))
            verdict = grade(question, answer, shop.execute(sql).fetchall(), names)
            records.append({"kind": kind, "question": question, "verdict": verdict, **details})
            options.out.write_text(json.dumps(records, indent=1))
            print(f"{verdict:32} {question} {answer.text[:80]!r}", flush=True)
    report(records)
    verdicts = Counter(record["verdict"] for record in records)
    return int(verdicts[Verdict.INVENTED] > 0 or verdicts[Verdict.RIGHT] < options.min_right * len(records))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (OSError, sqlite3.Error, tomllib.TOMLDecodeError) as error:
        sys.exit(f"The evaluation could not run: {error}")
