import math
import pickle
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kohlab.errors import InputError
from kohlab.formula import FUNCTIONS, Constraint, Formula


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2 * x^2 + 1", 19),
        ("-x^2", -9),
        ("2^x^2", 512),
        ("x^-1 * 6", 2),
        ("1.5D-1 × 10 − x", -1.5),
        ("where(1 < x <= 3 and x != 2, pi, 0)", math.pi),
        ("max(1, x, 2) % 2", 1),
        ("lambda * g₀′ + `A+C` + gamma", 13),
        ("x +\n 1", 4),
    ],
)
def test_values(text, expected):
    values = {"x": 3, "lambda": 2, "g₀′": 4, "A+C": 4, "gamma": 1}
    assert Formula(text, values)(values) == pytest.approx(expected)


def test_it_broadcasts_over_unused_names_too_and_survives_pickling():
    formula = pickle.loads(pickle.dumps(Formula("a", ["x", "a"])))
    assert formula.variables == ["a"]
    assert formula({"x": np.zeros(3), "a": np.ones((2, 1))}).shape == (2, 3)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "text", ["sqrt(x)", "log(x)", "x^0.5", "1/(x - x)", "9**9**9", "acos(x)", "max(sqrt(x), 1)"]
)
@pytest.mark.parametrize("x", [-2, -2 + 1e-20j])
def test_nan_outside_the_domain(text, x):
    assert np.isnan(Formula(text, ["x"])({"x": np.array([x])}).real).all()


ARGUMENTS = {1: "x", 2: "x, 0.7 - x^2", 3: "x > 0.3, x^2, -x", None: "x, 0.4, x^2"}


@pytest.mark.parametrize(
    "text",
    [f"{name}({ARGUMENTS[count]})" for name, (_, count) in FUNCTIONS.items()]
    + ["x^101", "2^x", "0^(x^2)", "(x - x)^0.5"],
)
def test_the_complex_step_gives_the_derivative(text):
    formula, x = Formula(text, ["x"]), np.array([-1.3, -0.6, 0.21, 0.55, 1.7])
    stepped = formula({"x": x + 1e-30j})
    slope = (formula({"x": x + 1e-6}) - formula({"x": x - 1e-6})) / 2e-6
    np.testing.assert_allclose(stepped.real, formula({"x": x}), rtol=1e-12)
    defined = np.isfinite(slope)
    np.testing.assert_allclose(stepped.imag[defined] / 1e-30, slope[defined], 1e-6, 1e-8)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("__import__(x)", "unknown function"),
        ("x.real", "cannot hold"),
        ("x[0]", "cannot hold"),
        ("'a'", "cannot hold"),
        ("y = x", "right-hand side"),
        ("2 x", "2 \\* x"),
        ("x if x else x", "cannot be read"),
        ("max(*x, x)", "cannot be read"),
        ("sqr(x)", 'Did you mean "sqrt"'),
        ("X", 'Did you mean "x"'),
        ("sin(x, x)", "not 2"),
        ("", "cannot be read"),
        pytest.param("(" * 500 + "x" + ")" * 500, "deep", id="brackets"),
        pytest.param("-" * 9000 + "x", "deep", id="signs"),
        pytest.param("x" + "+x" * 4000, "deep", id="terms"),
        pytest.param("x" + "^x" * 4000, "deep", id="powers"),
        pytest.param("x" * 10**6, "longer", id="length"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(InputError, match=message):
        Formula(text, ["x"])


def test_constraints():
    values = {"a": np.array([0.2, 0.8, -1.0]), "b": 0.5}
    assert Constraint("0 < a + b < 1", values)(values).tolist() == [True, False, False]
    assert Constraint("sqrt(a) < 9", values)(values).tolist() == [True, True, False]
    for text in ("a + b", "a == b"):
        with pytest.raises(InputError, match="inequality"):
            Constraint(text, values)


expressions = st.recursive(
    st.sampled_from(["x", "a", "2.0", "0.5"]),
    lambda inner: (
        st.builds("{} {} {}".format, inner, st.sampled_from(["+", "-", "*", "/", "**"]), inner)
        | st.builds("{}({})".format, st.sampled_from(["", "-", "sin", "exp", "sqrt"]), inner)
    ),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(expressions)
def test_it_agrees_with_python(text):
    values = {"x": np.float64(1.3), "a": np.float64(0.7)}
    try:
        with np.errstate(all="raise"):
            expected = eval(text, vars(math) | values)
    except ArithmeticError, ValueError, TypeError:
        return
    if not isinstance(expected, complex):
        assert Formula(text.replace("**", "^"), values)(values) == pytest.approx(expected)


def test_random_text_is_a_formula_or_an_input_error():
    generator, accepted = random.Random(0), 0
    pieces = [*"xx12()()+-*/^,<>=%.`e \0é²", "**", "sin(", "max(", "where(", " and ", " or ", "=="]
    for _ in range(20_000):
        try:
            formula = Formula("".join(generator.choices(pieces, k=generator.randint(1, 9))), ["x"])
        except InputError:
            continue
        assert formula({"x": np.array([-1.0, 2.0]) + 1e-20j}).shape == (2,)
        accepted += 1
    assert accepted > 200
