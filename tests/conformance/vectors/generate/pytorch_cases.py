"""Random cases for each loss. Those that `torch.nn` lacks are written in its operations."""

from collections.abc import Callable
from dataclasses import dataclass
from random import choice, randint

import torch
import torch.nn.functional as F
from torch import Tensor


@dataclass
class Case:
    inputs: dict[str, Tensor]
    params: dict[str, object]
    function: Callable[[str], Tensor]  # of the reduction
    differentiated: tuple[str, ...] = ("input",)


SUITES: list[Callable[[], Case]] = []


def suite(function: Callable[[], Case]) -> Callable[[], Case]:
    SUITES.append(function)
    return function


def grid(*shape: int, low: float = -3, high: float = 3) -> Tensor:
    """Multiples of 1/16."""
    return torch.randint(int(16 * low), int(16 * high) + 1, shape) / 16


def off_grid(*shape: int) -> Tensor:
    """No value, and no difference of two among neighbours, is on a kink at a multiple of 1/16."""
    values = grid(*shape)
    return values + (1 + torch.arange(values.numel()) % 61).reshape(shape) / 1024


def any_shape() -> tuple[int, ...]:
    return choice([(1,), (7,), (19,), (3, 5), (2, 3, 2)])


def class_shape() -> tuple[int, ...]:
    """With the classes on axis 1."""
    return choice([(2, 2), (3, 5), (2, 19), (17, 3), (2, 3, 4), (2, 3, 2, 2)])


def ids_for(logits: Tensor) -> Tensor:
    return torch.randint(logits.shape[1], (len(logits), *logits.shape[2:]))


def signs(*shape: int) -> Tensor:
    return torch.randint(2, shape) * 2.0 - 1


def distribution(*shape: int) -> Tensor:
    """Sixteenths that sum to 1 along axis 1, with zeros among them."""
    draws = torch.randint(shape[1], (shape[0], 16, *shape[2:]))
    return torch.zeros(shape).scatter_add(1, draws, torch.full(draws.shape, 1 / 16))


def maybe(name: str, values: Tensor) -> dict[str, Tensor]:
    return choice([{}, {name: values}])


def reduce(losses: Tensor, reduction: str) -> Tensor:
    return {"mean": losses.mean(), "sum": losses.sum(), "none": losses}[reduction]


def builtin(name: str, inputs: dict[str, Tensor], wrt: tuple[str, ...] = ("input",), **params: object) -> Case:
    return Case(inputs, params, lambda how: getattr(F, name)(**inputs, **params, reduction=how), wrt)


def composed(
    inputs: dict[str, Tensor], losses: Callable[[], Tensor], wrt: tuple[str, ...] = ("input",), **params: object
) -> Case:
    return Case(inputs, params, lambda how: reduce(losses(), how), wrt)


def regression(labels: Callable[..., Tensor] = grid) -> dict[str, Tensor]:
    shape = any_shape()
    return {"input": off_grid(*shape), "target": labels(*shape)}


def fractions(*shape: int) -> Tensor:
    return torch.randint(5, shape) / 4


@suite
def l1_loss() -> Case:
    return builtin("l1_loss", regression())


@suite
def mse_loss() -> Case:
    return builtin("mse_loss", regression())


@suite
def huber_loss() -> Case:
    return builtin("huber_loss", regression(), delta=choice((0.5, 1.0, 2.0)))


@suite
def smooth_l1_loss() -> Case:
    return builtin("smooth_l1_loss", regression(), beta=choice((0.5, 1.0, 2.0)))


@suite
def binary_cross_entropy() -> Case:
    shape = any_shape()
    inputs = {"input": grid(*shape, low=1 / 16, high=15 / 16), "target": fractions(*shape)}
    return builtin("binary_cross_entropy", inputs | maybe("weight", grid(*shape, low=0)))


@suite
def binary_cross_entropy_with_logits() -> Case:
    inputs = regression(fractions)
    shape = inputs["input"].shape
    inputs |= maybe("weight", grid(*shape, low=0)) | maybe("pos_weight", grid(shape[-1], low=0))
    return builtin("binary_cross_entropy_with_logits", inputs)


@suite
def multilabel_soft_margin_loss() -> Case:
    shape = (randint(1, 4), randint(1, 7))
    return builtin("multilabel_soft_margin_loss", {"input": grid(*shape), "target": (signs(*shape) + 1) / 2})


@suite
def soft_margin_loss() -> Case:
    return builtin("soft_margin_loss", regression(signs))


@suite
def hinge_embedding_loss() -> Case:
    return builtin("hinge_embedding_loss", regression(signs), margin=choice((0.5, 1.0)))


