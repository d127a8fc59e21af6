"""Runs optax, PyTorch, torchvision and Keras and prints `tests/losses/peers.json`.

`cases` probe the accuracy of the focal loss and the KL divergence. `recipes` are the results that
the manual says how to get, all from one set of `inputs`.

pip install keras==3.16.0 optax==0.2.9 torch==2.16.0 torchvision==0.29.2
KERAS_BACKEND=jax python3 tools/peer_vectors.py > tests/losses/peers.json
"""

import json
from collections.abc import Callable
from typing import Any

import jax
import keras  # type: ignore[import-untyped]
import numpy as np
import optax  # type: ignore[import-untyped]
import torch
import torchvision  # type: ignore[import-untyped]
from numpy.typing import NDArray
from torch import Tensor, distributions, nn
from torch.distributions.relaxed_categorical import ExpRelaxedCategorical

Array = NDArray[np.float64]
Case = dict[str, Any]
# Enough to fill the widest register and leave a tail.
CLASSES = 19
# Three axes of different sizes tell apart a mean over examples, over rows and over elements.
SHAPE = (2, 4, 3)


def single(values: Array) -> Array:
    """Rounds to float32, so that both precisions are given the same inputs."""
    return values.astype(np.float32).astype(np.float64)


def case(op: str, options: Case, logits: Array, labels: Array, losses: Any, grad: Any) -> Case:
    tensors = {"logits": logits, "labels": labels, "losses": losses, "grad": grad}
    flat = {name: np.asarray(values).ravel().tolist() for name, values in tensors.items()}
    return {"op": op, "options": options, "shape": logits.shape, **flat}


def focal(logits: Array, labels: Array, **options: float) -> Case:
    def losses(x: Any) -> Any:
        return optax.losses.sigmoid_focal_loss(x, labels, **options)

    return case("focal", options, logits, labels, losses(logits), jax.grad(lambda x: losses(x).sum())(logits))


def divergence(student: Array, teacher: Array, temperature: float) -> Case:
    x = torch.tensor(student, requires_grad=True)
    log_q, p = (x / temperature).log_softmax(-1), (torch.tensor(teacher) / temperature).softmax(-1)
    losses = torch.nn.functional.kl_div(log_q, p, reduction="none").sum(-1)
    (grad,) = torch.autograd.grad(losses.sum(), x)
    return case("kl", {"temperature": temperature}, student, teacher, losses.detach().numpy(), grad.numpy())


def recipe_inputs() -> dict[str, Any]:
    random = np.random.default_rng(2)
    return {
        "logits": random.integers(-48, 48, SHAPE) / 16,
        "targets": random.integers(-48, 48, SHAPE) / 16,
        "counts": random.integers(0, 9, SHAPE) / 2,
        "shares": random.integers(0, 5, SHAPE) / 4,
        "probabilities": random.integers(1, 16, SHAPE) / 16,
        "soft": (random.multinomial(13, [1 / 3] * 3, SHAPE[:2]) + 1) / 16,
        "ids": np.array([[0, 2, 1, 2], [1, 1, 0, 2]]),
        "padded_ids": np.array([[0, 2, -100, 2], [1, -100, 0, 2]]),
        # The zeros tell a mean over all losses from one over the nonzero weights.
        "class_weights": np.array([0.5, 0.0, 3.0]),
        "row_weights": np.array([[1.0, 0.0, 2.0, 0.5], [3.0, 1.0, 0.0, 0.25]]),
        "positive_weights": np.array([2.0, 0.25, 1.5]),
    }


