"""The contestant's end of the line protocol; `worker/` is the same in Rust.

Each contestant is a process that answers tab-separated requests with one line each:

    load JOB... DIRECTORY   the names of its entries for the job (`peer` or `peer: variant`), if any
    check INDEX FILE        that entry's value, with its arrays written to FILE as float64
    time INDEX CALLS        the nanoseconds that so many calls took
"""

import gc
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_type_hints

import inputs
import numpy as np
from workloads import Job

# A call returns a value, an array, or a tuple of these; it has finished computing by then.
# One that changes state instead has a method `probe`, whose array is checked but not timed.
Entries = dict[str, Callable[[], Any]]


class Probed:
    """A call whose result stays in a buffer, from which `probe` fetches it."""

    def __init__(self, run: Callable[[], object], probe: Callable[[], np.ndarray]) -> None:
        self.run, self.probe = run, probe

    def __call__(self) -> tuple[()]:
        self.run()
        return ()


def parse(values: list[str]) -> Job:
    kinds = get_type_hints(Job).values()
    parsed: list[Any] = [
        value == "True" if kind is bool else kind(value) for kind, value in zip(kinds, values, strict=True)
    ]
    return Job(*parsed)


def check(call: Callable[[], Any], file: str) -> float:
    result = call()
    results = list(result) if isinstance(result, tuple) else [result]
    if probe := getattr(call, "probe", None):
        results.append(probe())
    parts = [np.asarray(part) for part in results]
    inputs.flat(*(part for part in parts if part.ndim)).tofile(file)
    return next((float(part) for part in parts if not part.ndim), 0.0)


def measure(call: Callable[[], Any], calls: int) -> int:
    gc.disable()
    start = time.perf_counter_ns()
    for _ in range(calls):
        call()
    elapsed = time.perf_counter_ns() - start
    gc.enable()
    return elapsed


def serve(enter: Callable[[Job, inputs.Inputs], Entries]) -> None:
    # Whatever a framework prints must not be taken for a reply.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    calls: list[Callable[[], Any]] = []
    for line in sys.stdin:
        reply: object
        match line.rstrip("\n").split("\t"):
            case ["load", *values, directory]:
                calls.clear()
                job = parse(values)
                entries = enter(job, inputs.read(job, Path(directory)))
                calls, reply = list(entries.values()), "\t".join(entries)
            case ["check", index, file]:
                reply = check(calls[int(index)], file)
            case ["time", index, count]:
                reply = measure(calls[int(index)], int(count))
            case _:
                raise ValueError(f"unknown request {line!r}")
        print(reply, file=replies, flush=True)
