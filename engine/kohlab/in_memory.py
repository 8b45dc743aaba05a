"""The model without a run, for other samplers and for users' own TensorFlow Probability code."""

from collections.abc import Callable
from typing import Any, Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from kohlab.analysis.emulators import choose_emulators
from kohlab.arrays import Array
from kohlab.data.load import load_data
from kohlab.errors import InputError
from kohlab.fitting.bayesian import infer_in_memory
from kohlab.methods import BAYESIAN
from kohlab.model.assembly import assemble
from kohlab.model.resolution import resolved
from kohlab.model.size import check_size
from kohlab.model.starts import first_look
from kohlab.outcome import Outcome
from kohlab.parallel import single_threaded_blas
from kohlab.phrases import listed
from kohlab.problem.file import FitOverrides, ProblemSource, as_problem

__all__ = ["Model"]

_PRIOR_TRIES = 1000  # to find one draw that the constraints and the simulator allow


class Model:
    """The posterior of a problem, over u: one standard normal score for each unknown.

    `problem` and `settings` are as for `kohlab.fit`, whose density this is. Making a model trains
    the emulators and finds the modes, since an emulator's error is anchored there.
    """

    def __init__(self, problem: ProblemSource, **settings: Unpack[FitOverrides]) -> None:
        self.problem = as_problem(problem, **settings)
        if self.problem.fit.method not in BAYESIAN:
            raise InputError(
                f"The method {self.problem.fit.method} has no posterior. A Model takes one of "
                f'{listed(BAYESIAN)}: add method="mcmc".'
            )
        dataset = load_data(self.problem)
        check_size(dataset)
        with single_threaded_blas():
            emulators = {name: c.emulator for name, c in choose_emulators(dataset).items()}
            self._posterior = assemble(dataset, emulators, self.problem)
            if not self._posterior.unknowns:
                raise InputError("The model has no unknowns: free a parameter.")
            self._posterior = resolved(self._posterior, self.problem.fit.seed)
            self._look = first_look(self._posterior, self.problem.fit.seed)
        self._target = self._posterior.target()
        self.names = [unknown.name for unknown in self._posterior.unknowns]
        self.dimension = len(self.names)

    def __repr__(self) -> str:
        return f"<Model of {self.problem.title}: {listed(self.names)}>"

    @property
    def modes(self) -> Array:
        """The u of each mode that was found, [modes, dimension], the heaviest first."""
        return self._look.peaks.means.copy()

    def log_density(self, u: ArrayLike) -> Array:
        """[..., dimension] to [...], with the prior, up to a constant. Impossible is −inf."""
        scores = self._scores(u)
        with single_threaded_blas():
            return self._target.values(scores.reshape(-1, self.dimension)).reshape(
                scores.shape[:-1]
            )

    @property
    def target_log_prob_fn(self) -> Callable[[Any], Any]:
        """`log_density` as a TensorFlow function with first derivatives. XLA cannot compile it."""
        from kohlab.inference.backend import differentiable, tf

        def with_gradients(scores: Array) -> tuple[Array, Array]:
            with single_threaded_blas():
                return self._target.gradients(scores)

        def log_prob(u: Any) -> Any:
            u = tf.convert_to_tensor(u, dtype_hint=tf.float64)
            self._check_shape(tuple(u.shape))
            flat = tf.reshape(tf.cast(u, tf.float64), [-1, self.dimension])
            values = tf.reshape(differentiable(with_gradients)(flat), tf.shape(u)[:-1])
            return tf.cast(tf.ensure_shape(values, u.shape[:-1]), u.dtype)

        return log_prob

    def values(self, u: ArrayLike) -> dict[str, Array]:
        """Each unknown by name, in the user's units, shaped like `u` less its last axis."""
        return self._posterior.named(self._scores(u))

    def simulate(
        self, u: ArrayLike | None = None, *, seed: int | None = None
    ) -> dict[str, pd.DataFrame]:
        """For each observable, its observed inputs and one new draw of its measurements.

        `u` is one point, by default a draw from the priors. δ and the emulator's error are drawn
        anew, not conditioned on the real measurements.
        """
        rng, tables = np.random.default_rng(seed), {}
        with single_threaded_blas():
            scores = self._prior_draw(rng) if u is None else self._scores(u)
            if scores.size != self.dimension or not np.isfinite(self.log_density(scores)).all():
                raise InputError("simulate takes one u, at which the density is not zero.")
            for name, own in self._posterior.likelihoods.items():
                settings = self.problem.observables[name]
                drawn = own.simulate(*self._posterior.arguments(name, self.values(scores)), rng)
                output = own.source.scale.restore(drawn)
                output = 10**output if settings.transform == "log10" else output
                tables[name] = own.observed.inputs.assign(**{settings.output: output})
        return tables

    def fit(self) -> Outcome:
        """The `draws` of each unknown, [chains, draws], and whether they `converged`.

        Nothing is saved, and there is no verdict: for that, use `kohlab.fit`.
        """
        with single_threaded_blas():
            return infer_in_memory(self._posterior, self._look, self.problem.fit)

    def _prior_draw(self, rng: np.random.Generator) -> Array:
        for scores in rng.standard_normal((_PRIOR_TRIES, self.dimension)):
            if np.isfinite(self.log_density(scores)):
                return scores
        raise InputError(f"None of {_PRIOR_TRIES:,} draws from the priors is allowed. Give u.")

    def _scores(self, u: ArrayLike) -> Array:
        scores = np.asarray(u, float)
        self._check_shape(scores.shape)
        return scores

    def _check_shape(self, shape: tuple[int | None, ...]) -> None:
        if not shape or shape[-1] not in (self.dimension, None):
            raise InputError(
                f"u has the shape {shape}, and its last axis must hold the {self.dimension} "
                f"unknowns: {listed(self.names)}."
            )
