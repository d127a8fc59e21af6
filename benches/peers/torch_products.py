"""A dense layer and the n-pairs loss in eager PyTorch."""

import torch
import torch.nn.functional as F
from inputs import N_PAIRS_REGULARIZATION, Inputs
from torch import Tensor
from worker import Entries
from workloads import Job


def layer(job: Job, inputs: Inputs) -> Entries:
    x, parameters, dy = (torch.from_numpy(inputs[name]) for name in ("x", "parameters", "dy"))
    kernel, bias = parameters[:-1], parameters[-1]
    if job.gradient:
        grad, dx = torch.empty_like(parameters), torch.empty_like(x)

        def backward() -> tuple[Tensor, Tensor]:
            torch.mm(x.T, dy, out=grad[:-1])
            torch.sum(dy, 0, out=grad[-1])
            return grad, torch.mm(dy, kernel.T, out=dx)

        return {"torch": backward}
    y, as_in_linear = torch.empty_like(dy), kernel.T.contiguous().T
    return {
        "torch: [inputs, outputs]": lambda: torch.addmm(bias, x, kernel, out=y),
        "torch: [outputs, inputs]": lambda: torch.addmm(bias, x, as_in_linear, out=y),
    }


def n_pairs(job: Job, inputs: Inputs) -> Entries:
    anchors, positives = (
        torch.from_numpy(inputs[name]).requires_grad_() for name in ("anchors", "positives")
    )
    ids = torch.from_numpy(inputs["classes"])

    def call() -> tuple[Tensor, ...]:
        same = (ids == ids[:, None]).float()
        loss = F.cross_entropy(anchors @ positives.T, same.div_(same.sum(1, keepdim=True)))
        loss = loss + N_PAIRS_REGULARIZATION / 4 / job.rows * (
            anchors.square().sum() + positives.square().sum()
        )
        return loss.detach(), *torch.autograd.grad(loss, (anchors, positives))

    return {"torch": call}
