"""Writes tests/train/pytorch.safetensors and, beside it, what PyTorch computes with those layers.

Needs torch and safetensors.
"""

import copy
import json
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch.nn import Linear, Sequential, Tanh

FOLDER = Path(__file__).parent.parent / "tests/train"


def main() -> None:
    torch.manual_seed(0)
    # A square weight has the right shape even if it is not transposed. 19 rows are more than one read.
    modules = {
        ("0", "2"): Sequential(Linear(3, 3), Tanh(), Linear(3, 2)),
        ("",): Linear(3, 19),
        ("half",): Linear(3, 3).half(),
        ("brain.fc",): Linear(3, 2, bias=False).bfloat16(),
        ("double",): Linear(3, 1).double(),
    }
    x = torch.randn(2, 3).double()
    tensors = {"norm.num_batches_tracked": torch.tensor(7), "quantized.weight": torch.ones(2, 3).char()}
    cases = []
    for layers, module in modules.items():
        prefix = f"{layers[0]}." if len(layers) == 1 and layers[0] else ""
        tensors |= module.state_dict(prefix=prefix)
        y = copy.deepcopy(module).double()(x)
        cases.append({"layers": layers, "x": x.flatten().tolist(), "y": y.flatten().tolist()})
    save_file(tensors, FOLDER / "pytorch.safetensors", {"format": "pt"})
    (FOLDER / "pytorch.json").write_text(json.dumps(cases) + "\n")


if __name__ == "__main__":
    main()
