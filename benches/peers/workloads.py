"""What is raced, and the targets."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Job:
    """A computation on `[rows, columns]` logits. Losses are mean-reduced.

    For the GAN step, `rows` is the batch size and `columns` the width of the hidden layers.
    """

    operation: str
    format: str  # of the stored logits; only f64 is computed in anything but f32
    gradient: bool
    rows: int
    columns: int
    smoothing: float = 0.0
    scale: float = 1.0  # of int8 logits


@dataclass(frozen=True)
class Workload:
    name: str
    job: Job
    target: float | None = None  # the least speed-up over the fastest peer
    copy_target: float | None = None  # the most time, in copies
    per_call: bool = False  # reported per call, not per element

    @property
    def divisor(self) -> int:
        return 1 if self.per_call else self.job.rows * self.job.columns


WORKLOADS = [
    Workload("sigmoid-64k", Job("sigmoid", "f32", True, 1, 2**16), 6),
    Workload("sigmoid-16m", Job("sigmoid", "f32", True, 1, 2**24), 4),
    Workload("softmax-4096x10", Job("softmax", "f32", True, 4096, 10), 3),
    Workload("softmax-256x1000", Job("softmax", "f32", True, 256, 1000), 2),
    Workload("softmax-64x50257", Job("softmax", "f32", True, 64, 50257), 2),
    Workload("softmax-512x32000", Job("softmax", "f32", True, 512, 32000), 3, copy_target=1.5),
    Workload("probabilities-256x1000", Job("probabilities", "f32", False, 256, 1000), 1.3),
    Workload("probabilities-1x12", Job("probabilities", "f32", False, 1, 12), 2, per_call=True),
    Workload("weighted-sum-64k", Job("weighted-sum", "f32", False, 1, 2**16), 0.9),
    Workload("weighted-sum-16m", Job("weighted-sum", "f32", False, 1, 2**24), 0.9),
    Workload("dense-smoothed-256x1000", Job("dense", "f32", True, 256, 1000, smoothing=0.1)),
    Workload("forward-sigmoid-64k", Job("sigmoid", "f32", False, 1, 2**16)),
    Workload("forward-softmax-256x1000", Job("softmax", "f32", False, 256, 1000)),
    Workload("bf16-softmax-256x1000", Job("softmax", "bf16", True, 256, 1000)),
    Workload("int8-softmax-256x1000", Job("softmax", "int8", True, 256, 1000, scale=0.0625)),
    Workload("f64-sigmoid-64k", Job("sigmoid", "f64", True, 1, 2**16)),
    Workload("f64-softmax-256x1000", Job("softmax", "f64", True, 256, 1000)),
    Workload("gan-step", Job("gan", "f32", True, 128, 128), 2.5, per_call=True),
]
