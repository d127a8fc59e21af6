"""A job's seeded inputs as raw files, and the float64 answer that every entry must agree with."""

from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import ml_dtypes
import numpy as np
from workloads import TRAINING, Job

CACHE_LINE = 64
STORED: dict[str, type] = {"f32": np.float32, "f64": np.float64, "bf16": ml_dtypes.bfloat16, "int8": np.int8}
N_PAIRS_REGULARIZATION = 0.002

Inputs = dict[str, np.ndarray]


class Outcome(NamedTuple):
    value: float  # a loss or sum, else 0
    array: np.ndarray  # gradients or outputs, one after the other; else empty


def dtype_of(job: Job, name: str) -> type:
    real = np.float64 if job.format == "f64" else np.float32
    return {"logits": STORED[job.format], "classes": np.int64, "ids": np.int64}.get(name, real)


def shape_of(job: Job, name: str) -> tuple[int, ...]:
    shapes = dict.fromkeys(("logits", "labels", "weights", "dy"), job.shape)
    shapes |= dict.fromkeys(("x", "anchors", "positives"), (job.rows, job.width))
    shapes |= {"classes": (job.rows, *job.shape[2:]), "parameters": (job.width + 1, job.columns)}
    return shapes.get(name, (-1,))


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


def logit_inputs(job: Job, random: np.random.Generator) -> Inputs:
    logits = random.normal(0, 2, job.shape)
    inputs = {"logits": np.round(logits / job.scale).clip(-128, 127) if job.format == "int8" else logits}
    if job.operation in ("sigmoid", "unweighted-sigmoid"):
        inputs["labels"] = random.integers(0, 2, job.shape)
    elif job.operation in ("softmax", "smoothed"):
        inputs["classes"] = random.integers(0, job.columns, shape_of(job, "classes"))
    elif job.operation == "dense":
        inputs["labels"] = random.dirichlet(np.full(job.columns, 0.5), job.rows)
    elif job.operation == "weighted-sum":
        # Positive like losses, so that drift shows and cancellation does not hide it.
        inputs["logits"] = np.abs(logits)
    if job.operation in ("sigmoid", "weighted-sum"):
        inputs["weights"] = random.uniform(0.5, 1.5, job.shape)
    return inputs


def generate(job: Job) -> Inputs:
    random = np.random.default_rng(0)
    if job.operation == "gan":
        inputs = gan_inputs(job, random)
    elif job.operation.startswith(TRAINING):
        # Here, so that the other peers' processes do not load PyTorch.
        import torch_training

        inputs = torch_training.generate(job, random)
    elif job.operation == "layer":
        inputs = {name: random.normal(size=shape_of(job, name)) for name in ("x", "parameters", "dy")}
    elif job.operation == "n-pairs":
        spread = job.width**-0.25
        inputs = {name: random.normal(0, spread, shape_of(job, name)) for name in ("anchors", "positives")}
        inputs["classes"] = random.integers(0, job.rows, job.rows)
    else:
        inputs = logit_inputs(job, random)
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
        inputs[file.name] = values.reshape(shape_of(job, file.name))
    return inputs


def flat(*arrays: np.ndarray) -> np.ndarray:
    return np.concatenate([np.empty(0), *(array.ravel() for array in arrays)])


def log_softmax(x: np.ndarray) -> np.ndarray:
    return x - np.log(np.exp(x).sum(axis=1, keepdims=True))


def cross_entropy(x: np.ndarray, labels: np.ndarray) -> tuple[float, np.ndarray]:
    """The mean over the rows, and its gradient."""
    logarithms, rows = log_softmax(x), x.size // x.shape[1]
    gradient = np.exp(logarithms) * labels.sum(axis=1, keepdims=True) - labels
    return float(-np.vdot(labels, logarithms)) / rows, gradient / rows


def layer_reference(job: Job, x: np.ndarray, parameters: np.ndarray, dy: np.ndarray) -> Outcome:
    kernel, bias = parameters[:-1], parameters[-1]
    return Outcome(
        0, flat(x.T @ dy, dy.sum(axis=0), dy @ kernel.T) if job.gradient else flat(x @ kernel + bias)
    )


def n_pairs_reference(anchors: np.ndarray, positives: np.ndarray, classes: np.ndarray) -> Outcome:
    same = classes == classes[:, None]
    loss, slopes = cross_entropy(anchors @ positives.T, same / same.sum(axis=1, keepdims=True))
    decay = N_PAIRS_REGULARIZATION / 2 / len(classes)
    loss += decay / 2 * float(np.sum(anchors**2 + positives**2))
    return Outcome(loss, flat(slopes @ positives + decay * anchors, slopes.T @ anchors + decay * positives))


def loss_reference(job: Job, x: np.ndarray, given: Inputs) -> Outcome:
    if job.operation.endswith("sigmoid"):
        labels, weights, exponentials = given["labels"], given.get("weights", 1), np.exp(x)
        loss = float(np.mean(weights * (np.log1p(exponentials) - x * labels)))
        gradient = weights * (exponentials / (1 + exponentials) - labels) / x.size
    else:
        labels = (
            given["labels"]
            if "labels" in given
            else np.arange(job.columns).reshape(-1, *[1] * (x.ndim - 2)) == given["classes"][:, None]
        )
        loss, gradient = cross_entropy(x, labels * (1 - job.smoothing) + job.smoothing / job.columns)
    return Outcome(loss, gradient.ravel() if job.gradient else flat())


def reference(job: Job, inputs: Inputs) -> Outcome | None:
    """None for the GAN step, whose entries are checked against each other."""
    given = {name: values.astype(np.float64) for name, values in inputs.items()}
    if job.operation.startswith(TRAINING):
        import torch_training

        value, *grads = torch_training.call(job, given | {"ids": inputs["ids"]} if "ids" in inputs else given)()
        return Outcome(float(value), flat(*(grad.numpy() for grad in grads)))
    match job.operation:
        case "gan":
            return None
        case "layer":
            return layer_reference(job, **given)
        case "n-pairs":
            return n_pairs_reference(**given)
    x = given["logits"] * job.scale
    match job.operation:
        case "weighted-sum":
            return Outcome(float(np.sum(x * given["weights"])), flat())
        case "logistic":
            return Outcome(0, flat(1 / (1 + np.exp(-x))))
        case "log-probabilities":
            return Outcome(0, flat(log_softmax(x)))
        case "probabilities":
            return Outcome(0, flat(np.exp(log_softmax(x))))
        case "quantized":
            return Outcome(0, flat(np.minimum(256 * np.exp(log_softmax(x)) - 128, 127)))
    return loss_reference(job, x, given)


def disagreement(job: Job, found: Outcome, expected: Outcome) -> float:
    """The larger relative error of the value and the array; infinite for NaN or a wrong size.

    An element's error is relative to its own size plus the mean size, so that neither a few large
    elements nor those near zero decide. That of an int8 output is in steps.
    """
    if found.array.shape != expected.array.shape:
        return np.inf
    if job.operation == "quantized":
        return float(np.abs(found.array - expected.array).max())
    errors = [abs(found.value - expected.value) / (abs(expected.value) or 1)]
    if expected.array.size:
        sizes = np.abs(expected.array)
        sizes += sizes.mean()
        differences = found.array - expected.array
        differences /= sizes
        errors += [differences.max(), differences.min()]
    return float(np.nan_to_num(np.abs(errors).max(), nan=np.inf, posinf=np.inf))
