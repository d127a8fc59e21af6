"""Reads the files that `cargo test --test train` leaves with the real safetensors and TensorBoard.

Run it through `tools/check-training-files`, which installs both.
"""

import json
import sys
from pathlib import Path

import numpy as np
from safetensors import safe_open
from safetensors.numpy import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator


def check_types(path: Path) -> None:
    expected = {
        "layer/kernel": np.array([[1.5, -0.0, 1e-45], [np.finfo("f4").max, np.inf, 0.1]], "f4"),
        'précis "x"': np.array(0.1, "f8"),
        "empty": np.zeros((0, 3), "f4"),
        "counters": np.array([0, 2**64 - 1], "u8"),
    }
    tensors = load_file(path)
    assert set(tensors) == {*expected, "__checksum__"}, list(tensors)
    for name, array in expected.items():
        found = tensors[name]
        assert (found.dtype, found.shape, found.tobytes()) == (array.dtype, array.shape, array.tobytes()), (
            name
        )


def check_checkpoint(path: Path, step: int) -> None:
    with safe_open(path, "numpy") as file:
        assert file.metadata() == {"losskit.checkpoint": "1"}
        assert file.get_tensor("step").tolist() == [step]
        assert file.get_tensor("model/generator/0/kernel").shape == (1, 2)
        # The tests halve it after each step.
        assert file.get_tensor("model/generator/optimizer/learning_rate").tolist() == [0.0625 / 2**step]


def check_events(run: Path) -> None:
    """The run failed in step 7 and resumed from step 4, so its first step 6 must be gone."""
    events = EventAccumulator(str(run / "events")).Reload()
    last = json.loads((run / "last.json").read_text(encoding="utf-8"))
    assert set(events.Tags()["scalars"]) == set(last) > {"discriminator/gradient_penalty"}
    for name, value in last.items():
        scalars = events.Scalars(name)
        assert [scalar.step for scalar in scalars] == [2, 4, 6, 8, 9], (name, scalars)
        assert scalars[-1].value == np.float32(value), name
        assert abs(scalars[-1].wall_time - (run / "last.json").stat().st_mtime) < 3600
    assert [scalar.value for scalar in events.Scalars("é" * 100)] == [1.125, 1.25, 2.375, 2.5, 2.5625]


def main() -> None:
    directory = Path(sys.argv[1])
    check_types(directory / "interchange-checkpoint/types.safetensors")
    check_checkpoint(directory / "interchange-run/model.safetensors", 9)
    check_checkpoint(Path(__file__).parent.parent / "tests/train/version-1.safetensors", 3)
    check_events(directory / "interchange-run")
    print("safetensors and TensorBoard read the training files")


if __name__ == "__main__":
    main()
