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
from typing import Any

import install
import report
from peers import PEERS, WEB, Peer
from results import EARLIER, OURS, Result, Timing
from workloads import WORKLOADS


def commit(name: str) -> str:
    """The hash of a commit of this repository."""
    command = ["git", "rev-parse", "--quiet", "--verify", "--end-of-options", f"{name}^{{commit}}"]
    found = subprocess.run(command, cwd=install.HERE, stdout=subprocess.PIPE, text=True, check=False)
    if found.returncode:
        raise argparse.ArgumentTypeError(f"there is no commit {name!r}")
    return found.stdout.strip()


def parse_arguments() -> argparse.Namespace:
    names = [workload.name for workload in WORKLOADS]
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"workloads: {' '.join(names)}")
    add = parser.add_argument
    add("--json", type=Path, metavar="FILE", help="write each workload's nanoseconds per call")
    add(
        "--markdown",
        type=Path,
        metavar="CHART",
        help="print Markdown tables and write a chart (.svg or .png)",
    )
    add(
        "--workloads", nargs="+", default=["*"], metavar="NAME", help="names, or patterns such as 'softmax-*'"
    )
    add("--peers", nargs="*", default=list(PEERS), choices=PEERS, metavar="PEER", help="any of %(choices)s")
    add(
        "--commits", nargs="+", default=[], type=commit, metavar="COMMIT", help="earlier losskits to time too"
    )
    add("--wasm", action="store_true", help="race under Node instead, against onnxruntime-web")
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
    add("--keep", action="store_true", help="keep the last race's results for the other workloads")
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
    arguments.record = arguments.cache / ("last-wasm.json" if arguments.wasm else "last.json")
    if (arguments.last or arguments.keep) and not arguments.record.exists():
        parser.error(f"no such race has run in {arguments.cache}")
    if arguments.wasm and (arguments.commits or arguments.backend):
        parser.error("--wasm takes neither --commits nor --backend")
    arguments.workloads = [
        workload
        for workload in WORKLOADS
        if any(fnmatch.fnmatch(workload.name, pattern) for pattern in arguments.workloads)
        and (not arguments.wasm or WEB.enters(workload.job))
    ]
    if not arguments.workloads:
        parser.error("onnxruntime-web can do none of these workloads")
    return arguments


def cpu_name() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())


def our_commands(arguments: argparse.Namespace) -> list[list[str]]:
    """Today's losskit, then the earlier ones."""
    if arguments.wasm:
        return [install.web(arguments.cache)]
    programs = {OURS: install.losskit(arguments.cache, [workload.job for workload in arguments.workloads])}
    programs |= {
        EARLIER + name[:7]: install.earlier_losskit(arguments.cache, name) for name in arguments.commits
    }
    return [[str(program), name, *filter(None, [arguments.backend])] for name, program in programs.items()]


def run(arguments: argparse.Namespace) -> None:
    """Races the chosen workloads, and records every entry's time and error as each workload ends."""
    # Needs NumPy, which only the installed environment is sure to have.
    import contest

    ours = our_commands(arguments)
    processes = [] if arguments.wasm else install.commands(arguments.cache, arguments.peers)
    environment = install.environment(arguments.cache)
    os.sched_setaffinity(0, {arguments.core})
    with ExitStack() as stack:

        def start(command: list[str], peers: list[Peer] | None = None) -> contest.Contestant:
            return stack.enter_context(closing(contest.Contestant(command, environment, peers)))

        try:
            contestants = [start(command) for command in ours]
            backends = [contestant.read() for contestant in contestants]
            machine = f"{cpu_name()}, one core, losskit on {backends[0]}"
            print(machine, file=sys.stderr)
            record: dict[str, Any] = (
                json.loads(arguments.record.read_text())
                if arguments.keep
                else {"machine": machine, "timings": {}}
            )
            if record["machine"] != machine:
                raise contest.RaceError(f"cannot keep the last race, which ran on {record['machine']}")
            contestants += [start(*process) for process in processes]
            for workload in arguments.workloads:
                result = contest.race(workload, contestants, arguments.rounds)
                print(report.text(result), file=sys.stderr)
                record["timings"][workload.name] = [asdict(timing) for timing in result.timings]
                arguments.record.write_text(json.dumps(record, indent=1))
        except (contest.RaceError, BrokenPipeError) as error:
            sys.exit(f"race.py: {error}")


def main() -> None:
    arguments = parse_arguments()
    interpreter = install.python(arguments.cache)
    if Path(sys.prefix).resolve() != interpreter.parents[1].resolve():
        os.execv(interpreter, [str(interpreter), *sys.argv])

    if not arguments.last:
        run(arguments)
    last = json.loads(arguments.record.read_text())
    results = [
        Result(workload, [Timing(**timing) for timing in last["timings"][workload.name]])
        for workload in WORKLOADS
        if workload.name in last["timings"]
    ]
    if arguments.json:
        arguments.json.write_text(json.dumps([result.row() for result in results], indent=1) + "\n")
    if arguments.markdown:
        print(f"{last['machine']}.\n\n{report.markdown(results)}")
        report.chart(results, last["machine"], arguments.markdown)


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as error:
        sys.exit(f"race.py: {error}")
