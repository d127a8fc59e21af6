"""Trains a digit classifier, converts it to int8 with TFLite, and prints its layers as a C header.

pip install tensorflow-cpu==2.15.1
python3 tools/digits_model.py > examples/firmware/c/digits_model.h
"""

import contextlib
import sys
import textwrap
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

DIGITS = Path(__file__).parent.parent / "examples/data/digits.csv"
FEATURES = 64
CLASSES = 10

Array = np.ndarray[Any, Any]


def train(images: Array, labels: Array) -> Any:
    # This converter gives a scale for each channel only to convolutions. One that covers its whole
    # input is a fully connected layer, with the same `[outputs, inputs]` weights.
    model = tf.keras.Sequential(
        [
            tf.keras.Input((8, 8, 1)),
            tf.keras.layers.Conv2D(FEATURES, 8, activation="relu"),
            tf.keras.layers.Conv2D(CLASSES, 1),
        ]
    )
    loss = tf.keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(tf.keras.optimizers.Adam(0.003), loss)
    model.fit(images, labels.reshape(-1, 1, 1), batch_size=64, epochs=40, verbose=0)
    return model


def convert(model: Any, images: Array) -> Any:
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([image[None]] for image in images)
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type = converter.inference_output_type = tf.int8
    kernels = tf.lite.experimental.OpResolverType.BUILTIN_REF
    interpreter = tf.lite.Interpreter(model_content=converter.convert(), experimental_op_resolver_type=kernels)
    interpreter.allocate_tensors()
    return interpreter


def count_correct(interpreter: Any, images: Array, labels: Array) -> int:
    [source], [result] = interpreter.get_input_details(), interpreter.get_output_details()
    scale, zero_point = source["quantization"]
    correct = 0
    for image, label in zip(images, labels):
        interpreter.set_tensor(source["index"], (np.round(image[None] / scale) + zero_point).astype(np.int8))
        interpreter.invoke()
        correct += int(interpreter.get_tensor(result["index"]).argmax() == label)
    return correct


def print_array(declaration: str, values: Array) -> None:
    literals = [f"{value:.8e}f" if values.dtype == np.float32 else str(value) for value in values.flat]
    print(f"static const {declaration}[{values.size}] = {{")
    print(textwrap.fill(", ".join(literals) + "};", 110, initial_indent="  ", subsequent_indent="  "))


def print_layers(interpreter: Any) -> None:
    tensors = {tensor["index"]: tensor for tensor in interpreter.get_tensor_details()}
    for name, operator in zip(["hidden", "last"], interpreter._get_ops_details(), strict=True):
        source, weights, bias = operator["inputs"]
        scale, zero_point = tensors[source]["quantization"]
        print(f"\n#define {name.upper()}_INPUT_SCALE {scale:.8e}f")
        print(f"#define {name.upper()}_INPUT_ZERO_POINT ({zero_point})")
        print_array(f"int8_t {name}_weights", interpreter.get_tensor(weights))
        print_array(f"float {name}_scales", tensors[weights]["quantization_parameters"]["scales"])
        print_array(f"int32_t {name}_bias", interpreter.get_tensor(bias))


def main() -> None:
    tf.keras.utils.set_random_seed(1)
    tf.config.experimental.enable_op_determinism()
    table = np.loadtxt(DIGITS, np.float32, delimiter=",", skiprows=1)
    images, labels = table[:, :-1].reshape(-1, 8, 8, 1) / 16, table[:, -1]
    held_out = np.arange(len(table)) % 5 == 4
    with contextlib.redirect_stdout(sys.stderr):
        interpreter = convert(train(images[~held_out], labels[~held_out]), images[~held_out])
    shifted = np.pad(images[:, :, :-1], [(0, 0), (0, 0), (1, 0), (0, 0)])

    print(f"/* Written by tools/digits_model.py from the TFLite converter of TensorFlow {tf.__version__}.")
    print("   It was trained on examples/data/digits.csv, whose README gives the credit. */")
    print("#include <stdint.h>\n")
    print(f"enum {{ PIXELS = {images[0].size}, FEATURES = {FEATURES}, CLASSES = {CLASSES} }};\n")
    print("/* The held-out digits that TFLite's interpreter gets right, as they are and shifted. */")
    plain, moved = (count_correct(interpreter, each[held_out], labels[held_out]) for each in (images, shifted))
    print(f"enum {{ TFLITE_CORRECT = {plain}, TFLITE_CORRECT_SHIFTED = {moved} }};")
    print_layers(interpreter)


if __name__ == "__main__":
    main()
