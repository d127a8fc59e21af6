"""Checks the example `compare_models` against PyTorch in float64, on distilgpt2 beside its weights in 8 bits.

Needs torch, transformers and safetensors, and downloads the model.
"""

import math
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from safetensors.torch import save_file
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = "distilbert/distilgpt2"
ROOT = Path(__file__).parent.parent
TOLERANCE = 2e-5


def mean_and_error(values: torch.Tensor) -> list[float]:
    return [float(values.mean()), float(values.std()) / math.sqrt(len(values))]


def expected(base: torch.Tensor, logits: torch.Tensor, labels: torch.Tensor) -> list[float]:
    p, q = (each.double().log_softmax(1) for each in (base, logits))
    figures = []
    for logs in (p, q):
        mean, error = mean_and_error(-logs.gather(1, labels[:, None]))
        figures += [math.exp(mean), math.exp(mean) * error]
    agreement = float((base.argmax(1) == logits.argmax(1)).double().mean())
    return [*figures, *mean_and_error((p.exp() * (p - q)).sum(1)), agreement]


def main() -> None:
    torch.set_grad_enabled(False)
    model = AutoModelForCausalLM.from_pretrained(MODEL)
    text = (ROOT / "LICENSE-APACHE").read_text()
    tokens = torch.tensor(AutoTokenizer.from_pretrained(MODEL)(" ".join(text.split()[:400])).input_ids[:257])
    base, labels = model(tokens[None, :-1]).logits[0], tokens[1:]
    for matrix in (each for each in model.parameters() if each.ndim == 2):
        step = matrix.abs().amax(1, keepdim=True) / 127
        matrix.copy_((matrix / step).round() * step)
    logits = model(tokens[None, :-1]).logits[0].half()

    with tempfile.TemporaryDirectory() as folder:
        files = [f"{folder}/{name}.safetensors" for name in ("base", "model")]
        save_file({"logits": base, "labels": labels}, files[0])
        save_file({"logits": logits}, files[1])
        command = ["cargo", "run", "-q", "--all-features", "--example", "compare_models", *files]
        output = subprocess.check_output(command, cwd=ROOT, text=True)
    found = [float(number) for number in re.findall(r"[:±] (\S+)", output)]
    worst = max(abs(ours / theirs - 1) for ours, theirs in zip(found, expected(base, logits, labels), strict=True))
    print(f"{output}largest relative difference from PyTorch: {worst:.1e}")
    sys.exit(not worst <= TOLERANCE)


if __name__ == "__main__":
    main()
