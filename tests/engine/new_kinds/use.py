"""Run with the new kinds in place: they are checked, fitted, saved and shown."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import panel as pn
from scipy import stats

import kohlab
from dashboard.unserved import Idle, control, drop, unfold_everything
from engine.test_log_density import check_gradient
from kohlab_dashboard.state.session import Session
from problems import posterior_of
from twin import kernel, normal

home, x = Path(sys.argv[1]), np.linspace(0.1, 1, 8)
seen = pd.DataFrame({"x": x, "y": 2 * x + x**3, "e": 0.05})


def problem(discrepancy, **settings):
    observable = {"observations": seen, "inputs": ["x"], "output": "y", "error": "e"}
    return {
        "parameters": {"a": {"prior": "cauchy", "centre": 1, "width": 3}},
        "observables": {"y": observable | {"formula": "a * x", "extra_noise": False} | settings},
        "fit": {"discrepancy": discrepancy},
    }


model, u, spread = kohlab.Model(problem("growing", power=3)), np.full(3, 0.2), seen.y.std(ddof=0)
a, length, sd = model.values(u).values()
assert np.isclose(a, stats.cauchy(1, 3).ppf(stats.norm.cdf(0.2)))
total = kernel(x[:, None], x[:, None], length, sd) * np.outer(x, x) ** 3 + 0.05**2 * np.eye(8)
expected = normal((seen.y - a * x) / spread, total / spread**2) + stats.norm.logpdf(u).sum()
assert np.isclose(model.log_density(u), expected)
for discrepancy in ("growing", "none"):
    check_gradient(posterior_of(problem(discrepancy, noise="laplace", noise_width=0.7)))

run = kohlab.fit(problem("growing", power=3, noise="laplace"), home / "run", method="map")
assert abs(run.summary()["parameters"]["a"]["q50"] - 2) < 0.2
assert np.isclose(run.predict(pd.DataFrame({"x": [0.0]}), part="discrepancy")["sd"].item(), 0)
assert "power = 3" in (home / "run" / "problem.toml").read_text(encoding="utf-8")

session = Session(Idle(home), {})
drop(session, ("line.csv", seen.to_csv(index=False)))
session.draft.put(("observables", "y", "formula"), "a * x")
session.draft.use_parameters("y", ["a"])
session.changed(reshape=True)
shell, _ = unfold_everything(session)
control(shell, "parameters", "a", "prior").value = "Cauchy"
control(shell, "observables", "y", "noise").value = "Laplace"
control(shell, "fit", "discrepancy").value = "Growing"
for key in ("observables", "y", "power"), ("observables", "y", "noise_width"):
    control(shell, *key).value = "1.5"
assert isinstance(control(shell, "parameters", "a", "width"), pn.widgets.TextInput)
chosen = session.dataset.problem
assert (chosen.fit.discrepancy, chosen.parameters["a"].prior) == ("growing", "cauchy")
own = chosen.observables["y"]
assert (own.power, own.noise, own.noise_width) == (1.5, "laplace", 1.5)