def torch_losses(inputs: dict[str, Any]) -> Case:
    given = {name: torch.tensor(values) for name, values in inputs.items()}
    targets, shares, weight = given["targets"], given["shares"], given["class_weights"]

    def run(loss: Callable[[Tensor], Tensor], first: str = "logits") -> Case:
        x = given[first].clone().requires_grad_()
        value = loss(x)
        return {"values": [value.item()], "grad": torch.autograd.grad(value, x)[0].ravel().tolist()}

    def cross_entropy(labels: str, **options: Any) -> Case:
        # PyTorch has the classes on the second axis.
        target = given[labels].movedim(-1, 1) if labels == "soft" else given[labels]
        return run(lambda x: nn.CrossEntropyLoss(**options)(x.movedim(-1, 1), target))

    def kl(reduction: str, tau: float) -> Case:
        loss, teacher = nn.KLDivLoss(reduction=reduction), (targets / tau).softmax(-1)
        return run(lambda x: tau**2 * loss((x / tau).log_softmax(-1), teacher))

    weighted_bce = nn.BCEWithLogitsLoss(weight, pos_weight=given["positive_weights"])
    cosine = nn.CosineEmbeddingLoss()
    return {
        "L1Loss": run(lambda x: nn.L1Loss()(x, targets)),
        "MSELoss": run(lambda x: nn.MSELoss()(x, targets)),
        "MSELoss sum": run(lambda x: nn.MSELoss(reduction="sum")(x, targets)),
        "HuberLoss": run(lambda x: nn.HuberLoss()(x, targets)),
        "SmoothL1Loss": run(lambda x: nn.SmoothL1Loss(beta=2.0)(x, targets)),
        "SmoothL1Loss beta 0": run(lambda x: nn.SmoothL1Loss(beta=0.0)(x, targets)),
        "BCELoss": run(lambda x: nn.BCELoss()(x, shares), "probabilities"),
        "PoissonNLLLoss": run(lambda x: nn.PoissonNLLLoss()(x, given["counts"])),
        "PoissonNLLLoss full": run(lambda x: nn.PoissonNLLLoss(full=True)(x, given["counts"])),
        "GaussianNLLLoss": run(lambda x: nn.GaussianNLLLoss(full=True)(x, targets, 2.25)),
        "BCEWithLogitsLoss": run(lambda x: weighted_bce(x, shares)),
        "torchvision focal": run(lambda x: torchvision.ops.sigmoid_focal_loss(x, shares, reduction="mean")),
        "CrossEntropyLoss ids smoothed": cross_entropy("padded_ids", label_smoothing=0.25),
        "CrossEntropyLoss ids weighted": cross_entropy("padded_ids", weight=weight),
        "CrossEntropyLoss ids weighted smoothed": cross_entropy(
            "padded_ids", weight=weight, label_smoothing=0.25
        ),
        "CrossEntropyLoss soft smoothed": cross_entropy("soft", label_smoothing=0.25),
        "CrossEntropyLoss soft weighted": cross_entropy("soft", weight=weight),
        "CrossEntropyLoss soft weighted smoothed": cross_entropy("soft", weight=weight, label_smoothing=0.25),
        "KLDivLoss batchmean": kl("batchmean", 1.0),
        "KLDivLoss batchmean Hinton": kl("batchmean", 4.0),
        "KLDivLoss mean": kl("mean", 1.0),
        "CosineEmbeddingLoss": {
            "values": [cosine(given["logits"].flatten(0, 1), targets.flatten(0, 1), torch.ones(8)).item()]
        },
    }


def torch_functions(inputs: dict[str, Any]) -> Case:
    x, y, ids, soft = (torch.tensor(inputs[name]) for name in ("logits", "targets", "ids", "soft"))
    results = {
        "sum": x.sum(1),
        "mean": x.mean((0, 2)),
        "logsumexp": x.logsumexp(1),
        "softmax": x.softmax(1),
        "log_softmax": x.log_softmax(1),
        "broadcast_to": torch.tensor(inputs["class_weights"]).broadcast_to(SHAPE),
        "sum_to_size": x.sum_to_size(4, 1),
        "lerp": x.lerp(y, x.new_tensor([0.25, 0.875]).reshape(2, 1, 1)),
        "get_total_norm": nn.utils.get_total_norm([x, y]),
        "Categorical": distributions.Categorical(logits=x).log_prob(ids),
        "Normal": distributions.Normal(y, soft).log_prob(x),
        "ExpRelaxedCategorical": ExpRelaxedCategorical(x.new_tensor(0.5), logits=x).log_prob(soft.log()),
    }
    return {name: {"values": result.ravel().tolist()} for name, result in results.items()}