@suite
def poisson_nll_loss() -> Case:
    shape, log_input = any_shape(), choice((False, True))
    inputs = {"input": grid(*shape, low=-3 if log_input else 1 / 16), "target": grid(*shape, low=0, high=6)}
    options = {"full": choice((False, True)), "eps": choice((2**-27, 0.125))}
    return builtin("poisson_nll_loss", inputs, ("input",), log_input=log_input, **options)


@suite
def gaussian_nll_loss() -> Case:
    inputs = regression()
    inputs["var"] = grid(*inputs["input"].shape, low=1 / 16)
    return builtin("gaussian_nll_loss", inputs, ("input", "var"), full=choice((False, True)))


@suite
def margin_ranking_loss() -> Case:
    shape = any_shape()
    inputs = {"input1": off_grid(*shape), "input2": grid(*shape), "target": signs(*shape)}
    return builtin("margin_ranking_loss", inputs, ("input1", "input2"), margin=choice((0.0, 0.5)))


def classification() -> dict[str, Tensor]:
    """With some ids of -100, but never the first."""
    logits = grid(*class_shape())
    ids = ids_for(logits)
    ids.view(-1)[2::3] = choice((0, -100))
    return {"input": logits, "target": ids} | maybe("weight", grid(logits.shape[1], low=1 / 16))


@suite
def cross_entropy() -> Case:
    inputs = classification()
    inputs |= maybe("target", distribution(*inputs["input"].shape))
    return builtin("cross_entropy", inputs, label_smoothing=choice((0.0, 0.25)))


@suite
def nll_loss() -> Case:
    return builtin("nll_loss", classification())


@suite
def multi_margin_loss() -> Case:
    logits = off_grid(*choice([(3, 5), (2, 19), (17, 3), (1, 1)]))
    inputs = {"input": logits, "target": ids_for(logits)} | maybe("weight", grid(logits.shape[1], low=0))
    return builtin("multi_margin_loss", inputs, p=choice((1, 2)), margin=choice((0.5, 1.0)))


@suite
def multilabel_margin_loss() -> Case:
    rows, classes = choice([(3, 5), (2, 19), (5, 2)])
    lists = torch.stack([torch.randperm(classes) for _ in range(rows)])
    lists[torch.arange(classes) >= torch.randint(classes + 1, (rows, 1))] = -1
    return builtin("multilabel_margin_loss", {"input": off_grid(rows, classes), "target": lists})


def pairs() -> tuple[int, int]:
    return choice([(1, 2), (3, 5), (2, 19), (17, 2)])


@suite
def cosine_embedding_loss() -> Case:
    shape = pairs()
    inputs = {"input1": off_grid(*shape), "input2": off_grid(*shape), "target": signs(shape[0])}
    # PyTorch adds 1e-12 to each squared length, so these are kept away from 0.
    for name in ("input1", "input2"):
        inputs[name] += inputs[name].sign() / 4
    return builtin("cosine_embedding_loss", inputs, ("input1", "input2"), margin=choice((-0.3, 0.01, 0.3)))


@suite
def triplet_margin_loss() -> Case:
    shape, names = pairs(), ("anchor", "positive", "negative")
    inputs = {name: torch.randint(-3000, 3000, shape) / 1024 for name in names}
    return builtin("triplet_margin_loss", inputs, names, margin=choice((1.0, 4.0)), swap=choice((False, True)), eps=0)


@suite
def ctc_loss() -> Case:
    frames, sequences, classes = randint(1, 7), randint(1, 3), randint(2, 4)
    blank, logits = randint(0, classes - 1), grid(frames, sequences, classes)
    targets = (blank + torch.randint(1, classes, (sequences, 3))) % classes
    zero_infinity = choice((False, True)) or frames < 5
    input_lengths = torch.randint(1 if zero_infinity else 5, frames + 1, (sequences,))
    target_lengths = torch.randint(4, (sequences,))
    if choice((False, True)):
        targets = targets[torch.arange(3) < target_lengths[:, None]]
    inputs = {"input": logits, "targets": targets, "input_lengths": input_lengths, "target_lengths": target_lengths}

    def function(how: str) -> Tensor:
        return F.ctc_loss(logits.log_softmax(2), targets, input_lengths, target_lengths, blank, how, zero_infinity)

    return Case(inputs, {"blank": blank, "zero_infinity": zero_infinity}, function)


@suite
def kl_div() -> Case:
    """Summed over the classes, and so `batchmean` in a matrix."""
    student, kind = grid(*class_shape()), choice(("forward", "reverse", "jensen_shannon"))
    log_target, temperature = choice((False, True)), choice((1.0, 2.0))
    teacher = grid(*student.shape) if log_target else distribution(*student.shape)
    if not log_target and kind == "reverse":
        teacher = teacher / 2 + 1 / 32

    def losses() -> Tensor:
        log_q = (student / temperature).log_softmax(1)
        p = (teacher / temperature).softmax(1) if log_target else teacher / teacher.sum(1, keepdim=True)
        if kind == "forward":
            return F.kl_div(log_q, p, reduction="none").sum(1)
        other = p.log() if kind == "reverse" else ((p + log_q.exp()) / 2).log()
        own = F.kl_div(other, log_q, reduction="none", log_target=True).sum(1)
        return own if kind == "reverse" else (own + F.kl_div(other, p, reduction="none").sum(1)) / 2

    inputs = {"input": student, "target": teacher}
    return composed(inputs, losses, kind=kind, log_target=log_target, temperature=temperature)


