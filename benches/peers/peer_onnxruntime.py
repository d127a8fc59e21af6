"""ONNX Runtime, with its inputs and output bound beforehand so that a call copies nothing."""

import onnxruntime
from inputs import Inputs
from onnx_model import model
from worker import Entries, Probed, serve
from workloads import Job


def enter(job: Job, inputs: Inputs) -> Entries:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(model(job), options, ["CPUExecutionProvider"])
    binding = session.io_binding()
    for name, values in inputs.items():
        binding.bind_cpu_input(name, values)
    out = onnxruntime.OrtValue.ortvalue_from_shape_and_type(
        session.get_outputs()[0].shape, inputs["logits"].dtype
    )
    binding.bind_ortvalue_output("out", out)
    return {"onnxruntime": Probed(lambda: session.run_with_iobinding(binding), out.numpy)}


if __name__ == "__main__":
    serve(enter)
