"""Fits the polynomials of `src/math/coefficients.rs` and prints that file.

    pip install mpmath
    python3 tools/fit_coefficients.py > src/math/coefficients.rs

Each is the minimax fit, in the relative error of the whole function, by Remez exchange.
"""

import itertools
import struct
from collections.abc import Callable
from dataclasses import dataclass

import mpmath as mp

mp.mp.dps = 60
GRID_POINTS = 1500
EXCHANGES = 8


@dataclass
class Problem:
    """Approximate `function(x)` by `head(x) + x**power * P(x)` on [low, high]."""

    name: str
    doc: str
    function: Callable[[mp.mpf], mp.mpf]
    head: Callable[[mp.mpf], mp.mpf]
    power: int
    low: mp.mpf
    high: mp.mpf
    terms: dict[str, int]


PROBLEMS = [
    Problem(
        name="EXP",
        doc="`exp(x) = 1 + x + x² P(x)` for `|x| ≤ ln(2) / 2`",
        function=mp.exp,
        head=lambda x: 1 + x,
        power=2,
        low=-mp.log(2) / 2,
        high=mp.log(2) / 2,
        terms={"f32": 5, "f64": 10},
    ),
    Problem(
        name="QUICK_EXP",
        doc="`exp(x) = 1 + x P(x)` for `|x| ≤ ln(2) / 2`",
        function=mp.exp,
        head=lambda x: mp.mpf(1),
        power=1,
        low=-mp.log(2) / 2,
        high=mp.log(2) / 2,
        terms={"f32": 5},
    ),
    Problem(
        name="EIGHTH_EXP",
        doc="`exp(x) = 1 + x + x² P(x)` for `|x| ≤ ln(2) / 16`",
        function=mp.exp,
        head=lambda x: 1 + x,
        power=2,
        low=-mp.log(2) / 16,
        high=mp.log(2) / 16,
        terms={"f32": 2},
    ),
    Problem(
        name="LOG",
        doc="`log(1 + x) = x - x² / 2 + x³ P(x)` for `√½ ≤ 1 + x ≤ √2`",
        function=mp.log1p,
        head=lambda x: x - x * x / 2,
        power=3,
        low=mp.sqrt(0.5) - 1,
        high=mp.sqrt(2) - 1,
        terms={"f32": 8, "f64": 20},
    ),
    Problem(
        name="ATANH",
        doc="`2 atanh(√x) / √x = 2 + x P(x)` for `0 ≤ x ≤ 1/9`",
        function=lambda x: 2 * mp.atanh(mp.sqrt(x)) / mp.sqrt(x),
        head=lambda x: mp.mpf(2),
        power=1,
        low=mp.mpf(0),
        high=mp.mpf(1) / 9,
        terms={"f32": 4, "f64": 10},
    ),
    Problem(
        name="SURPRISE",
        doc="`-log(1 - x) / x = 1 + x P(x)` for `0 ≤ x ≤ 1/2`",
        function=lambda x: -mp.log1p(-x) / x,
        head=lambda x: mp.mpf(1),
        power=1,
        low=mp.mpf(0),
        high=mp.mpf(1) / 2,
        terms={"f32": 7},
    ),
]


def remez(problem: Problem, terms: int) -> tuple[list[mp.mpf], mp.mpf]:
    """Returns the coefficients, highest power first, and the worst relative error."""
    middle, radius = (problem.high + problem.low) / 2, (problem.high - problem.low) / 2
    grid = [middle - radius * mp.cospi((i + 0.5) / GRID_POINTS) for i in range(GRID_POINTS)]
    target = [(problem.function(x) - problem.head(x)) / x**problem.power for x in grid]
    weight = [abs(x**problem.power / problem.function(x)) for x in grid]
    nodes = [(2 * i + 1) * GRID_POINTS // (2 * terms + 3) for i in range(terms + 1)]
    for _ in range(EXCHANGES):
        rows = [
            [grid[node] ** power for power in reversed(range(terms))] + [(-1) ** i / weight[node]]
            for i, node in enumerate(nodes)
        ]
        coefficients = list(mp.lu_solve(rows, [target[node] for node in nodes]))[:-1]
        errors = [(mp.polyval(coefficients, x) - t) * w for x, t, w in zip(grid, target, weight)]
        nodes = extremes(errors)
    return coefficients, max(map(abs, errors))


def extremes(errors: list[mp.mpf]) -> list[int]:
    """The index of the largest error in each run of one sign."""
    runs = itertools.groupby(range(len(errors)), key=lambda i: errors[i] > 0)
    return [max(run, key=lambda i: abs(errors[i])) for _, run in runs]


def literal(value: float, kind: str) -> str:
    """The shortest decimal that gives `value` rounded to that type."""
    code = {"f32": "f", "f64": "d"}[kind]
    [value] = struct.unpack(code, struct.pack(code, value))
    texts = (f"{value:.{digits}e}" for digits in range(17))
    return next(t for t in texts if struct.pack(code, float(t)) == struct.pack(code, value))


def main() -> None:
    print("//! Written by `tools/fit_coefficients.py`. The highest power comes first.")
    for problem in PROBLEMS:
        for kind, terms in problem.terms.items():
            coefficients, error = remez(problem, terms)
            print(f"\n/// {problem.doc}, within {float(error):.1e}.")
            print(f"#[rustfmt::skip]\npub(super) const {problem.name}_{kind.upper()}: &[{kind}] = &[")
            for coefficient in coefficients:
                print(f"    {literal(float(coefficient), kind)},")
            print("];")


if __name__ == "__main__":
    main()
