"""A few hundred effective draws with nobody watching, for studies that make many fits."""

from kohlab.inference.importance import Importance
from kohlab.inference.mixture import Mixture
from kohlab.inference.state import Goal, State
from kohlab.inference.target import Target

__all__ = ["quick_fit"]

_MOST_STEPS = 80  # of importance sampling, before the chains take over
_MOST_CHAIN_STEPS = 150


def quick_fit(target: Target, peaks: Mixture, outposts: Mixture | None, goal: Goal) -> State:
    state = _advanced(Importance(mixture=peaks, outposts=outposts), target, goal, _MOST_STEPS)
    if state.report(goal).converged:
        return state
    from kohlab.inference.mcmc import Mcmc  # only this needs TensorFlow

    return _advanced(Mcmc(mixture=peaks), target, goal, _MOST_CHAIN_STEPS)


def _advanced(state: State, target: Target, goal: Goal, most: int) -> State:
    while not state.done and state.steps < most:
        state.advance(target, goal)
    return state
