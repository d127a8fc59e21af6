"""The contestant's end of the line protocol; `worker/` is the same in Rust.

Each contestant is a process that answers tab-separated requests with one line each:

    load JOB... DIRECTORY   the names of its entries for the job (`peer` or `peer: variant`), if any
    check INDEX FILE        that entry's value, with its array written to FILE as float64
    time INDEX CALLS        the nanoseconds that so many calls took
"""

import gc
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import inputs
import numpy as np
from workloads import Job

# A call returns a value, an array, or a tuple of both; it has finished computing by then.
# One that changes state instead has a method `probe`, whose array is checked but not timed.
Entries = dict[str, Callable[[], Any]]


def check(call: Callable[[], Any], file: str) -> float:
    result = call()
    results = list(result) if isinstance(result, tuple) else [result]
    if probe := getattr(call, "probe", None):
        results.append(probe())
    parts = [np.asarray(part) for part in results]
    arrays = [part for part in parts if part.ndim]
    (arrays[0] if arrays else np.empty(0)).astype(np.float64).tofile(file)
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
            case ["load", operation, format_, gradient, rows, columns, smoothing, scale, directory]:
                calls.clear()
                job = Job(
                    operation,
                    format_,
                    gradient == "True",
                    int(rows),
                    int(columns),
                    float(smoothing),
                    float(scale),
                )
                entries = enter(job, inputs.read(job, Path(directory)))
                calls, reply = list(entries.values()), "\t".join(entries)
            case ["check", index, file]:
                reply = check(calls[int(index)], file)
            case ["time", index, count]:
                reply = measure(calls[int(index)], int(count))
            case _:
                raise ValueError(f"unknown request {line!r}")
        print(reply, file=replies, flush=True)
