"""Runs one workload: checks that every entry agrees with the reference, then times them in turns."""

import math
import random
import subprocess
import sys
import tempfile
from dataclasses import astuple, dataclass
from pathlib import Path

import inputs
import numpy as np
from peers import Peer
from results import COPY, OURS, OURS_FROM_C, Result, Timing
from workloads import TRAINING, Job, Workload

BATCH_NS = 3_000_000
# A call this long streams more than any cache holds, so there is nothing to warm.
STREAMING_NS = 30_000_000
# After this many rounds, an entry this many times slower than the fastest peer is timed no more.
QUALIFYING_ROUNDS = 4
QUALIFYING_FACTOR = 2


class RaceError(Exception):
    pass


class Contestant:
    """A process that speaks the protocol of `worker.py`."""

    def __init__(
        self, command: list[str], environment: dict[str, str], peers: list[Peer] | None = None
    ) -> None:
        self.peers = peers
        self.process = subprocess.Popen(
            command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def enters(self, job: Job) -> bool:
        return self.peers is None or any(peer.enters(job) for peer in self.peers)

    def read(self) -> str:
        assert self.process.stdout
        if reply := self.process.stdout.readline():
            return reply.rstrip("\n")
        raise RaceError(f"{self.process.args!r} ended with status {self.process.wait()}")

    def ask(self, *request: object) -> str:
        print(*request, sep="\t", file=self.process.stdin, flush=True)
        return self.read()

    def close(self) -> None:
        self.process.kill()
        self.process.wait()


@dataclass
class Entry:
    contestant: Contestant
    index: int
    timing: Timing
    calls: int = 1

    def outcome(self, file: Path) -> inputs.Outcome:
        value = float(self.contestant.ask("check", self.index, file))
        return inputs.Outcome(value, np.fromfile(file))

    def run(self, calls: int) -> float:
        return max(int(self.contestant.ask("time", self.index, calls)), 1) / calls

    def time_batch(self) -> None:
        # The others have evicted its data from the caches.
        if self.timing.ns is None or self.timing.ns < STREAMING_NS:
            self.run(math.ceil(self.calls / 4))
        ns = self.run(self.calls)
        self.timing.ns = min(ns, self.timing.ns or math.inf)
        self.calls = math.ceil(BATCH_NS / self.timing.ns)


def tolerance(job: Job, is_ours: bool) -> float:
    """Peers may drift in long sums. losskit may not, but in a matrix product."""
    if job.operation == "quantized":
        return 1 if is_ours else 2
    if job.format == "f64":
        return 1e-12 if is_ours else 1e-10
    if job.operation.startswith(TRAINING):
        return 1e-4 if is_ours else 1e-2
    if is_ours:
        return {"weighted-sum": 2e-7, "layer": 2e-5, "n-pairs": 2e-5}.get(job.operation, 5e-6)
    return 1e-3


def agreeing(
    workload: Workload, entries: list[Entry], expected: inputs.Outcome | None, file: Path
) -> list[Entry]:
    """The entries that compute the right thing. A wrong peer is reported; a wrong losskit is fatal.

    Without a reference, the first entry is the one that the others must agree with.
    """
    right = []
    for entry in entries:
        timing = entry.timing
        if timing.peer != COPY:
            found = entry.outcome(file)
            expected = expected or found
            timing.error = inputs.disagreement(workload.job, found, expected)
        is_ours = timing.peer in (OURS, OURS_FROM_C)
        limit = tolerance(workload.job, is_ours)
        if timing.error <= limit:
            right.append(entry)
            continue
        message = f"{workload.name}: {timing.name} is off by {timing.error:.1e}, more than {limit:.0e}"
        if is_ours:
            raise RaceError(message)
        print(f"{message}, and is not timed", file=sys.stderr)
    return right


def time_in_turns(entries: list[Entry], rounds: int) -> None:
    order = random.Random(0)
    for finished in range(1, rounds + 1):
        for entry in order.sample(entries, len(entries)):
            entry.time_batch()
        if finished == QUALIFYING_ROUNDS:
            fastest = min(
                (entry.timing.ns or math.inf for entry in entries if entry.timing.is_peer), default=math.inf
            )
            limit = QUALIFYING_FACTOR * fastest
            entries = [
                entry for entry in entries if not entry.timing.is_peer or (entry.timing.ns or 0) <= limit
            ]


def race(workload: Workload, contestants: list[Contestant], rounds: int) -> Result:
    job, entries = workload.job, []
    given = inputs.generate(job)
    with tempfile.TemporaryDirectory(prefix="race-") as temporary:
        directory = Path(temporary, "inputs")
        directory.mkdir()
        inputs.write(given, directory)
        for contestant in (contestant for contestant in contestants if contestant.enters(job)):
            names = contestant.ask("load", *astuple(job), directory).split("\t")
            entries += [Entry(contestant, index, Timing(name)) for index, name in enumerate(names) if name]
        right = agreeing(workload, entries, inputs.reference(job, given), Path(temporary, "outcome"))
    time_in_turns(right, rounds)
    return Result(workload, [entry.timing for entry in entries])