@suite
def linear_cross_entropy() -> Case:
    tokens, width, classes = choice([(1, 1, 2), (4, 3, 5), (3, 2, 19)])
    features, layer = grid(tokens, width), grid(classes, width, low=-1, high=1)
    ids = torch.randint(classes, (tokens,))
    ids[2::3] = choice((0, -100))
    inputs = {"input": features, "linear_weight": layer, "target": ids}
    inputs |= maybe("bias", grid(classes)) | maybe("weight", grid(classes, low=1 / 16))
    smoothing, cap, z_loss = choice((0.0, 0.25)), choice((None, 4.0)), choice((0.0, 0.125))
    z_loss *= "weight" not in inputs

    def function(how: str) -> Tensor:
        logits = F.linear(features, layer, inputs.get("bias"))
        logits = cap * torch.tanh(logits / cap) if cap else logits
        drift = z_loss * logits.logsumexp(1).square() * (ids >= 0)
        drift = drift.sum() / (ids >= 0).sum() if how == "mean" else reduce(drift, how)
        return F.cross_entropy(logits, ids, inputs.get("weight"), label_smoothing=smoothing, reduction=how) + drift

    wrt = tuple(name for name in ("input", "linear_weight", "bias") if name in inputs)
    return Case(inputs, {"label_smoothing": smoothing, "soft_cap": cap, "z_loss": z_loss}, function, wrt)


@suite
def log_cosh() -> Case:
    inputs = regression()
    return composed(inputs, lambda: (inputs["input"] - inputs["target"]).cosh().log())


@suite
def squared_hinge() -> Case:
    inputs = regression(fractions)
    return composed(inputs, lambda: (1 - (2 * inputs["target"] - 1) * inputs["input"]).relu().square())


@suite
def softmax_focal() -> Case:
    logits, gamma = grid(*class_shape()), choice((0.5, 2.0))
    ids = ids_for(logits)

    def losses() -> Tensor:
        entropy = F.cross_entropy(logits, ids, reduction="none")
        return (1 - (-entropy).exp()) ** gamma * entropy

    return composed({"input": logits, "target": ids}, losses, gamma=gamma)


@suite
def tversky() -> Case:
    logits, softmax, per_batch = grid(*choice([(2, 3, 4), (2, 2, 3, 3)])), choice((False, True)), choice((False, True))
    ids, smoothing, (alpha, beta) = ids_for(logits), choice((0.0, 1.0)), choice([(0.5, 0.5), (0.25, 0.75)])
    ids.view(-1)[2::3] = choice((0, 255))

    def losses() -> Tensor:
        p = (logits.softmax(1) if softmax else logits.sigmoid()).flatten(2) * (ids != 255).flatten(1)[:, None]
        y = (ids.flatten(1)[:, None] == torch.arange(logits.shape[1])[:, None]).double()
        axes = (0, 2) if per_batch else (2,)
        found = (p * y).sum(axes) + smoothing / 2
        return 1 - found / (found + alpha * (p * (1 - y)).sum(axes) + beta * ((1 - p) * y).sum(axes))

    options = {"softmax": softmax, "per_batch": per_batch, "smoothing": smoothing, "alpha": alpha, "beta": beta}
    return composed({"input": logits, "target": ids}, losses, ("input",), **options)


@suite
def info_nce() -> Case:
    examples, width = choice([(4, 3), (6, 2), (4, 9)])
    queries, ids = off_grid(examples, width), torch.randperm(examples) // 2
    queries += queries.sign() / 4
    inputs = {"input": queries, "target": ids} | maybe("keys", grid(examples, width, low=0.25) * signs(examples, width))
    temperature, normalize = choice((0.5, 2.0)), choice((False, True))

    def losses() -> Tensor:
        left, right = (F.normalize(side) if normalize else side for side in (queries, inputs.get("keys", queries)))
        itself = torch.eye(examples, dtype=torch.bool) & ("keys" not in inputs)
        logs = (left @ right.T / temperature).masked_fill(itself, -torch.inf).log_softmax(1)
        same = (ids == ids[:, None]) & ~itself
        return -logs.masked_fill(~same, 0).sum(1) / same.sum(1)

    wrt = tuple(name for name in ("input", "keys") if name in inputs)
    return composed(inputs, losses, wrt, temperature=temperature, normalize=normalize)
