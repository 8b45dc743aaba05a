"""Periods, label switching, funnels, bananas and NIST's nonlinear regressions."""

import itertools
import tomllib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

NIST = Path(__file__).with_name("nist")
CERTIFIED = tomllib.loads((NIST / "certified.toml").read_text(encoding="utf-8"))


@dataclass
class Hard:
    formula: str
    boxes: dict[str, tuple[float, float]]  # of uniform priors
    truth: Sequence[float]
    x: np.ndarray
    error: float
    y: np.ndarray | None = None  # by default, the truth with noise
    defaults: bool = False  # whether it has the default δ and extra noise, or neither
    # Matrices that take parameters to others with the same likelihood.
    symmetries: list[np.ndarray] = field(default_factory=list)
    linear: bool = False

    def curves(self, theta: np.ndarray) -> np.ndarray:
        """By NumPy alone, for θ [count, parameters]."""
        names = {"x": self.x, "pi": np.pi, "sin": np.sin, "cos": np.cos, "exp": np.exp}
        with np.errstate(all="ignore"):
            values = dict(zip(self.boxes, theta.T[..., None], strict=True))
            return eval(self.formula.replace("^", "**"), names | values)

    def measured(self, rng: np.random.Generator) -> Hard:
        self.y = rng.normal(self.curves(np.array([self.truth]))[0], self.error)
        return self

    @property
    def problem(self) -> dict:
        table = pd.DataFrame({"x": self.x, "y": self.y, "e": self.error})
        own = {"observations": table, "inputs": ["x"], "output": "y", "error": "e"}
        return {
            "parameters": {
                name: {"prior": "uniform", "low": low, "high": high}
                for name, (low, high) in self.boxes.items()
            },
            "observables": {"y": own | {"formula": self.formula, "extra_noise": self.defaults}},
            "fit": {"discrepancy": "gp" if self.defaults else "none"},
        }


def _swaps(count: int, size: int) -> list[np.ndarray]:
    orders = itertools.permutations(np.eye(count))
    return [np.kron(np.array(order), np.eye(size)) for order in orders]


def period(rng: np.random.Generator, count: int = 30, span: float = 200) -> Hard:
    boxes = {"A": (0, 3), "P": (0.5, 10), "phi": (0, 2 * np.pi)}
    truth = [rng.uniform(0.8, 1.5), 1 / rng.uniform(0.3, 1.9), rng.uniform(1.5, 4.5)]
    x = np.sort(rng.uniform(0, span, count))
    return Hard("A*sin(2*pi*x/P+phi)", boxes, truth, x, 0.2, defaults=True).measured(rng)


def two_periods(rng: np.random.Generator) -> Hard:
    boxes = {"a": (0, 2), "f": (0.1, 3), "b": (0, 2), "g": (0.1, 3)}
    truth, x = [1.0, rng.uniform(0.3, 1.2), 0.6, rng.uniform(1.6, 2.8)], rng.uniform(0, 30, 40)
    formula = "a*sin(2*pi*f*x)+b*sin(2*pi*g*x)"
    return Hard(formula, boxes, truth, x, 0.15, symmetries=_swaps(2, 2)).measured(rng)


def chirp(rng: np.random.Generator) -> Hard:
    boxes, truth = {"f": (0.5, 5), "c": (0, 1)}, [rng.uniform(1, 4), rng.uniform(0.2, 0.8)]
    return Hard("sin(2*pi*(f+c*x)*x)", boxes, truth, rng.uniform(0, 8, 30), 0.3).measured(rng)


def peaks(rng: np.random.Generator, count: int) -> Hard:
    boxes = {f"{k}{i}": box for i in range(count) for k, box in (("h", (0, 3)), ("m", (0, 10)))}
    formula = "+".join(f"h{i}*exp(-(x-m{i})^2/0.18)" for i in range(count))
    truth = np.column_stack([rng.uniform(0.7, 2, count), np.linspace(2, 8, count)]).ravel()
    x, swaps = np.linspace(0, 10, 80), _swaps(count, 2)
    return Hard(formula, boxes, list(truth), x, 0.1, symmetries=swaps).measured(rng)


def two_decays(rng: np.random.Generator) -> Hard:
    boxes = {"a": (0, 5), "k": (0.01, 6), "b": (0, 5), "l": (0.01, 6)}
    formula, x = "a*exp(-k*x)+b*exp(-l*x)", np.linspace(0, 5, 40)
    return Hard(formula, boxes, [2, 2.5, 1, 0.5], x, 0.02, symmetries=_swaps(2, 2)).measured(rng)


