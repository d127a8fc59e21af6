"""What is raced."""

from dataclasses import dataclass, replace

# Begins the operations of `torch_training.py`.
TRAINING = "training:"


@dataclass(frozen=True)
class Job:
    """A computation on `[rows, columns]` logits, or `[rows, columns, pixels]`. Losses are mean-reduced.

    A layer has `width` inputs and `columns` outputs. The n-pairs loss has `rows` pairs of that `width`.
    For the GAN step, `rows` is the batch size and `columns` the width of the hidden layers.
    """

    operation: str
    format: str  # of the stored logits; only f64 is computed in anything but f32
    gradient: bool
    rows: int
    columns: int
    smoothing: float = 0.0
    scale: float = 1.0  # of int8 logits
    layout: str = "packed"  # or "unaligned", or "strided"
    pixels: int = 1
    width: int = 0

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.rows, self.columns, self.pixels) if self.pixels > 1 else (self.rows, self.columns)

    @property
    def multiplies_matrices(self) -> bool:
        return self.operation in ("layer", "n-pairs", "gan")


@dataclass(frozen=True)
class Workload:
    name: str
    job: Job
    plain: str | None = None  # for a variant, the packed f32 workload with as many classes
    per_call: bool = False  # reported per call, not per element

    @property
    def divisor(self) -> int:
        return 1 if self.per_call else self.job.rows * self.job.columns * self.job.pixels


def sized(operation: str, rows: int, columns: int, layout: str = "packed") -> Workload:
    """An f32 workload that is named by its shape."""
    name = f"{'' if layout == 'packed' else f'{layout}-'}{operation}-{rows}x{columns}"
    return Workload(name, Job(operation, "f32", operation == "softmax", rows, columns, layout=layout))


def training(name: str, *shape: int, width: int = 0, gradient: bool = True) -> Workload:
    sizes = "x".join(map(str, (shape[0], width, shape[1]) if width else shape))
    job = Job(TRAINING + name, "f32", gradient, shape[0], shape[1], pixels=(*shape, 1)[2], width=width)
    return Workload(f"training-{'' if gradient else 'forward-'}{name}-{sizes}", job, per_call=True)


ELEMENTWISE = ("log-cosh", "squared-hinge", "soft-margin", "hinge-embedding", "poisson", "gaussian", "margin-ranking")
OVER_CLASSES = ("nll", "multi-margin", "multi-label-margin", "term-weights", "softmax-focal")
SIGMOID = Job("sigmoid", "f32", True, 1, 2**16)
UNWEIGHTED = replace(SIGMOID, operation="unweighted-sigmoid")
SOFTMAX = Job("softmax", "f32", True, 256, 1000)
NCHW = Job("softmax", "f32", True, 2, 21, pixels=500 * 500)
LOGISTIC = Job("logistic", "f32", False, 1, 256_000)
SUM = Job("weighted-sum", "f32", False, 1, 2**16)
LAYER = Job("layer", "f32", False, 64, 1000, width=768)

WORKLOADS = [
    Workload("sigmoid-64k", SIGMOID),
    Workload("unaligned-sigmoid-64k", replace(SIGMOID, columns=2**16 + 1, layout="unaligned")),
    Workload("unweighted-sigmoid-64k", UNWEIGHTED),
    Workload("unaligned-unweighted-sigmoid-64k", replace(UNWEIGHTED, columns=2**16 + 1, layout="unaligned")),
    Workload("sigmoid-16m", replace(SIGMOID, columns=2**24)),
    sized("softmax", 32768, 2),
    sized("softmax", 4096, 10),
    sized("softmax", 500_000, 21),
    sized("softmax", 256, 1000),
    sized("softmax", 256, 1001, "unaligned"),
    sized("softmax", 64, 50257),
    sized("softmax", 64, 51865, "unaligned"),
    sized("softmax", 512, 32000),
    Workload("bf16-softmax-256x1000", replace(SOFTMAX, format="bf16"), "softmax-256x1000"),
    Workload("int8-softmax-256x1000", replace(SOFTMAX, format="int8", scale=0.0625), "softmax-256x1000"),
    Workload(
        "smoothed-softmax-256x1000", replace(SOFTMAX, operation="smoothed", smoothing=0.1), "softmax-256x1000"
    ),
    Workload("strided-softmax-256x1000", replace(SOFTMAX, layout="strided"), "softmax-256x1000"),
    Workload("nchw-softmax-2x21x500x500", NCHW, "softmax-500000x21"),
    Workload("dense-smoothed-256x1000", replace(SOFTMAX, operation="dense", smoothing=0.1)),
    Workload("forward-sigmoid-64k", replace(SIGMOID, gradient=False)),
    Workload("forward-softmax-256x1000", replace(SOFTMAX, gradient=False)),
    Workload("f64-sigmoid-64k", replace(SIGMOID, format="f64")),
    Workload("f64-softmax-256x1000", replace(SOFTMAX, format="f64")),
    sized("probabilities", 32768, 2),
    sized("probabilities", 4096, 10),
    sized("probabilities", 4096, 12),
    sized("probabilities", 256, 1000),
    sized("probabilities", 256, 1001, "unaligned"),
    sized("probabilities", 1, 50257),
    sized("probabilities", 1, 51865, "unaligned"),
    Workload("probabilities-1x12", Job("probabilities", "f32", False, 1, 12), per_call=True),
    Workload("nchw-probabilities-2x21x500x500", replace(NCHW, operation="probabilities", gradient=False)),
    sized("log-probabilities", 32768, 2),
    sized("log-probabilities", 4096, 10),
    sized("log-probabilities", 256, 1000),
    sized("log-probabilities", 1, 50257),
    Workload("int8-probabilities-4096x10", Job("quantized", "int8", False, 4096, 10, scale=0.0625)),
    Workload("int8-probabilities-256x1000", Job("quantized", "int8", False, 256, 1000, scale=0.0625)),
    Workload("logistic-256000", LOGISTIC),
    Workload("unaligned-logistic-256001", replace(LOGISTIC, columns=256_001, layout="unaligned")),
    Workload("weighted-sum-64k", SUM),
    Workload("weighted-sum-16m", replace(SUM, columns=2**24)),
    Workload("layer-64x768x1000", LAYER, per_call=True),
    Workload("layer-64x768x50257", replace(LAYER, columns=50257), per_call=True),
    Workload("backward-layer-64x768x1000", replace(LAYER, gradient=True), per_call=True),
    Workload("n-pairs-512x128", Job("n-pairs", "f32", True, 512, 512, width=128), per_call=True),
    Workload("gan-step", Job("gan", "f32", True, 128, 128), per_call=True),
    *(training(name, 64, 1024) for name in ELEMENTWISE),
    *(training(name, *shape) for name in OVER_CLASSES for shape in ((4096, 10), (256, 1000))),
    *(training(name, 32, 50257) for name in ("capped", "kl-probabilities", "reverse-kl", "jensen-shannon")),
    *(training(name, 1024, 768) for name in ("cosine-embedding", "triplet", "info-nce")),
    training("dice", 2, 21, 65536),
    training("ctc", 32, 200, 32),
    training("linear-cross-entropy", 1024, 50257, width=768),
    training("linear-cross-entropy", 1024, 50257, width=768, gradient=False),
]
