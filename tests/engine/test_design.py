"""The model's parts compose, and a new kind of any of them is one file and one line."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import kohlab
from kohlab.model import linalg
from kohlab.model.kernels import Stationary
from kohlab.model.profiles import profile
from kohlab.model.scaling import InputScale
from kohlab.model.stationary import StationaryKernel
from kohlab.model.terms import Curve
from kohlab.priors import families
from kohlab.priors.joint import Block, JointPrior, Unknown
from problems import scattered
from twin import kernel

NEW = Path(__file__).with_name("new_kinds")
LINES = {
    "DISCREPANCIES": '"growing": Kind("growing:growing", "Growing", "", (Number("power"),)),',
    "NOISES": '"laplace": Kind("laplace:Laplace", "Laplace", "", (Number("noise_width"),)),',
    "PRIORS": '"cauchy": Kind("cauchy:cauchy", "Cauchy", "", (Number("centre"), '
    'Number("width", above=0)), support=_ANY),',
}


def test_a_new_kind_is_one_file_and_one_line(tmp_path):
    package = shutil.copytree(Path(kohlab.__file__).parent, tmp_path / "kohlab")
    for name in ("growing", "laplace", "cauchy"):
        shutil.copy(NEW / f"{name}.py", package)
    text = (schema := package / "problem" / "kinds.py").read_text(encoding="utf-8")
    for table, line in LINES.items():
        text = text.replace(f"\n{table} = {{\n", f"\n{table} = {{\n{line}\n")
    schema.write_text(text, encoding="utf-8")
    paths = os.pathsep.join([str(tmp_path), str(NEW.parents[1]), *sys.path])
    command = [sys.executable, "-P", NEW / "use.py", tmp_path]
    ended = subprocess.run(command, env=os.environ | {"PYTHONPATH": paths}, capture_output=True)
    assert not ended.returncode, ended.stderr.decode()


def test_kernels_add_multiply_and_scale():
    inputs = scattered(7)["observables"]["y"]["observations"][["x", "w"]]
    scale, rng = InputScale(inputs), np.random.default_rng(0)

    def unknowns(*names):
        return [Unknown(name, families.log_normal(0, 1)) for name in names]

    rough = Stationary(StationaryKernel(profile("matern32")), scale, unknowns("a", "b", "sd"))
    smooth = Stationary(StationaryKernel(profile("matern52")), scale, unknowns("a", "c", "sd2"))
    size = Curve(lambda at, theta, own: at["x"].to_numpy() ** own + theta, unknowns("power"))
    whole = (rough * smooth).scaled(size) + smooth
    assert [unknown.name for unknown in whole.unknowns] == ["a", "b", "sd", "c", "sd2", "power"]

    def expected(theta, a, b, sd, c, sd2, power):
        points, sizes = scale(inputs), inputs["x"].to_numpy() ** power + theta
        second = kernel(points, points, [a, c], sd2)
        return (
            kernel(points, points, [a, b], sd, "matern32") * np.outer(sizes, sizes) + 1
        ) * second

    at, adjoint = rng.uniform(0.5, 1.5, (1, 7)), linalg.symmetric(rng.normal(size=(1, 7, 7)))
    moments = whole.at(inputs)(at[:, :1], at[:, 1:], True)
    np.testing.assert_allclose(linalg.symmetric(moments.covariance[0]), expected(*at[0]), 1e-7)
    _, variances, border = whole.bordered_at(inputs, 3)(at[:, :1], at[:, 1:])
    np.testing.assert_allclose(border[0], expected(*at[0])[:, :3], 1e-7)
    np.testing.assert_allclose(variances[0], np.diag(expected(*at[0])), 1e-7)
    rises = [expected(*at[0] + step) - expected(*at[0] - step) for step in 1e-5 * np.eye(7)]
    found = np.hstack(moments.pullback(moments.mean, np.tril(adjoint)))[0]
    np.testing.assert_allclose(found, np.tensordot(rises, adjoint[0]) / 2e-5, 1e-5)


def test_the_joint_prior_holds_a_block():
    root, rng = np.array([[2.0, 0.0], [1.5, 0.5]]), np.random.default_rng(0)

    class LogNormal(Block):
        def __call__(self, scores):
            values = np.exp(scores @ root.T)
            return values, values[..., None] * root

        def inverse(self, values):
            return np.linalg.solve(root, np.log(values).T).T

    block = LogNormal()
    prior = JointPrior(
        [Unknown("a", block), Unknown("b", families.gamma(2, 1)), Unknown("c", block)]
    )
    values = prior.values(rng.standard_normal((40_000, 3)))
    np.testing.assert_allclose(np.cov(np.log(values[:, ::2].T)), root @ root.T, rtol=0.03)
    assert values[:, 1].mean() == pytest.approx(2, rel=0.02)
    u, adjoint = rng.normal(size=(2, 1, 3))
    rises = prior.values(u + 1e-6 * np.eye(3)) - prior.values(u - 1e-6 * np.eye(3))
    np.testing.assert_allclose(prior(u)[1](adjoint)[0], rises @ adjoint[0] / 2e-6, 1e-5)
