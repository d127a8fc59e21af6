"""Installs and builds the contestants in a cache directory, and only when their sources change."""

import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

HERE = Path(__file__).resolve().parent

# Peer, and the script or program that runs it.
PYTHON_PEERS = {
    "torch": "peer_torch.py",
    "torch.compile": "peer_torch.py",
    "jax": "peer_jax.py",
    "tensorflow": "peer_tensorflow.py",
    "numpy": "peer_numpy.py",
}
RUST_PEERS = {
    "candle": "candle",
    "burn": "burn",
    "rten-vecmath": "rten",
    "tract-linalg": "tract",
    "scalar": "scalar",
}
PEERS = [*PYTHON_PEERS, *RUST_PEERS]


def when_changed(stamp: Path, sources: list[bytes], make: Callable[[], None]) -> None:
    """Goes by content, not by time or path, so that several checkouts can share one cache."""
    digest = hashlib.sha256(b"\0".join(sources)).hexdigest()
    if not stamp.exists() or stamp.read_text() != digest:
        make()
        stamp.write_text(digest)


def python(cache: Path) -> Path:
    """The interpreter of the environment with the pinned peers."""
    environment, requirements = cache / "python", HERE / "requirements.txt"
    interpreter = environment / "bin/python"

    def make() -> None:
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        pip = [str(interpreter), "-m", "pip", "install", "--no-compile", "-r", str(requirements)]
        subprocess.run(pip, check=True, stdout=sys.stderr)

    when_changed(environment / "stamp", [requirements.read_bytes()], make)
    return interpreter


def cargo_build(package: str, target: Path, rustflags: str, *arguments: str) -> None:
    """A release build with these flags alone, whatever the caller's environment asks for."""
    overrides = ("CARGO_PROFILE_", "CARGO_ENCODED_RUSTFLAGS", "CARGO_BUILD_TARGET")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(overrides)}
    environment |= {"RUSTFLAGS": rustflags, "CARGO_TARGET_DIR": str(target)}
    subprocess.run(
        ["cargo", "build", "--release", *arguments], cwd=HERE / package, env=environment, check=True
    )


def rust_peer(cache: Path, program: str) -> Path:
    light = program in ("rten", "scalar")
    target, features = (cache / "rust-light", "") if light else (cache / "rust", "frameworks")
    arguments = ["--locked", "--features", features, "--bin", program]
    files = [f"rust/src/bin/{program}.rs", "rust/Cargo.toml", "rust/Cargo.lock", "worker/src/lib.rs"]
    # This names the compiler's version and the CPU features that `native` stands for.
    compiler = subprocess.check_output(["rustc", "--version"])
    compiler += subprocess.check_output(["rustc", "--print", "cfg", "-C", "target-cpu=native"])
    when_changed(
        target / f"{program}.stamp",
        [compiler, *((HERE / file).read_bytes() for file in files)],
        lambda: cargo_build("rust", target, "-C target-cpu=native", *arguments),
    )
    return target / "release" / program


def losskit(cache: Path) -> Path:
    """Always built from this checkout, against the versions in its lock file."""
    shutil.copyfile(HERE.parents[1] / "Cargo.lock", HERE / "ours/Cargo.lock")
    # Cargo would take another checkout's build in a shared directory for this one's.
    target = cache / f"losskit-{hashlib.sha256(bytes(HERE)).hexdigest()[:8]}"
    cargo_build("ours", target, "")
    return target / "release/race-losskit"


def commands(cache: Path, peers: list[str]) -> list[list[str]]:
    """The command line of each process that these peers need."""
    scripts: dict[str, list[str]] = {}
    for peer, script in PYTHON_PEERS.items():
        if peer in peers:
            scripts.setdefault(script, [sys.executable, str(HERE / script)]).append(peer)
    programs = [[str(rust_peer(cache, program))] for peer, program in RUST_PEERS.items() if peer in peers]
    return [*scripts.values(), *programs]


def environment(cache: Path) -> dict[str, str]:
    """What every contestant runs under: one thread, and the best that the CPU and allocator offer."""
    # These pin OpenBLAS to a kernel for an older CPU.
    inherited = {
        name: value
        for name, value in os.environ.items()
        if name not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    }
    # The peers are installed without bytecode, and would otherwise be compiled at every start.
    inherited.pop("PYTHONDONTWRITEBYTECODE", None)
    # Freed memory is kept, so a peer that must allocate its output reuses a buffer instead of
    # paying for page faults; and everyone gets the huge pages that NumPy asks for.
    allocator = {"mmap_max": 0, "trim_threshold": 2**40, "arena_max": 1, "hugetlb": 1}
    return inherited | {
        "GLIBC_TUNABLES": ":".join(f"glibc.malloc.{name}={value}" for name, value in allocator.items()),
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
        "RAYON_NUM_THREADS": "1",
        "CUDA_VISIBLE_DEVICES": "",
        "TF_CPP_MIN_LOG_LEVEL": "2",
        "TORCHINDUCTOR_CACHE_DIR": str(cache / "inductor"),
        "TORCHINDUCTOR_COMPILE_THREADS": "1",
    }
