"""NumPy's dot product, which is OpenBLAS's."""

from inputs import Inputs
from worker import Entries, serve
from workloads import Job


def enter(job: Job, inputs: Inputs) -> Entries:
    if job.operation != "weighted-sum":
        return {}
    dot, weights = inputs["logits"].ravel().dot, inputs["weights"].ravel()
    return {"numpy": lambda: dot(weights)}


if __name__ == "__main__":
    serve(enter)
