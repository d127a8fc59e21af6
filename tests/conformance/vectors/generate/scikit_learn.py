"""Writes scikit_learn.json: precision, recall, F1 and IoU, and the points of reliability diagrams."""

import argparse
import json
from pathlib import Path

import numpy as np
import sklearn
from sklearn import calibration, metrics


def tensor(values: np.ndarray) -> dict[str, object]:
    return {"shape": list(values.shape), "data": values.ravel().tolist()}


def class_scores(random: np.random.Generator) -> dict[str, object]:
    classes, examples = int(random.integers(2, 9)), int(random.integers(1, 20))
    labels, predictions = random.integers(0, classes, (2, examples))
    weights = random.integers(1, 9, examples) / 4
    expected = {}
    for average in (None, "macro", "weighted"):
        options = {"average": average, "sample_weight": weights, "zero_division": 0}
        scores = metrics.precision_recall_fscore_support(labels, predictions, **options)[:3]
        rows = np.stack([*scores, metrics.jaccard_score(labels, predictions, **options)], -1)
        expected[average or "each"] = tensor(rows)
    inputs = {"labels": tensor(labels), "predictions": tensor(predictions), "weights": tensor(weights)}
    return {"inputs": inputs, "params": {"classes": classes}, "expect": expected}


def calibration_curve(random: np.random.Generator) -> dict[str, object]:
    bins = int(random.choice((2, 4, 8)))
    # Odd multiples of 1/64 are on no edge, where scikit-learn takes the lower bin.
    probabilities, labels = (2 * random.integers(0, 32, 24) + 1) / 64, random.permutation(24) % 2
    observed, predicted = calibration.calibration_curve(labels, probabilities, n_bins=bins)
    inputs = {"labels": tensor(labels), "probabilities": tensor(probabilities)}
    return {"inputs": inputs, "params": {"bins": bins}, "expect": {"points": tensor(np.stack([predicted, observed], -1))}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    arguments = parser.parse_args()
    random = np.random.default_rng(arguments.seed)
    cases = [
        {"id": f"{make.__name__}-{number}", "op": f"sklearn.{make.__name__}"} | make(random)
        for make, count in ((class_scores, 16), (calibration_curve, 4))
        for number in range(count)
    ]
    lines = ",\n".join(json.dumps(case, separators=(",", ":")) for case in cases)
    arguments.out.mkdir(parents=True, exist_ok=True)
    text = f'{{"source":"scikit-learn {sklearn.__version__}","cases":[\n{lines}\n]}}\n'
    (arguments.out / "scikit_learn.json").write_text(text)


if __name__ == "__main__":
    main()
