"""LiteRT's interpreter on a model of one operator, which it hands to XNNPACK if that has one."""

import flatbuffers
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from inputs import Inputs
from worker import Entries, Probed, serve
from workloads import Job

OPERATORS = {
    "probabilities": schema.BuiltinOperator.SOFTMAX,
    "quantized": schema.BuiltinOperator.SOFTMAX,
    "log-probabilities": schema.BuiltinOperator.LOG_SOFTMAX,
    "logistic": schema.BuiltinOperator.LOGISTIC,
}


def tensor(job: Job, name: str, scale: float, zero_point: int) -> schema.TensorT:
    if job.format != "int8":
        return schema.TensorT(name=name, shape=list(job.shape), type=schema.TensorType.FLOAT32)
    quantization = schema.QuantizationParametersT(scale=[scale], zeroPoint=[zero_point])
    return schema.TensorT(
        name=name, shape=list(job.shape), type=schema.TensorType.INT8, quantization=quantization
    )


def model(job: Job) -> bytes:
    code, operator = OPERATORS[job.operation], schema.OperatorT(inputs=[0], outputs=[1])
    if code == schema.BuiltinOperator.SOFTMAX:
        operator.builtinOptionsType = schema.BuiltinOptions.SoftmaxOptions
        operator.builtinOptions = schema.SoftmaxOptionsT(beta=1.0)
    tensors = [tensor(job, "logits", job.scale, 0), tensor(job, "out", 1 / 256, -128)]
    contents = schema.ModelT(
        version=3,
        operatorCodes=[schema.OperatorCodeT(deprecatedBuiltinCode=code, builtinCode=code)],
        subgraphs=[schema.SubGraphT(tensors=tensors, inputs=[0], outputs=[1], operators=[operator])],
        buffers=[schema.BufferT()],
    )
    builder = flatbuffers.Builder()
    builder.Finish(contents.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def enter(job: Job, inputs: Inputs) -> Entries:
    def variant(resolver: OpResolverType) -> Probed:
        interpreter = Interpreter(
            model_content=model(job), num_threads=1, experimental_op_resolver_type=resolver
        )
        interpreter.allocate_tensors()
        interpreter.set_tensor(0, inputs["logits"])
        return Probed(interpreter.invoke, lambda: interpreter.get_tensor(1))

    return {
        "litert: XNNPACK": variant(OpResolverType.AUTO),
        "litert: built-in": variant(OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES),
    }


if __name__ == "__main__":
    serve(enter)
