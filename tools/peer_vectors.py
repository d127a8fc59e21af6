"""Runs optax's focal loss and PyTorch's KL divergence in float64 and prints `tests/losses/peers.json`.

pip install optax==0.2.9 torch==2.16.0
python3 tools/peer_vectors.py > tests/losses/peers.json
"""

import json
from typing import Any

import jax
import numpy as np
import optax  # type: ignore[import-untyped]
import torch
from numpy.typing import NDArray

Array = NDArray[np.float64]
Case = dict[str, Any]
# Enough to fill the widest register and leave a tail.
CLASSES = 19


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

    lines = ",\n".join(json.dumps(each, separators=(",", ":")) for each in cases)
    print(f'{{"source":"optax {optax.__version__}, torch {torch.__version__}","cases":[\n{lines}\n]}}')


if __name__ == "__main__":
    main()
