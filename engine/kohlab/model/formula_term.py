"""A user's formula of the inputs, the parameters and the simulator's own value."""

import numpy as np
import pandas as pd

from kohlab.arrays import Array
from kohlab.data.sizes import SIMULATOR
from kohlab.formula import Formula
from kohlab.model.emulators.base import mean_at, mean_cost
from kohlab.model.response import Moments, Response
from kohlab.model.site import Site
from kohlab.model.terms import COMPLEX_STEP, Term
from kohlab.priors import normal_map
from kohlab.priors.joint import Unknown

__all__ = ["FormulaTerm", "Relative"]

_TINY = 1e-100  # in place of a value of 0, as the size of a step or of a kind's rms


class FormulaTerm(Term):
    """Its unknowns are the free parameters that it names and the simulator does not take."""

    def __init__(self, text: str, site: Site) -> None:
        given, self._site = site.dataset.parameters, site
        self._formula = Formula(text, [*site.scale.numeric, *given, SIMULATOR])
        used = self._formula.variables
        self._simulated = SIMULATOR in used and SIMULATOR not in [*site.scale.numeric, *given]
        own = {name: given[name] for name in used if name in set(given) - set(site.data.parameters)}
        self._fixed = {name: np.array(p.fixed) for name, p in own.items() if p.fixed is not None}
        self.unknowns = [Unknown(name, normal_map(p)) for name, p in own.items() if p.fixed is None]

    def extra_cost(self, count: int) -> float:
        return self._simulated * mean_cost(self._site.source, count)

    def at(self, inputs: pd.DataFrame) -> Response:
        site, formula = self._site, self._formula
        constants = self._fixed | {name: inputs[name].to_numpy() for name in site.scale.numeric}
        names = [*site.data.parameters, *(unknown.name for unknown in self.unknowns)]
        simulate = mean_at(site.source, inputs) if self._simulated else None
        logged = site.settings.transform == "log10"

        def respond(theta: Array, own: Array | None, gradient: bool) -> Moments:
            both = np.hstack([theta, np.asarray(own)])
            values = constants | dict(zip(names, both.T[..., None], strict=True))
            if simulate:
                simulated = simulate(theta, None, gradient)
                raw = site.source.scale.restore(simulated.mean)
                values[SIMULATOR] = 10**raw if logged else raw

            def slopes(name: str) -> Array:
                step = COMPLEX_STEP * (np.abs(values[name]) + _TINY)
                return np.imag(formula(values | {name: values[name] + 1j * step})) / step

            def pullback(by_mean: Array, _: Array | None) -> tuple[Array, Array]:
                by_both = np.zeros_like(both)
                for column, name in enumerate(names):
                    if name in formula.variables:
                        by_both[:, column] = (by_mean * slopes(name)).sum(1)
                by_theta, by_own = np.hsplit(by_both, [theta.shape[1]])
                if simulate:
                    outer = site.spread * (np.log(10) * values[SIMULATOR] if logged else 1.0)
                    by_theta += simulated.pullback(by_mean * slopes(SIMULATOR) * outer, None)[0]
                return by_theta, by_own

            mean = np.broadcast_to(formula(values), (len(theta), len(inputs)))
            return Moments(mean, None, pullback)

        return respond


class Relative(Term):
    """A size over its root mean square at the measurements of each kind, so that units drop out."""

    def __init__(self, size: Term, site: Site) -> None:
        self._size, self._site, self.unknowns = size, site, size.unknowns

    def extra_cost(self, count: int) -> float:
        return self._size.extra_cost(count)

    def at(self, inputs: pd.DataFrame) -> Response:
        observed, kinds = self._site.data.observations.inputs, self._site.kinds
        count, together = len(inputs), inputs
        if inputs is not observed:
            together = pd.concat([inputs, observed], ignore_index=True)
        respond = self._size.at(together)
        members, measured = np.eye(len(kinds))[kinds.of(inputs)], slice(-len(observed), None)
        averaging = np.eye(len(kinds))[kinds.of(observed)]
        averaging /= averaging.sum(0)

        def relative(theta: Array, own: Array | None, gradient: bool) -> Moments:
            size = respond(theta, own, gradient)
            squares = size.mean[:, measured] ** 2 @ averaging + _TINY**2
            factors = squares**-0.5 @ members.T
            mean = size.mean[:, :count] * factors

            def pullback(by_mean: Array, _: Array | None) -> tuple[Array, Array | None]:
                by_size = np.zeros(size.mean.shape)
                by_size[:, :count] = by_mean * factors
                by_logs = (by_mean * mean) @ members / squares
                by_size[:, measured] -= by_logs @ averaging.T * size.mean[:, measured]
                return size.pullback(by_size, None)

            return Moments(mean, None, pullback)

        return relative
