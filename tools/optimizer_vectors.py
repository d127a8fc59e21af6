"""Runs TensorFlow's optimizers and prints `tests/model/optimizers.json`.

pip install tensorflow-cpu==2.15.1
python3 tools/optimizer_vectors.py > tests/model/optimizers.json
"""

import json
from typing import Any

import numpy as np
import tensorflow as tf

# Enough parameters to fill the widest register and leave a tail.
PARAMETERS = 19
STEPS = 8
METHODS = {
    "sgd": tf.compat.v1.train.GradientDescentOptimizer,
    "momentum": tf.compat.v1.train.MomentumOptimizer,
    "adagrad": tf.compat.v1.train.AdagradOptimizer,
    "adam": tf.compat.v1.train.AdamOptimizer,
}
PLANS: list[dict[str, Any]] = [
    {"method": "sgd", "options": {}},
    {"method": "sgd", "options": {}, "clip_norm": 3.0},
    {"method": "momentum", "options": {"momentum": 0.9}},
    {"method": "momentum", "options": {"momentum": 0.5, "use_nesterov": True}, "clip_norm": 3.0},
    {"method": "adagrad", "options": {}},
    {"method": "adagrad", "options": {"initial_accumulator_value": 2.0}, "clamp": [-0.5, 0.25]},
    {"method": "adam", "options": {}},
    {"method": "adam", "options": {"beta1": 0.5, "beta2": 0.9, "epsilon": 0.125}},
    {"method": "adam", "options": {"beta1": 0.0}, "clip_norm": 3.0, "clamp": [-0.5, 0.25]},
]
RATE = 0.125


def run(plan: dict[str, Any], start: np.ndarray, gradients: np.ndarray) -> list[float]:
    """The parameters after the last step, in double precision."""
    bounds = plan.get("clamp")
    variable = tf.Variable(start, constraint=bounds and (lambda x: tf.clip_by_value(x, *bounds)))
    options = dict(plan["options"])
    if plan["method"] == "adam":
        options = {"beta1": 0.9, "beta2": 0.999, "epsilon": 1e-8} | options
    # A Python float would pass through single precision on its way to the variable's type.
    exact = ("beta1", "beta2", "epsilon", "momentum")
    options = {name: np.float64(value) if name in exact else value for name, value in options.items()}
    optimizer = METHODS[plan["method"]](RATE, **options)
    for values in gradients:
        gradient = tf.constant(values)
        if "clip_norm" in plan:
            [gradient], _ = tf.clip_by_global_norm([gradient], plan["clip_norm"])
        optimizer.apply_gradients([(gradient, variable)])
    return [float(value) for value in variable.numpy()]


def main() -> None:
    random = np.random.default_rng(0)
    start = random.integers(-16, 17, PARAMETERS) / 16
    # Every other step is small enough to escape clipping, and one parameter never has a gradient.
    gradients = random.integers(-32, 33, (STEPS, PARAMETERS)) / np.resize([16, 64], (STEPS, 1))
    gradients[:, 3] = 0
    header = {"tensorflow": tf.__version__, "learning_rate": RATE, "start": start.tolist()}
    cases = ",\n".join(json.dumps(plan | {"end": run(plan, start, gradients)}) for plan in PLANS)
    print(
        f'{json.dumps(header)[:-1]},\n"gradients": {json.dumps(gradients.tolist())},\n"cases": [\n{cases}\n]}}'
    )


if __name__ == "__main__":
    main()
