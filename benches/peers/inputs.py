"""A job's seeded inputs as raw files, and the float64 answer that every entry must agree with."""

from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import ml_dtypes
import numpy as np
from workloads import Job

CACHE_LINE = 64
STORED: dict[str, type] = {"f32": np.float32, "f64": np.float64, "bf16": ml_dtypes.bfloat16, "int8": np.int8}
MATRICES = ("logits", "labels", "weights")

Inputs = dict[str, np.ndarray]


class Outcome(NamedTuple):
    value: float  # a loss or sum, else 0
    array: np.ndarray  # a gradient or probabilities, else empty


def dtype_of(job: Job, name: str) -> type:
    real = np.float64 if job.format == "f64" else np.float32
    return {"logits": STORED[job.format], "classes": np.int64}.get(name, real)


def gan_inputs(job: Job, random: np.random.Generator) -> Inputs:
    """A batch of noise and of the ring for each of a step's six updates, and the first parameters."""
    angles = random.integers(0, 8, (6, job.rows)) * np.pi / 4
    inputs = {
        "real": random.normal(2 * np.stack([np.cos(angles), np.sin(angles)], -1), 0.05),
        "noise": random.normal(size=(6, job.rows, 8)),
        "alphas": random.uniform(size=job.rows),
    }
    for name, first, last in (("generator", 8, 2), ("critic", 2, 1)):
        for layer, shape in enumerate(pairwise((first, job.columns, job.columns, last))):
            inputs[f"{name}-{layer}-kernel"] = random.normal(0, np.sqrt(2 / shape[0]), shape)
            inputs[f"{name}-{layer}-bias"] = random.normal(0, 0.1, shape[1])
    return inputs


def generate(job: Job) -> Inputs:
    random = np.random.default_rng(0)
    shape = (job.rows, job.columns)
    inputs: Inputs = {"logits": random.normal(0, 2, shape)}
    if job.format == "int8":
        inputs["logits"] = np.round(inputs["logits"] / job.scale).clip(-128, 127)
    if job.operation == "sigmoid":
        inputs |= {"labels": random.integers(0, 2, shape), "weights": random.uniform(0.5, 1.5, shape)}
    elif job.operation == "softmax":
        inputs["classes"] = random.integers(0, job.columns, job.rows)
    elif job.operation == "dense":
        inputs["labels"] = random.dirichlet(np.full(job.columns, 0.5), job.rows)
    elif job.operation == "weighted-sum":
        # Positive like losses, so that drift shows and cancellation does not hide it.
        inputs = {"logits": np.abs(inputs["logits"]), "weights": random.uniform(0.5, 1.5, shape)}
    elif job.operation == "gan":
        inputs = gan_inputs(job, random)
    return {name: values.astype(dtype_of(job, name)) for name, values in inputs.items()}


def write(inputs: Inputs, directory: Path) -> None:
    for name, values in inputs.items():
        values.tofile(directory / name)


def read(job: Job, directory: Path) -> Inputs:
    """The inputs, each starting on a cache line."""
    inputs = {}
    for file in directory.iterdir():
        size = file.stat().st_size
        storage = np.empty(size + CACHE_LINE, np.uint8)
        aligned = storage[-storage.ctypes.data % CACHE_LINE :][:size]
        aligned[:] = np.fromfile(file, np.uint8)
        values: np.ndarray = aligned.view(dtype_of(job, file.name))
        inputs[file.name] = values.reshape(job.rows, job.columns) if file.name in MATRICES else values
    return inputs


def reference(job: Job, inputs: Inputs) -> Outcome | None:
    """None for the GAN step, whose two entries are checked against each other."""
    if job.operation == "gan":
        return None
    x = inputs["logits"].astype(np.float64) * job.scale
    nothing = np.empty(0)
    if job.operation == "weighted-sum":
        return Outcome(float(np.sum(x * inputs["weights"])), nothing)
    if job.operation == "sigmoid":
        labels, weights, exponentials = inputs["labels"], inputs["weights"], np.exp(x)
        loss = np.mean(weights * (np.log1p(exponentials) - x * labels))
        gradient = weights * (exponentials / (1 + exponentials) - labels) / x.size
    else:
        exponentials = np.exp(x)
        sums = exponentials.sum(axis=1, keepdims=True)
        if job.operation == "probabilities":
            return Outcome(0, (exponentials / sums).ravel())
        if job.operation == "softmax":
            labels = np.arange(job.columns) == inputs["classes"][:, None]
        else:
            labels = inputs["labels"].astype(np.float64) * (1 - job.smoothing) + job.smoothing / job.columns
        loss = np.sum(labels * (np.log(sums) - x)) / job.rows
        gradient = (exponentials / sums * labels.sum(axis=1, keepdims=True) - labels) / job.rows
    return Outcome(float(loss), gradient.ravel() if job.gradient else nothing)


def disagreement(found: Outcome, expected: Outcome) -> float:
    """The larger relative error of the value and the array; infinite for NaN or a wrong size.

    An element's error is relative to its own size plus the mean size, so that neither a few large
    elements nor those near zero decide.
    """
    if found.array.shape != expected.array.shape:
        return np.inf
    errors = [abs(found.value - expected.value) / (abs(expected.value) or 1)]
    if expected.array.size:
        sizes = np.abs(expected.array)
        sizes += sizes.mean()
        differences = found.array - expected.array
        differences /= sizes
        errors += [differences.max(), differences.min()]
    return float(np.nan_to_num(np.abs(errors).max(), nan=np.inf, posinf=np.inf))
