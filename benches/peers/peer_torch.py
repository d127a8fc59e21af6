"""PyTorch, eager and under `torch.compile`: the arguments say which."""

import sys
from collections.abc import Callable

import gan_step
import torch
import torch.nn.functional as F
import torch_products
import torch_training
from inputs import Inputs
from torch import Tensor
from worker import Entries, serve
from workloads import TRAINING, Job


def function(job: Job, inputs: Inputs) -> Callable[[Tensor], Tensor]:
    """The job as a function of the logits."""
    given = {name: torch.from_numpy(values) for name, values in inputs.items() if name != "logits"}
    labels, weights, smoothing = given.get("labels"), given.get("weights"), job.smoothing
    match job.operation:
        case "sigmoid" | "unweighted-sigmoid" if labels is not None:
            return lambda x: F.binary_cross_entropy_with_logits(x, labels, weights)
        case "softmax" | "smoothed" | "dense":
            targets = given["classes"] if labels is None else labels
            return lambda x: F.cross_entropy(x, targets, label_smoothing=smoothing)
        case "probabilities":
            return lambda x: torch.softmax(x, 1)
        case "log-probabilities":
            return lambda x: torch.log_softmax(x, 1)
        case "logistic":
            return torch.sigmoid
        case "weighted-sum":
            flat = given["weights"].ravel()
            return lambda x: torch.dot(x.ravel(), flat)
    raise ValueError(f"unknown operation {job.operation!r}")


def enter(job: Job, inputs: Inputs) -> Entries:
    if job.operation.startswith(TRAINING):
        return {"torch": torch_training.call(job, inputs)}
    if job.multiplies_matrices:
        return {"gan": gan_step.enter, "layer": torch_products.layer, "n-pairs": torch_products.n_pairs}[
            job.operation
        ](job, inputs)
    loss, scale, quantized = function(job, inputs), job.scale, job.format == "int8"
    if job.format == "bf16":
        stored = torch.from_numpy(inputs["logits"].view("int16")).view(torch.bfloat16)
    else:
        stored = torch.from_numpy(inputs["logits"])
    real = torch.float64 if job.format == "f64" else torch.float32

    def decode(stored: Tensor) -> Tensor:
        return stored.to(real) * scale if quantized else stored.to(real)

    def backward(forward: Callable[[Tensor], Tensor]) -> tuple[Tensor, Tensor]:
        x = decode(stored).detach().requires_grad_()
        value = forward(x)
        return value.detach(), torch.autograd.grad(value, x)[0]

    entries: Entries = {"torch": (lambda: backward(loss)) if job.gradient else (lambda: loss(stored))}
    if "torch.compile" in sys.argv[1:]:
        torch.compiler.reset()
        compiled = torch.compile(loss, dynamic=False, fullgraph=True)
        if job.gradient:
            joint = torch.compile(
                lambda x: torch.func.grad_and_value(loss)(decode(x)), dynamic=False, fullgraph=True
            )
            entries["torch.compile: two graphs"] = lambda: backward(compiled)
            entries["torch.compile: one graph"] = lambda: joint(stored)
        else:
            entries["torch.compile"] = lambda: compiled(stored)
    out = torch.empty_like(stored)
    into_out: Entries = {
        "probabilities": lambda: torch.softmax(stored, 1, out=out),
        "log-probabilities": lambda: torch.log_softmax(stored, 1, out=out),
        "logistic": lambda: torch.sigmoid(stored, out=out),
    }
    if job.operation in into_out:
        entries["torch: reused output"] = into_out[job.operation]
    return {name: call for name, call in entries.items() if name.partition(":")[0] in sys.argv[1:]}


if __name__ == "__main__":
    torch.set_num_threads(1)
    serve(enter)
