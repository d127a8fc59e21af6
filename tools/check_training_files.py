"""Reads the files that `cargo test --test train` leaves with the real safetensors and TensorBoard.

Run it through `cargo xtask training_files`, which installs both.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from pathlib import Path

import numpy as np
from safetensors import safe_open
from safetensors.numpy import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

# The steps and values of each tag of each run.
Runs = dict[str, dict[str, list[tuple[int, float]]]]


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


def shown(url: str, wanted: Runs) -> Runs:
    """What the server shows of the wanted series."""
    # It is on this machine, so no proxy is asked.
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def series(run: str, tag: str) -> list[tuple[int, float]]:
        try:
            with opener.open(f"{url}data/plugin/scalars/scalars?run={run}&tag={tag}", timeout=30) as reply:
                return [(step, value) for _, step, value in json.load(reply)]
        except urllib.error.HTTPError as error:
            if error.code != 404:
                raise
            return []

    return {run: {tag: series(run, tag) for tag in tags} for run, tags in wanted.items()}


def wait_until_shown(url: str, wanted: Runs) -> None:
    deadline = time.monotonic() + 60
    while (found := shown(url, wanted)) != wanted:
        assert time.monotonic() < deadline, f"TensorBoard shows {found}, expected {wanted}"
        time.sleep(0.25)


def check_server(files: Path, load_fast: str) -> None:
    """The second file resumes at step 5, and has a single point. "true" is the default loader."""
    first, second = sorted(files.iterdir())
    before = {"loss": [(2, 1.0), (5, 1.0), (300, 1.0)], "rare": [(2, 1.0), (5, 1.0)], "late": [(300, 1.0)]}
    after = {"loss": [(2, 1.0), (6, 2.0)], "early": [(2, 1.0)], "rare": [(2, 1.0)], "late": []}
    with tempfile.TemporaryDirectory() as logs:
        for run, paths in {"live": [first], "finished": [first, second], "pruned": [second]}.items():
            Path(logs, run).mkdir()
            for path in paths:
                shutil.copy(path, Path(logs, run))
        command = [sys.executable, "-m", "tensorboard.main", f"--logdir={logs}", f"--load_fast={load_fast}"]
        command += ["--host=127.0.0.1", "--port=0", "--reload_interval=1"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            try:
                assert server.stderr is not None
                addresses = (re.search(r"http://127\.0\.0\.1:\d+/", line) for line in server.stderr)
                url = next(address for address in addresses if address).group()
                wait_until_shown(url, {"live": before, "finished": after, "pruned": {"loss": [(6, 2.0)]}})
                shutil.copy(second, Path(logs, "live"))
                wait_until_shown(url, {"live": after})
            finally:
                server.terminate()


def main() -> None:
    directory = Path(sys.argv[1])
    check_types(directory / "interchange-checkpoint/types.safetensors")
    check_checkpoint(directory / "interchange-run/model.safetensors", 9)
    check_checkpoint(Path(__file__).parent.parent / "tests/train/version-1.safetensors", 3)
    check_events(directory / "interchange-run")
    for load_fast in ("true", "false"):
        check_server(directory / "interchange-stale", load_fast)
    print("safetensors and TensorBoard read the training files")


if __name__ == "__main__":
    main()
