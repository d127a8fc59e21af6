"""A job as an ONNX model of one operator. As a program, it takes a job's fields and prints its model."""

import sys

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from worker import parse
from workloads import Job

OPSET = 13


def model(job: Job) -> bytes:
    """Its inputs are `logits` and, for the loss, `classes`. Its output is `out`."""
    element = TensorProto.INT8 if job.format == "int8" else TensorProto.FLOAT
    inputs, constants = [helper.make_tensor_value_info("logits", element, job.shape)], []
    match job.operation:
        case "softmax":
            inputs.append(helper.make_tensor_value_info("classes", TensorProto.INT64, [job.rows]))
            node = helper.make_node("SoftmaxCrossEntropyLoss", ["logits", "classes"], ["out"])
        case "quantized":
            values = {
                "scale": np.float32(job.scale),
                "zero_point": np.int8(0),
                "out_scale": np.float32(1 / 256),
                "out_zero_point": np.int8(-128),
            }
            constants = [numpy_helper.from_array(np.array(value), name) for name, value in values.items()]
            node = helper.make_node(
                "QLinearSoftmax", ["logits", *values], ["out"], domain="com.microsoft", axis=1, opset=OPSET
            )
        case "logistic":
            node = helper.make_node("Sigmoid", ["logits"], ["out"])
        case _:
            operator = {"probabilities": "Softmax", "log-probabilities": "LogSoftmax"}[job.operation]
            node = helper.make_node(operator, ["logits"], ["out"], axis=1)
    out = helper.make_tensor_value_info("out", element, () if job.operation == "softmax" else job.shape)
    graph = helper.make_graph([node], job.operation, inputs, [out], constants)
    opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()


if __name__ == "__main__":
    sys.stdout.buffer.write(model(parse(sys.argv[1:])))
