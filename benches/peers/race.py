"""Races losskit against its fastest peers on one pinned core. README.md beside this file has the method."""

import argparse
import fnmatch
import json
import os
import platform
import subprocess
import sys
from contextlib import ExitStack, closing
from dataclasses import asdict
from pathlib import Path

import install
import report
from results import Result, Timing
from workloads import WORKLOADS


def parse_arguments() -> argparse.Namespace:
    names = [workload.name for workload in WORKLOADS]
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"workloads: {' '.join(names)}")
    add = parser.add_argument
    add("--json", type=Path, metavar="FILE", help="write each workload's nanoseconds per call")
    add(
        "--markdown",
        type=Path,
        metavar="CHART",
        help="print a Markdown table and write a chart (.svg or .png)",
    )
    add(
        "--workloads", nargs="+", default=["*"], metavar="NAME", help="names, or patterns such as 'softmax-*'"
    )
    add(
        "--peers",
        nargs="*",
        default=install.PEERS,
        choices=install.PEERS,
        metavar="PEER",
        help="any of %(choices)s",
    )
    add("--backend", help="losskit's backend, such as avx2 (default: the widest)")
    add("--rounds", type=int, default=30, help="timed batches per entry (default: %(default)s)")
    add("--core", type=int, help="the core to run on (default: the last)")
    add(
        "--cache",
        type=Path,
        default=install.HERE / ".cache",
        metavar="DIR",
        help="where the peers are installed",
    )
    add("--last", action="store_true", help="report the last race again instead of running one")
    arguments = parser.parse_args()

    if not hasattr(os, "sched_setaffinity"):
        parser.error("the race needs Linux, to pin its processes to a core")
    cores = sorted(os.sched_getaffinity(0))
    if arguments.core is None:
        arguments.core = cores[-1]
    if arguments.core not in cores:
        parser.error(f"--core must be one of {cores}")
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    for pattern in arguments.workloads:
        if not fnmatch.filter(names, pattern):
            parser.error(f"no workload matches {pattern!r}; there are {', '.join(names)}")
    for file in (arguments.json, arguments.markdown):
        if file and not file.parent.is_dir():
            parser.error(f"cannot write {file}: {file.parent} is not a directory")
    if arguments.markdown and arguments.markdown.suffix not in (".svg", ".png"):
        parser.error("the chart's name must end in .svg or .png")
    arguments.cache = arguments.cache.resolve()
    if arguments.last and not (arguments.cache / "last.json").exists():
        parser.error(f"no race has finished in {arguments.cache}")
    return arguments


def cpu_name() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())


def run(arguments: argparse.Namespace, record: Path) -> None:
    """Races the chosen workloads and writes every entry's time and error to `record`."""
    # Needs NumPy, which only the installed environment is sure to have.
    import contest

    ours = [str(install.losskit(arguments.cache)), *filter(None, [arguments.backend])]
    peers = install.commands(arguments.cache, arguments.peers)
    environment = install.environment(arguments.cache)
    os.sched_setaffinity(0, {arguments.core})
    timings = {}
    with ExitStack() as stack:
        try:
            contestants = [stack.enter_context(closing(contest.Contestant(ours, environment)))]
            machine = f"{cpu_name()}, one core, losskit on {contestants[0].read()}"
            print(machine, file=sys.stderr)
            contestants += [
                stack.enter_context(closing(contest.Contestant(peer, environment))) for peer in peers
            ]
            for workload in WORKLOADS:
                if any(fnmatch.fnmatch(workload.name, pattern) for pattern in arguments.workloads):
                    result = contest.race(workload, contestants, arguments.rounds)
                    print(report.text(result), file=sys.stderr)
                    timings[workload.name] = [asdict(timing) for timing in result.timings]
        except (contest.RaceError, BrokenPipeError) as error:
            sys.exit(f"race.py: {error}")
    record.write_text(json.dumps({"machine": machine, "timings": timings}, indent=1))


def main() -> None:
    arguments = parse_arguments()
    interpreter = install.python(arguments.cache)
    if Path(sys.prefix).resolve() != interpreter.parents[1].resolve():
        os.execv(interpreter, [str(interpreter), *sys.argv])

    record = arguments.cache / "last.json"
    if not arguments.last:
        run(arguments, record)
    last = json.loads(record.read_text())
    results = [
        Result(workload, [Timing(**timing) for timing in last["timings"][workload.name]])
        for workload in WORKLOADS
        if workload.name in last["timings"]
    ]
    if arguments.json:
        arguments.json.write_text(json.dumps([result.row() for result in results], indent=1) + "\n")
    if arguments.markdown:
        print(f"{last['machine']}. {report.markdown(results)}")
        report.chart(results, last["machine"], arguments.markdown)


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as error:
        sys.exit(f"race.py: {error}")
