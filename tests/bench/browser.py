#!/usr/bin/env python3
"""Snapshot size and time per step, beside Playwright's MCP server, on the same pages and the same Chromium.

    tests/bench/browser.py target/dist/cogwheel [ROUNDS]

It needs Debian's chromium and python3-doc, and installs @playwright/mcp under target/. The servers take each step in
turn, so that other load falls on both, and the first round only warms them up. It fails if a default snapshot is over
half the size of Playwright's, or if a step's median time is above Playwright's at its default settings.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from contextlib import ExitStack
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[2]
PLAYWRIGHT = "@playwright/mcp@0.0.86"
SHOP = ROOT / "services/tools/browser/src/tests/pages"
MANUAL = Path("/usr/share/doc/python3/html")

PAGES = [
    "shop/sign-in.html",
    "shop/checkout.html",
    "manual/index.html",
    "manual/library/shlex.html",
    "manual/library/stdtypes.html",
]

Json = dict[str, Any]


class Step(NamedTuple):
    """One action, as each server is asked for it. Ours also checks the outcome."""

    name: str
    ours: tuple[str, Json]
    theirs: tuple[str, Json]


def steps(site: str) -> list[Step]:
    def navigate(page: str) -> Step:
        url = {"url": f"{site}/{page}"}
        return Step(f"Open {page}", ("navigate", url | {"expect": {"url_contains": page}}), ("browser_navigate", url))

    def click(name: str, selector: str, css: str, expect: Json) -> Step:
        return Step(name, ("click", {"selector": selector, "expect": expect}), ("browser_click", {"target": css}))

    return [
        navigate("shop/checkout.html"),
        Step(
            "Type in a field",
            ("type", {"selector": "name=City", "text": "Lund", "expect": {"exists": "value=Lund"}}),
            ("browser_type", {"target": "[name=city]", "text": "Lund"}),
        ),
        Step(
            "Select an option",
            ("select", {"selector": "name=Country", "option": "Sweden", "expect": {"exists": "value=Sweden"}}),
            ("browser_select_option", {"target": "select", "values": ["Sweden"]}),
        ),
        click("Tick a box", "role=checkbox", "[type=checkbox]", {"is_checked": "role=checkbox"}),
        navigate("manual/index.html"),
        click("Follow a link", "role=link text=Tutorial", "a.biglink[href^=tutorial]", {"url_contains": "tutorial"}),
        navigate("manual/library/stdtypes.html"),
        Step("Snapshot of that page", ("snapshot", {}), ("browser_snapshot", {})),
    ]


class Server:
    """An MCP server on standard input and output."""

    def __init__(self, stack: ExitStack, command: list[str]) -> None:
        home = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        environment = {"PATH": os.environ["PATH"], "HOME": home}
        self.process = stack.enter_context(
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=home, env=environment)
        )
        self.last_id = 0
        client = {"name": "bench", "version": "0"}
        self.request("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client})
        self.send({"method": "notifications/initialized"})

    def send(self, message: Json) -> None:
        assert self.process.stdin
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0"} | message).encode() + b"\n")
        self.process.stdin.flush()

    def request(self, method: str, params: Json) -> Json:
        self.last_id += 1
        self.send({"id": self.last_id, "method": method, "params": params})
        assert self.process.stdout
        replies = (json.loads(line) for line in self.process.stdout)
        result: Json = next(reply for reply in replies if reply.get("id") == self.last_id)["result"]
        return result

    def call(self, tool: str, arguments: Json) -> str:
        result = self.request("tools/call", {"name": tool, "arguments": arguments})
        text = "".join(block["text"] for block in result["content"])
        if result.get("isError"):
            sys.exit(f"{tool} {arguments} failed: {text}")
        return text

    def milliseconds(self, tool: str, arguments: Json) -> float:
        start = time.perf_counter()
        self.call(tool, arguments)
        return (time.perf_counter() - start) * 1000


def serve_pages(stack: ExitStack) -> str:
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    (folder / "shop").symlink_to(SHOP)
    (folder / "manual").symlink_to(MANUAL)

    class Handler(SimpleHTTPRequestHandler):
        def __init__(self, *arguments: Any) -> None:
            super().__init__(*arguments, directory=folder)

        def log_message(self, format: str, *arguments: Any) -> None:
            pass

    class Site(ThreadingHTTPServer):
        request_queue_size = 64

    site = stack.enter_context(Site(("127.0.0.1", 0), Handler))
    threading.Thread(target=site.serve_forever, daemon=True).start()
    stack.callback(site.shutdown)
    return f"127.0.0.1:{site.server_port}"


def playwright_command(chromium: str) -> list[str]:
    folder = ROOT / "target/test-tools" / PLAYWRIGHT.replace("/", "-")
    program = folder / "node_modules/@playwright/mcp/cli.js"
    if not program.exists():
        install = ["npm", "install", "--prefix", str(folder), "--ignore-scripts", "--no-audit", "--no-fund", PLAYWRIGHT]
        subprocess.run(install, check=True, stdout=sys.stderr)
    # As in ours, the browser draws in software and can reach nothing but the pages.
    flags = ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    (folder / "config.json").write_text(json.dumps({"browser": {"launchOptions": {"args": flags}}}))
    options = ["--headless", "--isolated", "--no-sandbox", "--viewport-size", "1280x720", "--timeout-action", "60000"]
    return ["node", str(program), *options, "--executable-path", chromium, "--config", str(folder / "config.json")]


def compare_sizes(site: str, ours: Server, theirs: Server) -> bool:
    print("| Snapshot, in bytes | Cogwheel | With `limit` 500 | Playwright |\n|---|--:|--:|--:|")
    is_met = True
    for page in PAGES:
        ours.call("navigate", {"url": f"{site}/{page}"})
        theirs.call("browser_navigate", {"url": f"{site}/{page}"})
        texts = ours.call("snapshot", {}), ours.call("snapshot", {"limit": 500}), theirs.call("browser_snapshot", {})
        default, largest, other = (len(text.encode()) for text in texts)
        print(f"| {page} | {default:,} | {largest:,} | {other:,} |")
        is_met &= default <= other / 2
    return is_met


def compare_times(site: str, rounds: int, ours: Server, theirs: Server, hasty: Server) -> bool:
    times: dict[tuple[str, Server], list[float]] = defaultdict(list)
    servers = [ours, theirs, hasty]
    for number in range(rounds + 1):
        for step in steps(site):
            for server in servers[number % 3 :] + servers[: number % 3]:
                times[step.name, server].append(server.milliseconds(*(step.ours if server is ours else step.theirs)))

    print("\n| Median step, in ms | Cogwheel | Playwright | With `--timeout-settle 0` |\n|---|--:|--:|--:|")
    is_met = True
    for step in steps(site):
        medians = [statistics.median(times[step.name, server][1:]) for server in servers]
        print(f"| {step.name} | {' | '.join(f'{median:,.0f}' for median in medians)} |")
        is_met &= medians[0] <= medians[1]
    return is_met


def main() -> None:
    chromium = shutil.which("chromium")
    if len(sys.argv) not in (2, 3) or not chromium or not MANUAL.exists():
        sys.exit(__doc__)
    binary, rounds = Path(sys.argv[1]).resolve(), int(sys.argv[2]) if len(sys.argv) == 3 else 9
    with ExitStack() as stack:
        address, playwright = serve_pages(stack), playwright_command(chromium)
        flags = ["--allow-host", address, "--chromium", chromium, "--no-sandbox"]
        ours = Server(stack, [str(binary), "tools", "browser", *flags])
        theirs, hasty = Server(stack, playwright), Server(stack, [*playwright, "--timeout-settle", "0"])
        is_small = compare_sizes(f"http://{address}", ours, theirs)
        is_quick = compare_times(f"http://{address}", rounds, ours, theirs, hasty)
    if not (is_small and is_quick):
        sys.exit("A target was missed.")


if __name__ == "__main__":
    main()