def signs(rng: np.random.Generator, count: int) -> Hard:
    """2 to the power `count` equal modes."""
    boxes = {f"a{i}": (-2.0, 2.0) for i in range(count)}
    formula = "+".join(f"(x=={i})*a{i}^2" for i in range(count))
    flips = [np.diag(each) for each in itertools.product((1, -1), repeat=count)]
    truth, x = list(rng.uniform(0.7, 1.5, count)), np.arange(count, dtype=float)
    return Hard(formula, boxes, truth, x, 0.05, symmetries=flips).measured(rng)


def polynomial(rng: np.random.Generator, degree: int, error: float) -> Hard:
    """Exact, so that δ's size makes a funnel of every coefficient."""
    boxes = {f"c{i}": (-30.0, 30.0) for i in range(degree + 1)}
    formula = "+".join(f"c{i}*x^{i}" for i in range(degree + 1))
    truth, x = list(rng.uniform(1, 2, degree + 1)), np.linspace(0, 1, 12)
    return Hard(formula, boxes, truth, x, error, defaults=True, linear=True).measured(rng)


def faint_peak(rng: np.random.Generator) -> Hard:
    boxes, x = {"h": (0, 2), "m": (0, 10)}, np.linspace(0, 10, 60)
    return Hard("h*exp(-(x-m)^2/0.08)", boxes, [0.35, 6.0], x, 0.15).measured(rng)


def plane(formula: str, reach: float, y: list[float], error: float) -> Hard:
    boxes, x = dict.fromkeys("ab", (-reach, reach)), np.arange(len(y), dtype=float)
    return Hard(formula, boxes, [0, 0], x, error, np.array(y))


def rosenbrock(rng: np.random.Generator) -> Hard:
    boxes = {"a": (-4, 4), "b": (-2, 8), "c": (-2, 8), "d": (-8, 12)}
    formula = "(x==0)*a+(x==1)*10*(b-a^2)+(x==2)*10*(c-a^2)+(x==3)*10*(d-a*b)"
    return Hard(formula, boxes, [0.5, 0.25, 0.25, 0.125], np.arange(4.0), 0.7).measured(rng)


def nist(name: str) -> Hard:
    """Priors reach from 0 to thrice the value, and 8 sd at least. Errors are the residuals'."""
    own, table = CERTIFIED[name], pd.read_csv(NIST / f"{name}.csv")
    boxes = {
        f"b{i + 1}": (min(0, 3 * value, value - 8 * sd), max(0, 3 * value, value + 8 * sd))
        for i, (value, sd) in enumerate(zip(own["values"], own["sds"], strict=True))
    }
    if name == "ENSO":  # the two cycles are told apart
        boxes |= {"b4": (35.0, 130.0), "b7": (3.0, 35.0)}
    x, y = table.to_numpy().T
    return Hard(own["formula"], boxes, own["values"], x, own["residual_sd"], y)


_MADE: dict[str, Callable[[np.random.Generator], Hard]] = {
    "period-30": period,
    "period-20": partial(period, count=20, span=100),
    "period-long": partial(period, count=40, span=1000),
    "two-periods": two_periods,
    "chirp": chirp,
    "two-peaks": partial(peaks, count=2),
    "four-peaks": partial(peaks, count=4),
    "two-decays": two_decays,
    "signs-128": partial(signs, count=7),
    "line-1e-3": partial(polynomial, degree=1, error=1e-3),
    "line-1e-6": partial(polynomial, degree=1, error=1e-6),
    "cubic-1e-2": partial(polynomial, degree=3, error=1e-2),
    "faint-peak": faint_peak,
    "cross": lambda _: plane("a*b+0*x", 3, [0.0], 0.05),
    "ring": lambda _: plane("a^2+b^2+0*x", 2, [2.0], 0.05),
    "banana": lambda _: plane("(x==0)*a+(x==1)*20*(b-a^2)", 6, [0.5, 0.0], 1.0),
    "rosenbrock": rosenbrock,
}
NAMES = [*_MADE, *CERTIFIED]


def hard(name: str, draw: int = 0) -> Hard:
    """The benchmark has draw 0 of each."""
    if name in CERTIFIED:
        return nist(name)
    return _MADE[name](np.random.default_rng([NAMES.index(name), draw]))
