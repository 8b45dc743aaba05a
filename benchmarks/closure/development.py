"""The simulators that the emulators were developed on."""

import numpy as np
from benchmarks.closure.problems import Simulator
from scipy.integrate import solve_ivp


def threshold(energy, onset, power):
    """A cross section that opens at a threshold, over a small background."""
    return 0.02 + np.maximum(1 - onset / energy, 0) ** power


def oscillation(t, amplitude, damping, frequency):
    return amplitude * np.exp(-damping * t) * np.sin(frequency * t + 0.4)


def peak(x, height, centre, width, level, slope):
    return height * np.exp(-0.5 * ((x - centre) / width) ** 2) + level + slope * x


def predator_and_prey(t, growth, predation, death, feeding, prey, predators):
    def rates(_, n):
        return [n[0] * (growth - predation * n[1]), n[1] * (feeding * n[0] - death)]

    return solve_ivp(rates, (0, t[-1]), [prey, predators], t_eval=t, rtol=1e-9, atol=1e-11).y[0]


def spectrum(m, norm, index, cutoff, flat, a1, m1, w1, a2, m2, w2):
    """Two Breit-Wigner resonances on a falling continuum."""
    continuum = norm * m**-index * np.exp(-m / cutoff) + flat
    return continuum + a1 / (1 + ((m - m1) / w1) ** 2) + a2 / (1 + ((m - m2) / w2) ** 2)


SIMULATORS = [
    Simulator(threshold, (1.0, 6.0), [(1.2, 2.2), (1.0, 2.5)]),
    Simulator(oscillation, (0.0, 6.0), [(0.5, 2.0), (0.1, 0.6), (1.5, 2.5)]),
    Simulator(peak, (0.0, 10.0), [(2, 6), (4, 6), (0.7, 1.4), (0.5, 1.5), (0, 0.2)]),
    Simulator(
        predator_and_prey,
        (0.2, 6.0),
        [(0.8, 1.2), (0.4, 0.6), (0.6, 0.9), (0.2, 0.3), (4, 6), (1, 2)],
    ),
    Simulator(
        spectrum,
        (1.0, 8.0),
        [
            *[(5, 15), (1, 2), (4, 10), (0.1, 0.4)],
            *[(1, 3), (2.8, 3.2), (0.25, 0.45)],
            *[(0.5, 1.5), (5.3, 5.9), (0.4, 0.7)],
        ],
    ),
]
