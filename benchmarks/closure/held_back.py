"""Simulators that were written after the emulators were settled, and have informed nothing."""

import numpy as np
from benchmarks.closure.problems import Simulator
from scipy.integrate import solve_ivp


def planck(energy, temperature, emissivity):
    return emissivity * energy**3 / np.expm1(energy / temperature)


def survival(energy, flux, mixing, splitting):
    """Neutrinos that have not oscillated away, over a falling spectrum."""
    return flux * np.exp(-energy / 3) * (1 - mixing * np.sin(splitting / energy) ** 2)


def decay_chain(t, atoms, parent_rate, daughter_rate, background):
    """The activity of a parent and its daughter."""
    parent, daughter = np.exp(-parent_rate * t), np.exp(-daughter_rate * t)
    grown = daughter_rate * (parent - daughter) / (daughter_rate - parent_rate)
    return atoms * parent_rate * (parent + grown) + background


def absorption_edge(energy, edge, smearing, step, below, falloff):
    opening = 1 / (1 + np.exp((edge - energy) / smearing))
    return (below + step * opening) * (energy / 5) ** -falloff


def two_bodies(t, start, second_start, coupling, leak, radiation, heating, capacity, room):
    """The temperature of a heated, radiating body that is in contact with a second one."""

    def rates(_, heat):
        flow = coupling * (heat[0] - heat[1])
        first = heating - flow - radiation * (heat[0] ** 4 - room**4)
        return [first, (flow - leak * (heat[1] - room)) / capacity]

    first = [start, second_start]
    return solve_ivp(rates, (0, t[-1]), first, t_eval=t, rtol=1e-9, atol=1e-11).y[0]


SIMULATORS = [
    Simulator(planck, (0.2, 10.0), [(0.7, 1.5), (0.3, 1.0)]),
    Simulator(survival, (0.8, 6.0), [(50, 150), (0.4, 0.95), (2.0, 4.0)]),
    Simulator(decay_chain, (0.0, 12.0), [(500, 1500), (0.1, 0.4), (0.6, 2.0), (1, 10)]),
    Simulator(absorption_edge, (3.0, 8.0), [(4.8, 5.6), (0.15, 0.4), (1, 3), (0.5, 1.5), (2, 3)]),
    Simulator(
        two_bodies,
        (0.1, 8.0),
        [
            *[(2.5, 3.5), (1.0, 1.6), (0.3, 1.0), (0.2, 0.6)],
            *[(0.005, 0.02), (0.1, 0.5), (1, 3), (0.9, 1.1)],
        ],
    ),
]
