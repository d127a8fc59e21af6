"""The losses that only PyTorch enters: their inputs, and each as a function of those that get a gradient."""

from collections.abc import Callable

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from workloads import TRAINING, Job

Call = Callable[[], tuple[Tensor, ...]]
CTC_LABELS = 40


def generate(job: Job, random: np.random.Generator) -> dict[str, np.ndarray]:
    """`a`, `b` and `c` get gradients; `y` are dense labels."""
    name, shape = job.operation.removeprefix(TRAINING), job.shape
    # On two grids, so that rounding takes no difference across a kink.
    a, b, c = (np.round(random.normal(0, 64, shape)) / 64 + offset for offset in (1 / 128, 0, 0))
    ids, signs = random.integers(0, job.columns, (job.rows, *shape[2:])), random.choice((-1, 1), shape)
    match name:
        case "log-cosh" | "reverse-kl" | "jensen-shannon":
            return {"a": a, "y": b}
        case "kl-probabilities":
            return {"a": a, "y": random.dirichlet(np.ones(job.columns), job.rows)}
        case "soft-margin" | "hinge-embedding":
            return {"a": a, "y": signs}
        case "squared-hinge":
            return {"a": a, "y": signs > 0}
        case "multi-label-margin":
            return {"a": a, "y": random.uniform(size=shape) < 3 / job.columns}
        case "poisson":
            return {"a": np.abs(a), "y": random.poisson(1, shape)}
        case "gaussian":
            return {"a": a, "b": np.abs(b) + 0.5, "y": c}
        case "margin-ranking":
            return {"a": a, "b": b, "y": signs}
        case "cosine-embedding":
            return {"a": a, "b": b, "y": signs[:, 0]}
        case "triplet":
            return {"a": a, "b": b, "c": c}
        case "info-nce":
            return {"a": a, "b": b}
        case "ctc":
            return {"a": a, "ids": random.integers(1, job.pixels, (job.rows, CTC_LABELS))}
        case "linear-cross-entropy":
            layer = random.normal(0, job.width**-0.5, (job.columns, job.width))
            return {"a": random.normal(size=(job.rows, job.width)), "b": layer, "ids": ids}
    return {"a": a, "ids": ids}


def losses(job: Job, given: dict[str, Tensor]) -> dict[str, Callable[[], Tensor]]:
    a, b, c, y, ids = (given.get(name, torch.empty(0)) for name in ("a", "b", "c", "y", "ids"))
    class_weights = 1 + torch.arange(job.columns, dtype=a.dtype) % 2
    lists = torch.empty(0)
    if job.operation.endswith("multi-label-margin"):
        present, order = y.sort(1, descending=True)
        lists = order.masked_fill(present == 0, -1)

    def capped() -> Tensor:
        logits = 30 * torch.tanh(a / 30)
        return F.cross_entropy(logits, ids) + 1e-4 * logits.logsumexp(1).square().mean()

    def focal() -> Tensor:
        entropy = F.cross_entropy(a, ids, reduction="none")
        return ((-entropy).expm1().square() * entropy).mean()

    def jensen_shannon() -> Tensor:
        p, q = y.log_softmax(1), a.log_softmax(1)
        mixture = ((p.exp() + q.exp()) / 2).log()
        return sum(F.kl_div(mixture, each, reduction="batchmean", log_target=True) for each in (p, q)) / 2

    def dice() -> Tensor:
        p, hot = a.softmax(1), torch.zeros_like(a).scatter_(1, ids[:, None], 1)
        return (1 - 2 * (p * hot).sum(2) / (p.sum(2) + hot.sum(2))).mean()

    def ctc() -> Tensor:
        lengths = [job.columns] * job.rows, [CTC_LABELS] * job.rows
        return F.ctc_loss(a.log_softmax(2).transpose(0, 1), ids, *lengths)

    return {
        "log-cosh": lambda: (a - y).cosh().log().mean(),
        "squared-hinge": lambda: (1 - (2 * y - 1) * a).relu().square().mean(),
        "soft-margin": lambda: F.soft_margin_loss(a, y),
        "hinge-embedding": lambda: F.hinge_embedding_loss(a, y),
        "poisson": lambda: F.poisson_nll_loss(a, y, log_input=False),
        "gaussian": lambda: F.gaussian_nll_loss(a, y, b),
        "margin-ranking": lambda: F.margin_ranking_loss(a, b, y),
        "cosine-embedding": lambda: F.cosine_embedding_loss(a, b, y),
        "triplet": lambda: F.triplet_margin_loss(a, b, c, eps=0),
        "info-nce": lambda: F.cross_entropy(F.normalize(a) @ F.normalize(b).T * 8, torch.arange(job.rows)),
        "nll": lambda: F.nll_loss(a, ids),
        "multi-margin": lambda: F.multi_margin_loss(a, ids),
        "multi-label-margin": lambda: F.multilabel_margin_loss(a, lists),
        "term-weights": lambda: F.cross_entropy(a, ids, class_weights, label_smoothing=0.125),
        "capped": capped,
        "softmax-focal": focal,
        "kl-probabilities": lambda: F.kl_div(a.log_softmax(1), y, reduction="batchmean"),
        "reverse-kl": lambda: F.kl_div(y.log_softmax(1), a.log_softmax(1), reduction="batchmean", log_target=True),
        "jensen-shannon": jensen_shannon,
        "dice": dice,
        "ctc": ctc,
        "linear-cross-entropy": lambda: F.cross_entropy(F.linear(a, b), ids),
    }


def call(job: Job, inputs: dict[str, np.ndarray]) -> Call:
    """The loss and, if the job has them, its gradients, in the precision of the inputs."""
    name = job.operation.removeprefix(TRAINING)
    shapes = dict.fromkeys("abc", job.shape) | {"ids": (job.rows, -1) if job.pixels > 1 else (-1,)}
    shapes["y"] = (-1,) if name == "cosine-embedding" else job.shape
    if job.width:
        shapes |= dict.fromkeys("ab", (-1, job.width))
    given = {key: torch.from_numpy(values).reshape(shapes[key]) for key, values in inputs.items()}
    wanted = [given[key].requires_grad_() for key in "abc" if key in given and job.gradient]
    loss = losses(job, given)[name]

    def run() -> tuple[Tensor, ...]:
        value = loss()
        return value.detach(), *(torch.autograd.grad(value, wanted) if wanted else ())

    return run
