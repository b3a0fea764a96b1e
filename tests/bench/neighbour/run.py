#!/usr/bin/env python3
"""One tenant sends the worst that each limit allows, 200 at once, while another's small turn is timed.

Each flood gets a new installation under the chart's limits on memory. It needs Linux and Postgres. It fails if a service
dies, if an accepted run does not end well, if the small turn's p99 is over three times what it is on a quiet
installation, or if a request over a limit is not refused within a second.
"""

import argparse
import asyncio
import itertools
import resource
import statistics
import sys
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

import over_limits
from floods import FLOODS, Flood
from installation import ELSEWHERE, LIMITS, Installation, Tenant, other_process, run_at, until
from wire import send

AT_ONCE = 200
WORST_RATIO = 3
BETWEEN_TURNS = 0.01
# For what a flood has left behind.
SETTLING_SECONDS = 600


def rehearse(name: str, tenant: Tenant, prepared: str) -> None:
    """Starting the clients' process and making their payloads takes half a second, in which nothing is sent."""
    next(flood for flood in FLOODS if flood.name == name).request(tenant, prepared, "")


async def flood(name: str, tenant: Tenant, prepared: str, seconds: float) -> Counter[int]:
    """Counts the replies by status. Each client sends again at once, or when it is told to."""
    request, numbers = next(flood.request for flood in FLOODS if flood.name == name), itertools.count()
    statuses: Counter[int] = Counter()

    async def client() -> None:
        while True:
            reply = await send(request(tenant, prepared, f"n{next(numbers)}"))
            statuses[reply.status] += 1
            await asyncio.sleep(float(reply.headers.get("retry-after", 0 if reply.status else 1)))

    with suppress(TimeoutError):
        await asyncio.wait_for(asyncio.gather(*(client() for _ in range(AT_ONCE))), seconds)
    return statuses


async def p99_of_turns(tenant: Tenant, seconds: float) -> float:
    """In milliseconds. A turn has one tool call, so it passes every service. One that fails takes for ever."""
    times, deadline = list[float](), time.monotonic() + seconds
    while (began := time.monotonic()) < deadline or len(times) < 2:
        reply = await send(tenant.request("POST", f"/api/send?wait=30&thread={began}", b'{"text":"Hello."}'))
        if reply.status != 200 or reply.json()["status"] != "done" or reply.json()["problems"]:
            return float("inf")
        times.append(1000 * (time.monotonic() - began))
        await asyncio.sleep(BETWEEN_TURNS)
    return statistics.quantiles(times, n=100, method="inclusive")[-1]


def bad_runs(tenant: Tenant) -> int:
    def count(*statuses: str) -> int:
        return sum(len(tenant.get(f"/api/runs?status={status}&limit=200")["items"]) for status in statuses)

    until(lambda: not count("queued", "running"), SETTLING_SECONDS)
    return count("queued", "running", "failed")


def measure(binary: Path, case: Flood, seconds: float) -> bool:
    with ExitStack() as stack:
        installation = Installation(stack, binary)
        noisy, quiet = installation.noisy, installation.quiet
        noisy.install(case.model, case.tool)
        quiet.install("call", "small")
        prepared = case.prepare(noisy)
        asyncio.run(p99_of_turns(quiet, 1))
        before = asyncio.run(p99_of_turns(quiet, seconds))
        with other_process() as elsewhere:
            elsewhere.submit(rehearse, case.name, noisy, prepared).result()
            flooding = elsewhere.submit(run_at, ELSEWHERE, flood, case.name, noisy, prepared, seconds)
            during = asyncio.run(p99_of_turns(quiet, seconds))
            statuses = flooding.result()
        runs = lost = 0
        with suppress(AssertionError):
            runs = len(noisy.get("/api/runs?limit=200")["items"]) if not installation.deaths() else 0
            lost = 0 if installation.deaths() else bad_runs(noisy)
        deaths = installation.deaths()
    replies = ", ".join(f"{status or 'cut'}: {count}" for status, count in sorted(statuses.items()))
    cells = [f"`{case.name}`", case.what, replies or "none", runs, lost, ", ".join(deaths) or "none"]
    row(*cells, *installation.peaks.values(), f"{before:.0f}", f"{during:.0f}", f"{during / before:.1f}")
    return not deaths and not lost and during <= WORST_RATIO * before


def try_limits(binary: Path) -> bool:
    header("Just over the limit on", "Outcome", "Seconds")
    holds = True
    for trials in (lambda it: over_limits.of_requests(it.noisy), over_limits.of_runs, over_limits.of_tool_calls):
        with ExitStack() as stack:
            installation = Installation(stack, binary)
            for what, outcome, is_right, seconds in trials(installation):
                row(what, outcome if is_right else f"wrong: {outcome}", "" if seconds is None else f"{seconds:.3f}")
                holds &= is_right and (seconds or 0) <= 1 and not installation.deaths()
    return holds


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*names: str) -> None:
    print()
    row(*names)
    print("|---" * len(names) + "|")


def main() -> int:
    names = [*(flood.name for flood in FLOODS), "limits"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cogwheel", type=Path, help="the binary, such as target/dist/cogwheel")
    parser.add_argument("--only", nargs="+", choices=names, default=names, metavar="ROW", help=", ".join(names))
    parser.add_argument("--seconds", type=float, default=15, help="of each flood, and of the quiet time before it")
    args = parser.parse_args()
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    floods, binary = [flood for flood in FLOODS if flood.name in args.only], args.cogwheel.resolve()
    if floods:
        peaks = [f"{service}, MiB of {limit}" for service, limit in LIMITS.items()]
        times = ["Quiet p99, ms", "p99, ms", "Ratio"]
        header("Flood", "Each request", "Replies", "Runs", "Bad runs", "Deaths", *peaks, *times)
    verdicts = [measure(binary, flood, args.seconds) for flood in floods]
    if "limits" in args.only:
        verdicts.append(try_limits(binary))
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
