"""NumPy's dot product, which is OpenBLAS's."""

from inputs import Inputs
from worker import Entries, serve
from workloads import Job


def enter(_job: Job, inputs: Inputs) -> Entries:
    dot, weights = inputs["logits"].ravel().dot, inputs["weights"].ravel()
    return {"numpy": lambda: dot(weights)}


if __name__ == "__main__":
    serve(enter)
