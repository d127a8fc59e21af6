"""Installs and builds the contestants in a cache directory, and only when their sources change."""

import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from peers import PEERS, WEB, Peer
from workloads import TRAINING, Job

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]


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


def cargo_build(package: Path, target: Path, rustflags: str, *arguments: str) -> None:
    """A release build with these flags alone, whatever the caller's environment asks for."""
    overrides = ("CARGO_PROFILE_", "CARGO_ENCODED_RUSTFLAGS", "CARGO_BUILD_TARGET")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(overrides)}
    environment |= {"RUSTFLAGS": rustflags, "CARGO_TARGET_DIR": str(target)}
    subprocess.run(["cargo", "build", "--release", *arguments], cwd=package, env=environment, check=True)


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
        lambda: cargo_build(HERE / "rust", target, "-C target-cpu=native", *arguments),
    )
    return target / "release" / program


def build_here(cache: Path, package: str, rustflags: str, *arguments: str) -> Path:
    """Builds against this checkout and the versions in its lock file. Returns the target directory."""
    shutil.copyfile(ROOT / "Cargo.lock", HERE / package / "Cargo.lock")
    # Cargo would take another checkout's build in a shared directory for this one's.
    target = cache / f"losskit-{hashlib.sha256(bytes(HERE)).hexdigest()[:8]}"
    cargo_build(HERE / package, target, rustflags, *arguments)
    return target


def losskit(cache: Path, jobs: list[Job]) -> Path:
    is_generic = any(job.format == "f64" or job.operation == "gan" for job in jobs)
    is_training = any(job.operation.startswith(TRAINING) for job in jobs)
    features = ["c", *["generic"] * is_generic, *["training"] * is_training]
    return build_here(cache, "ours", "", "--features", ",".join(features)) / "release/race-losskit"


def earlier_losskit(cache: Path, commit: str) -> Path:
    """Today's contestant, built on the library of a commit."""
    tree, crates = cache / f"commit-{commit}", ("ours", "worker")
    peers = tree / "benches/peers"

    def make() -> None:
        tree.mkdir(exist_ok=True)
        archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
        subprocess.run(["tar", "-x"], input=archive, cwd=tree, check=True)
        for crate in crates:
            shutil.rmtree(peers / crate, ignore_errors=True)
            shutil.copytree(HERE / crate, peers / crate, copy_function=shutil.copyfile)
        shutil.copyfile(tree / "Cargo.lock", peers / "ours/Cargo.lock")
        library = "".join(file.read_text() for file in (tree / "src").rglob("*.rs"))
        signs = {
            "axis": "axis_option!(SoftmaxCrossEntropy",
            "strides": "pub fn strided(",
            "integer": "pub struct ExpTable",
        }
        features = ["generic", *(feature for feature, sign in signs.items() if sign in library)]
        cargo_build(peers / "ours", tree / "target", "", "--features", ",".join(features))

    files = sorted(file for crate in crates for file in (HERE / crate).glob("src/*.rs"))
    when_changed(tree / "stamp", [file.read_bytes() for file in files if file.name != "from_c.rs"], make)
    return tree / "target/release/race-losskit"


def web(cache: Path) -> list[str]:
    """The command line of the Node process that holds losskit's module and onnxruntime-web."""
    target, packages, manifest = "wasm32-unknown-unknown", cache / "node", HERE / "wasm/package.json"

    def make() -> None:
        packages.mkdir(exist_ok=True)
        shutil.copy(manifest, packages)
        subprocess.run(["npm", "install", "--ignore-scripts"], cwd=packages, check=True, stdout=sys.stderr)

    when_changed(packages / "stamp", [manifest.read_bytes()], make)
    built = build_here(cache, "wasm", "-C target-feature=+simd128", "--target", target)
    # The baseline compiler's code would otherwise run until the optimizing one has caught up.
    node = ["node", "--no-liftoff", str(HERE / WEB.program)]
    return [*node, str(built / target / "release/race_wasm.wasm"), str(packages), sys.executable]


def commands(cache: Path, names: list[str]) -> list[tuple[list[str], list[Peer]]]:
    """The command line of each process that these peers need, with the peers in it."""
    processes = []
    for program in dict.fromkeys(PEERS[name].program for name in names):
        inside = [name for name in names if PEERS[name].program == program]
        is_script = program.endswith(".py")
        command = (
            [sys.executable, str(HERE / program), *inside] if is_script else [str(rust_peer(cache, program))]
        )
        processes.append((command, [PEERS[name] for name in inside]))
    return processes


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
