"""JAX with optax's losses under `jit`."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax
from inputs import Inputs
from worker import Entries, serve
from workloads import Job


def forward(job: Job, x: jax.Array, given: dict[str, jax.Array]) -> jax.Array:
    match job.operation:
        case "sigmoid":
            return jnp.mean(optax.sigmoid_binary_cross_entropy(x, given["labels"]) * given["weights"])
        case "unweighted-sigmoid":
            return jnp.mean(optax.sigmoid_binary_cross_entropy(x, given["labels"]))
        case "softmax":
            return jnp.mean(optax.softmax_cross_entropy_with_integer_labels(x, given["classes"], axis=1))
        case "smoothed" | "dense":
            labels = given["labels"] if "labels" in given else jax.nn.one_hot(given["classes"], job.columns)
            return jnp.mean(optax.softmax_cross_entropy(x, optax.smooth_labels(labels, job.smoothing)))
        case "probabilities":
            return jax.nn.softmax(x, axis=1)
        case "log-probabilities":
            return jax.nn.log_softmax(x, axis=1)
        case "logistic":
            return jax.nn.sigmoid(x)
        case "weighted-sum":
            return jnp.vdot(x, given["weights"])
    raise ValueError(f"unknown operation {job.operation!r}")


def enter(job: Job, inputs: Inputs) -> Entries:
    jax.config.update("jax_enable_x64", job.format == "f64")
    arrays = jax.device_put(inputs)

    def compute(given: dict[str, jax.Array], _previous: Any = None) -> Any:
        x = given["logits"].astype(float)
        if job.format == "int8":
            x *= job.scale
        if job.gradient:
            return jax.value_and_grad(forward, argnums=1)(job, x, given)
        return (forward(job, x, given),)

    def variant(vector_bits: int, donate: bool) -> Callable[[], Any]:
        options = {"xla_cpu_prefer_vector_width": vector_bits}
        compiled = jax.jit(compute, donate_argnums=1, keep_unused=True, compiler_options=options)
        shapes = jax.eval_shape(compute, arrays)
        previous = tuple(jnp.zeros(shape.shape, shape.dtype) for shape in shapes) if donate else None

        def call() -> Any:
            nonlocal previous
            result = compiled(arrays, previous)
            result[0].block_until_ready()
            if donate:
                previous = result
            return result

        return call

    return {
        f"jax: {bits}-bit vectors, {'donated' if donate else 'fresh'} output": variant(bits, donate)
        for bits in (256, 512)
        for donate in (False, True)
    }


if __name__ == "__main__":
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    serve(enter)
