"""Writes tflite_micro_cases.json by running TFLite Micro's int8 SOFTMAX and LOGISTIC.

    pip install tflite-micro
    python tflite_micro_cases.py --seed N --out DIR [--repeat COUNT]
"""

import argparse
import importlib.metadata
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from numpy.typing import NDArray
from tflite_micro import runtime
from tflite_micro.tensorflow.lite.micro.python import schema_py_generated as schema

Int8s = NDArray[np.int8]
Case = dict[str, Any]

OUTPUT_SCALE, OUTPUT_ZERO_POINT = 1 / 256, -128
CLASSES = (2, 3, 4, 5, 7, 8, 10, 12, 15, 16, 17, 31, 35, 64, 100, 257, 600, 1000)
# From a sum of 512 exponentials on, the softmax shifts by more than 31 bits, which is undefined.
LARGEST_SUM = 511


def tensor(shape: tuple[int, ...], scale: float, zero_point: int) -> schema.TensorT:
    result = schema.TensorT()
    result.shape, result.type = list(shape), schema.TensorType.INT8
    result.quantization = schema.QuantizationParametersT()
    result.quantization.scale, result.quantization.zeroPoint = [scale], [zero_point]
    return result


def model_of_one_operator(op: str, shape: tuple[int, ...], scale: float, zero_point: int) -> bytes:
    code, operator = schema.OperatorCodeT(), schema.OperatorT()
    operator.inputs, operator.outputs = [0], [1]
    if op == "softmax":
        code.builtinCode = schema.BuiltinOperator.SOFTMAX
        operator.builtinOptionsType = schema.BuiltinOptions.SoftmaxOptions
        operator.builtinOptions = schema.SoftmaxOptionsT()
        operator.builtinOptions.beta = 1.0
    else:
        code.builtinCode = schema.BuiltinOperator.LOGISTIC
    code.deprecatedBuiltinCode = code.builtinCode

    graph = schema.SubGraphT()
    graph.tensors = [tensor(shape, scale, zero_point), tensor(shape, OUTPUT_SCALE, OUTPUT_ZERO_POINT)]
    graph.inputs, graph.outputs, graph.operators = [0], [1], [operator]
    model = schema.ModelT()
    model.version, model.operatorCodes, model.subgraphs = 3, [code], [graph]
    model.buffers = [schema.BufferT()]
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def run(op: str, logits: Int8s, scale: float, zero_point: int) -> Int8s:
    model = model_of_one_operator(op, logits.shape, scale, zero_point)
    interpreter = runtime.Interpreter.from_bytes(model, arena_size=2 * logits.size + 16384)
    interpreter.set_input(logits, 0)
    interpreter.invoke()
    return np.array(interpreter.get_output(0), np.int8)


def encode(values: Int8s) -> dict[str, Any]:
    return {"shape": list(values.shape), "data": values.ravel().tolist(), "dtype": "int"}


def case(op: str, logits: Int8s, scale: float, zero_point: int) -> Case:
    params = {
        "input_scale": scale,
        "input_zero_point": zero_point,
        "output_scale": OUTPUT_SCALE,
        "output_zero_point": OUTPUT_ZERO_POINT,
    }
    return {
        "op": f"tflite_micro_{op}",
        "inputs": {"logits": encode(logits)},
        "params": params,
        "expect": {"loss": encode(run(op, logits, scale, zero_point))},
    }


def draw_scale(rng: np.random.Generator, low: float, high: float) -> float:
    """A float32 between two powers of two, and now and then such a power itself."""
    exponent = rng.uniform(low, high)
    return float(np.float32(2 ** (np.floor(exponent) if rng.random() < 0.2 else exponent)))


def draw_zero_point(rng: np.random.Generator) -> int:
    return int(rng.choice([-128, 0, 127]) if rng.random() < 0.3 else rng.integers(-128, 128))


def draw_rows(rng: np.random.Generator, classes: int, scale: float) -> Int8s:
    """Rows whose spread is a few nats, so that many outputs are neither 0 nor 1."""
    rows = max(1, 200 // classes)
    spread = np.clip(rng.uniform(0.2, 5, (rows, 1)) / scale, 0.6, 150)
    values = rng.normal(rng.uniform(-100, 100, (rows, 1)), spread, (rows, classes))
    return np.clip(values.round(), -128, 127).astype(np.int8)


def softmax_cases(rng: np.random.Generator) -> Iterator[Case]:
    for classes in CLASSES:
        for low, high in ((-14, -6), (-6, -4), (-4, -2), (-2, 0), (0, 7)):
            scale = draw_scale(rng, low, high)
            logits = draw_rows(rng, classes, scale)
            while np.exp(scale * (logits - logits.max(1, keepdims=True).astype(float))).sum(1).max() > LARGEST_SUM:
                scale = 2 * scale if scale < 1 else scale
                logits = draw_rows(rng, classes, scale)
            yield case("softmax", logits, scale, draw_zero_point(rng))


def sigmoid_cases(rng: np.random.Generator) -> Iterator[Case]:
    every_logit = np.arange(-128, 128, dtype=np.int8).reshape(1, 256)
    for low, high in [(-14, -7)] * 3 + [(-7, -2)] * 18 + [(-2, 2)] * 6 + [(1, 1.05), (2, 3), (3, 7)]:
        yield case("sigmoid", every_logit, draw_scale(rng, low, high), draw_zero_point(rng))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--repeat", type=int, default=1, help="how many times to draw the 120 cases")
    args = parser.parse_args()

    rng = np.random.default_rng(args.seed)
    cases = [each for _ in range(args.repeat) for each in (*softmax_cases(rng), *sigmoid_cases(rng))]
    named = ({"id": f"{each['op']}-{number}"} | each for number, each in enumerate(cases, 1))
    lines = ",\n".join(json.dumps(each, separators=(",", ":")) for each in named)
    source = json.dumps(f"tflite-micro {importlib.metadata.version('tflite-micro')}")
    args.out.mkdir(parents=True, exist_ok=True)
    path = args.out / "tflite_micro_cases.json"
    path.write_text(f'{{"source":{source},"cases":[\n{lines}\n]}}\n')
    print(f"{path.name}: {len(cases)} cases, {path.stat().st_size} bytes")


if __name__ == "__main__":
    main()
