"""TensorFlow's losses as a graph, and compiled by XLA."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf
from inputs import Inputs
from worker import Entries, serve
from workloads import Job


def forward(job: Job, x: tf.Tensor, given: dict[str, tf.Tensor]) -> tf.Tensor:
    match job.operation:
        case "sigmoid":
            return tf.reduce_mean(
                tf.nn.sigmoid_cross_entropy_with_logits(given["labels"], x) * given["weights"]
            )
        case "unweighted-sigmoid":
            return tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(given["labels"], x))
        case "softmax":
            # This function takes the classes only on the last axis.
            rows = tf.transpose(x, (0, 2, 1)) if job.pixels > 1 else x
            return tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(given["classes"], rows))
        case "smoothed" | "dense":
            labels = given["labels"] if "labels" in given else tf.one_hot(given["classes"], job.columns)
            smoothed = labels * (1 - job.smoothing) + job.smoothing / job.columns
            return tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits(smoothed, x))
        case "probabilities":
            return tf.nn.softmax(x, 1)
        case "log-probabilities":
            return tf.nn.log_softmax(x, 1)
        case "logistic":
            return tf.sigmoid(x)
        case "weighted-sum":
            return tf.tensordot(x, given["weights"], 2)
    raise ValueError(f"unknown operation {job.operation!r}")


def enter(job: Job, inputs: Inputs) -> Entries:
    tensors = [tf.constant(values) for values in inputs.values()]

    def compute(*arguments: tf.Tensor) -> Any:
        given = dict(zip(inputs, arguments, strict=True))
        x = tf.cast(given["logits"], tf.float64 if job.format == "f64" else tf.float32)
        if job.format == "int8":
            x *= job.scale
        value = forward(job, x, given)
        return (value, tf.gradients(value, x)[0]) if job.gradient else value

    def variant(xla: bool) -> Callable[[], Any]:
        # The inputs are arguments: as constants, the whole graph would be folded away.
        traced = tf.function(compute, jit_compile=xla, autograph=False).get_concrete_function(*tensors)
        return lambda: traced(*tensors)

    return {"tensorflow: graph": variant(False), "tensorflow: XLA": variant(True)}


if __name__ == "__main__":
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    serve(enter)
