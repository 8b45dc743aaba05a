"""Make the example of three candidate codes (Tuo and Wu 2012): its table and its problem file.

Code k is the truth minus ε_k. ε₁ and ε₂ are the first eigenfunctions of the kernel exp(-(x - x')²)
on [-1, 1], with L² norm √20, and ε₃ = sin 2πx has norm 1.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import linalg, special

from kohlab_examples.making import write_tables

PROBLEM = '''\
# Written by make.py. The two polynomials are the eigenfunctions ε₁ and ε₂.
title = "Three candidate codes"
description = """
Code 3 is much the closest to the truth, and the L2 projection picks it. The Kennedy-O'Hagan \\
estimate ranks it last at this φ, and first once φ is doubled. Noise-free data, after Tuo and Wu \\
2012."""

[parameters]
code = {{ levels = [1, 2, 3] }}

[observables.y]
observations = "observations.csv"
formula = """
exp(x) - where(code == 1,
    {first},
  where(code == 2,
    {second},
    sin(2*pi*x)))"""
inputs = ["x"]
output = "y"
extra_noise = false
discrepancy_kernel = "squared_exponential"

[fit]
method = "ko"
phi = {phi!r} # 1/ℓ with x scaled to [0, 1]: the kernel exp(-(x - x')²)
'''


def truth(x: ArrayLike) -> NDArray[np.float64]:
    """Any function would do: only the codes' distances from it count."""
    return np.exp(np.asarray(x, dtype=float))


def eigenfunction(order: int, x: ArrayLike) -> NDArray[np.float64]:
    """By Nyström's method on 200 Gauss-Legendre points; `order` counts from 1."""
    nodes, weights = special.roots_legendre(200)
    root = np.sqrt(weights)
    values, vectors = linalg.eigh(
        np.outer(root, root) * np.exp(-(np.subtract.outer(nodes, nodes) ** 2))
    )
    vector = vectors[:, -order] * np.sign(vectors[-1, -order])
    kernel = np.exp(-((np.asarray(x)[..., None] - nodes) ** 2))
    return np.sqrt(20) * kernel @ (root * vector) / values[-order]


def simulator(x: ArrayLike, code: ArrayLike) -> NDArray[np.float64]:
    x, code = np.broadcast_arrays(x, code)
    misses = [eigenfunction(1, x), eigenfunction(2, x), np.sin(2 * np.pi * x)]
    return truth(x) - np.choose(code.astype(int) - 1, misses)


def tables(observations: int = 11) -> dict[str, pd.DataFrame]:
    x = np.linspace(-1, 1, observations)
    return {"observations": pd.DataFrame({"x": x, "y": truth(x)})}


def polynomial(order: int) -> str:
    """An eigenfunction as a formula. The first is even and the second odd."""
    x = np.polynomial.chebyshev.chebpts1(200)
    powers = list(range(order - 1, 18, 2))
    fitted = np.polynomial.polynomial.polyfit(x, eigenfunction(order, x), powers)
    terms = [f"{fitted[power]:+.11f}*x^{power}" for power in powers]
    return "\n    ".join(" ".join(terms[i : i + 3]) for i in range(0, len(terms), 3))


if __name__ == "__main__":
    write_tables(tables(), __file__)
    text = PROBLEM.format(first=polynomial(1), second=polynomial(2), phi=8**0.5)
    Path(__file__).with_name("problem.toml").write_text(text, encoding="utf-8")