def keras_losses(inputs: dict[str, Any]) -> Case:
    logits, weights = inputs["logits"], inputs["row_weights"]

    def run(loss: Callable[[Any], Any]) -> Case:
        value, grad = jax.value_and_grad(loss)(logits)
        return {"values": [float(value)], "grad": grad.ravel().tolist()}

    def class_weighted(loss: Any, labels: Any) -> Case:
        # Only training takes `class_weight`. Given the identity matrix, this model outputs its kernel.
        rows = logits.reshape(-1, SHAPE[-1])
        model = keras.Sequential([keras.Input([len(rows)]), keras.layers.Dense(SHAPE[-1], use_bias=False)])
        model.set_weights([rows])
        model.compile("sgd", loss)
        class_weight = dict(enumerate(inputs["class_weights"]))
        return {"values": [float(model.train_on_batch(np.eye(len(rows)), labels, class_weight=class_weight))]}

    losses = keras.losses
    focal = losses.BinaryFocalCrossentropy(from_logits=True)
    balanced = losses.BinaryFocalCrossentropy(apply_class_balancing=True, from_logits=True)
    return {
        "Keras focal": run(lambda x: focal(inputs["shares"], x, weights)),
        "Keras focal balanced": run(lambda x: balanced(inputs["shares"], x, weights)),
        "Keras KLDivergence": run(
            lambda x: losses.KLDivergence()(inputs["soft"], jax.nn.softmax(x), weights)
        ),
        "Keras L1L2": run(keras.regularizers.L1L2(0.5, 0.25)),
        "Keras class_weight ids": class_weighted(
            losses.SparseCategoricalCrossentropy(from_logits=True), inputs["ids"].ravel()
        ),
        "Keras class_weight soft": class_weighted(
            losses.CategoricalCrossentropy(from_logits=True), inputs["soft"].reshape(-1, SHAPE[-1])
        ),
    }


def compact(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))


def members(values: Case) -> str:
    return ",\n".join(f'"{name}":{compact(value)}' for name, value in values.items())


def main() -> None:
    jax.config.update("jax_enable_x64", True)
    random = np.random.default_rng(1)

    def grid(limit: int, *shape: int) -> Array:
        return random.integers(-16 * limit, 16 * limit, shape) / 16

    cases = []
    plans: list[dict[str, float]] = [
        {},
        {"alpha": 0.25},
        {"gamma": 0.0},
        {"alpha": 0.75, "gamma": 0.5},
        {"gamma": 5.0},
    ]
    for options in plans:
        labels = random.choice([0.0, 0.0, 1.0, 1.0, 0.25, 0.875], CLASSES)
        cases.append(focal(grid(8, CLASSES), labels, **options))
    for temperature, classes in ((1.0, 3), (4.0, CLASSES), (0.75, CLASSES)):
        cases.append(divergence(grid(4, 2, classes), grid(4, 2, classes), temperature))
    masked = grid(4, 1, CLASSES)
    masked[0, ::3] = -1e4
    cases.append(divergence(grid(4, 1, CLASSES), masked, 2.0))
    # A student ever closer to its teacher, at another offset: float32 formulas cancel here.
    for distance in (1e-1, 1e-2, 1e-4):
        teacher = grid(4, 1, CLASSES)
        cases.append(divergence(single(teacher + 3 + distance * grid(1, 1, CLASSES)), teacher, 3.0))

    inputs = recipe_inputs()
    source = ", ".join(f"{each.__name__} {each.__version__}" for each in (keras, optax, torch, torchvision))
    print(f'{{"source":"{source}","cases":[')
    print(",\n".join(map(compact, cases)))
    print('],"inputs":{')
    print(members({name: values.ravel().tolist() for name, values in inputs.items()}))
    print('},"recipes":{')
    print(members(torch_losses(inputs) | torch_functions(inputs) | keras_losses(inputs)))
    print("}}")


if __name__ == "__main__":
    main()
