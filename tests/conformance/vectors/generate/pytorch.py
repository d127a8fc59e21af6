"""Writes pytorch.json: PyTorch's losses, gradients and AdamW steps, in float64 on inputs that f32 holds."""

import argparse
import json
import random
from collections.abc import Iterator
from pathlib import Path

import torch
from pytorch_cases import SUITES, Case, grid
from torch import Tensor

CASES_PER_SUITE = 15


def tensor(values: Tensor) -> dict[str, object]:
    data = [float(f"{x:.12g}") if abs(x) < float("inf") else str(x) for x in values.flatten().tolist()]
    return {"shape": list(values.shape), "data": data}


def solve(case: Case, reduction: str) -> dict[str, object]:
    """Runs a case, with the gradient of every input that it names."""
    inputs = dict(case.inputs)
    wanted = [inputs[name].requires_grad_() for name in case.differentiated]
    loss = case.function(reduction)
    if reduction == "none":
        inputs["upstream"] = grid(*loss.shape)
    grads = torch.autograd.grad(loss, wanted, inputs.get("upstream"))
    return {
        "inputs": {name: tensor(values) for name, values in inputs.items()},
        "params": case.params | {"reduction": reduction},
        "expect": {"loss": tensor(loss), "grad": dict(zip(case.differentiated, map(tensor, grads)))},
    }


def adamw() -> dict[str, object]:
    start = grid(random.choice((3, 37)))
    gradients = grid(6, len(start)) * random.choice((1, 2**-10))
    options = {
        "lr": random.choice((0.125, 2**-7)),
        "weight_decay": random.choice((0, 0.5)),
        "eps": random.choice((2**-27, 2**-9)),
    }
    parameters = start.clone()
    optimizer = torch.optim.AdamW([parameters], **options)  # type: ignore[arg-type]
    for gradient in gradients:
        parameters.grad = gradient
        optimizer.step()
    inputs = {"parameters": tensor(start), "gradients": tensor(gradients)}
    return {"inputs": inputs, "params": options, "expect": {"parameters": tensor(parameters)}}


def cases() -> Iterator[dict[str, object]]:
    for suite in SUITES:
        for number in range(CASES_PER_SUITE * (3 if suite.__name__ == "cross_entropy" else 1)):
            solved = solve(suite(), ("mean", "sum", "none")[number % 3])
            yield {"id": f"{suite.__name__}-{number}", "op": f"torch.{suite.__name__}"} | solved
    for number in range(8):
        yield {"id": f"adamw-{number}", "op": "torch.adamw"} | adamw()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    arguments = parser.parse_args()
    random.seed(arguments.seed)
    torch.manual_seed(arguments.seed)
    torch.set_default_dtype(torch.float64)
    lines = ",\n".join(json.dumps(case, separators=(",", ":")) for case in cases())
    arguments.out.mkdir(parents=True, exist_ok=True)
    text = f'{{"source":"torch {torch.__version__}","cases":[\n{lines}\n]}}\n'
    (arguments.out / "pytorch.json").write_text(text)


if __name__ == "__main__":
    main()
