"""Who races, and in what."""

from dataclasses import dataclass

from workloads import TRAINING, Job

LOSSES = ("sigmoid", "unweighted-sigmoid", "softmax", "smoothed", "dense")
ACTIVATIONS = ("probabilities", "log-probabilities", "logistic")
FRAMEWORK = (*LOSSES, *ACTIVATIONS, "weighted-sum")
RUST_FRAMEWORK = ("sigmoid", "softmax", "dense", "probabilities", "weighted-sum")


@dataclass(frozen=True)
class Peer:
    program: str  # a script beside this file, or a binary of `rust/`
    operations: tuple[str, ...]
    has_class_axis: bool = True
    has_gradients: bool = True

    def enters(self, job: Job) -> bool:
        return (
            (TRAINING if job.operation.startswith(TRAINING) else job.operation) in self.operations
            and (self.has_class_axis or job.pixels == 1)
            and (self.has_gradients or not job.gradient)
        )


def rust(program: str, *operations: str) -> Peer:
    return Peer(program, operations, has_class_axis=False)


PEERS = {
    "torch": Peer("peer_torch.py", (*FRAMEWORK, "layer", "n-pairs", "gan", TRAINING)),
    "torch.compile": Peer("peer_torch.py", FRAMEWORK),
    "jax": Peer("peer_jax.py", FRAMEWORK),
    "tensorflow": Peer("peer_tensorflow.py", FRAMEWORK),
    "numpy": Peer("peer_numpy.py", ("weighted-sum",)),
    "litert": Peer("peer_litert.py", (*ACTIVATIONS, "quantized"), has_class_axis=False),
    "onnxruntime": Peer("peer_onnxruntime.py", (*ACTIVATIONS, "quantized", "softmax"), has_gradients=False),
    "candle": rust("candle", *RUST_FRAMEWORK),
    "burn": rust("burn", *RUST_FRAMEWORK),
    "rten-vecmath": rust("rten", "probabilities"),
    "tract-linalg": rust("tract", "probabilities"),
    "scalar": rust("scalar", "probabilities"),
}
# The one peer of a race in WebAssembly. losskit runs in the same process.
WEB = Peer("wasm/contestants.mjs", (*ACTIVATIONS, "softmax"), has_gradients=False)
