"""The model again in plain NumPy, as one joint Gaussian, sharing no code with the engine."""

import numpy as np
from scipy import special, stats

ORDERS = {"matern12": 0.5, "matern32": 1.5, "matern52": 2.5}


def correlation(r, name, nu):
    if name == "squared_exponential":
        return np.exp(-(r**2) / 2)
    nu = nu or ORDERS[name]
    z = np.sqrt(2 * nu) * np.where(r > 0, r, 1.0)
    return np.where(r > 0, 2 ** (1 - nu) / special.gamma(nu) * z**nu * special.kv(nu, z), 1.0)


def kernel(a, b, lengths, sd, name="matern52", nu=None, form="radial"):
    gaps = np.abs(a[:, None] - b[None]) / lengths
    if form == "product":
        return sd**2 * correlation(gaps, name, nu).prod(-1)
    return sd**2 * correlation(np.sqrt((gaps**2).sum(-1)), name, nu)


def warped(points, known, warps):
    """Each axis through ln(1 + (eᵃ − 1) t) / a, in its own units. Inside the range only."""
    low, width, a = known.min(0), np.ptp(known, axis=0), np.where(warps == 0, 1e-12, warps)
    return low + width * np.log1p(np.expm1(a) * (points - low) / width) / a


def trend(points, known, mean):
    """The covariance that a constant or linear mean with N(0, 2²) coefficients adds."""
    scaled = (points - (known.min(0) + known.max(0)) / 2) / np.ptp(known, axis=0)
    return {"zero": 0.0, "constant": 4.0, "linear": 4 * (1 + scaled @ scaled.T)}[mean]


class Twin:
    """One observable with simulations. All values are in the user's units."""

    def __init__(self, dataset, name, values, new=None):
        settings, data = dataset.problem.observables[name], dataset.observables[name]
        runs, observed = data.simulations, data.observations
        self.centre, self.spread = runs.output.mean(), runs.output.std()
        self.y, self.z = observed.output - self.centre, runs.output - self.centre
        x = observed.inputs.to_numpy(float)
        known = np.vstack([x, runs.inputs.to_numpy(float)])
        x = x if new is None else np.vstack([x, new])
        theta = [values.get(p, dataset.parameters[p].fixed) for p in data.parameters]
        design = np.hstack([runs.inputs.to_numpy(float), runs.parameters])
        points = np.vstack([np.hstack([x, np.tile(theta, (len(x), 1))]), design])

        def own(key):
            return values[f"{name}.{key}"]

        form = values[f"{name}.form"]
        points = warped(points, design, values[f"{name}.warps"])
        lengths = [own(f"emulator_length.{axis}") for axis in settings.inputs + data.parameters]
        shape = form.kernel, settings.nu, settings.kernel_form
        self.f = kernel(points, points, lengths, own("emulator_sd"), *shape)
        self.f += self.spread**2 * trend(points, design, form.mean)
        self.f += (own("nugget_sd") ** 2 + 1e-8 * own("emulator_sd") ** 2) * np.eye(len(points))
        if scale := values.get(f"{name}.emulator_error_scale"):
            # What the simulations leave unknown is widened, and nothing else.
            fitted = len(lengths) + 2 + np.count_nonzero(values[f"{name}.warps"])
            here, there = slice(len(x)), slice(len(x), None)
            between = self.f[here, there]
            known_z = self.f[there, there] + np.diag(runs.error**2)
            left = self.f[here, here] - between @ np.linalg.solve(known_z, between.T)
            self.f[here, here] += ((scale * (1 + fitted / len(design))) ** 2 - 1) * left
        self.delta = np.zeros_like(self.f)
        if dataset.problem.fit.discrepancy == "gp":
            lengths = [own(f"discrepancy_length.{axis}") for axis in settings.inputs]
            shape = settings.discrepancy_kernel, settings.discrepancy_nu, settings.discrepancy_form
            block = kernel(x, x, lengths, own("discrepancy_sd"), *shape)
            block += self.spread**2 * trend(x, known, settings.discrepancy_mean)
            self.delta[: len(x), : len(x)] = block
        n = len(self.y)
        reported = observed.covariance
        self.noise = np.diag(observed.error**2) if reported is None else reported.copy()
        self.noise += values.get(f"{name}.noise_sd", 0.0) ** 2 * np.eye(n)
        self.rows = np.r_[0:n, len(x) : len(points)]
        self.new = np.arange(n, len(x))
        self.data = np.r_[self.y, self.z]
        self.joint = (self.f + self.delta)[np.ix_(self.rows, self.rows)]
        self.joint[:n, :n] += self.noise
        self.joint[n:, n:] += np.diag(runs.error**2)

    def log_joint(self):
        """Of the standardised (y, z)."""
        return normal(self.data / self.spread, self.joint / self.spread**2)

    def log_simulations(self):
        n = len(self.y)
        return normal(self.z / self.spread, self.joint[n:, n:] / self.spread**2)

    def log_mean_only(self):
        n = len(self.y)
        mean = self.joint[:n, n:] @ np.linalg.solve(self.joint[n:, n:], self.z)
        return normal(
            (self.y - mean) / self.spread, (self.delta[:n, :n] + self.noise) / self.spread**2
        )

    def given(self, prior, wanted, without=None):
        """Mean and variance of a process with covariance `prior` at `wanted`, given the data."""
        kept = np.arange(len(self.rows)) != without
        cross = prior[np.ix_(wanted, self.rows[kept])]
        weights = np.linalg.solve(self.joint[np.ix_(kept, kept)], cross.T).T
        return weights @ self.data[kept], np.diag(prior)[wanted] - (weights * cross).sum(1)


def normal(residuals, covariance):
    factor = stats.Covariance.from_cholesky(np.linalg.cholesky(covariance))
    return stats.multivariate_normal(np.zeros(len(residuals)), factor).logpdf(residuals)
