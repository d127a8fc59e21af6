"""Runs scikit-learn's ranking metrics and prints `tests/heads/auc.json`.

    pip install scikit-learn
    python3 tools/auc_vectors.py > tests/heads/auc.json
"""

import json
from typing import Any

import numpy as np
import sklearn
from sklearn.metrics import average_precision_score, roc_auc_score

# Examples, steps per unit of score (few make ties), and the share of positives.
PLANS = [(2, 64, 0.5), (9, 1, 0.5), (33, 2, 0.2), (70, 64, 0.8), (150, 4, 0.05), (300, 256, 0.4)]


def case(random: np.random.Generator, size: int, steps: int, share: float, weighted: bool) -> dict[str, Any]:
    """Scores and weights are binary fractions, so `f32` holds them exactly."""
    labels = (random.random(size) < share).astype(int)
    labels[:2] = (0, 1)
    scores = np.round((random.normal(size=size) + labels) * steps) / steps
    weights = random.integers(0, 13, size) / 4 if weighted else np.ones(size)
    weights[:2] = 1
    return {
        "scores": scores.tolist(),
        "labels": labels.tolist(),
        "weights": weights.tolist() if weighted else None,
        "roc": roc_auc_score(labels, scores, sample_weight=weights),
        "average_precision": average_precision_score(labels, scores, sample_weight=weights),
    }


def main() -> None:
    random = np.random.default_rng(1)
    cases = [case(random, *plan, weighted) for plan in PLANS for weighted in (False, True)]
    lines = ",\n".join(json.dumps(each, separators=(",", ":")) for each in cases)
    print(f'{{"scikit-learn":"{sklearn.__version__}","cases":[\n{lines}\n]}}')


if __name__ == "__main__":
    main()
