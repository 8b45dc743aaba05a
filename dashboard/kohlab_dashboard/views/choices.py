"""What each choice is called on the page, and the one line that explains it."""

from collections.abc import Mapping

from kohlab.problem import kinds
from kohlab_dashboard.parts.form import Options


def _options(table: Mapping[str, kinds.Kind]) -> Options:
    return {name: (kind.label, kind.explanation) for name, kind in table.items()}


METHODS: Options = {
    "mcmc": ("MCMC", "Draws from the exact posterior, fastest. The one to publish."),
    "hmc": ("HMC", "Every draw by NUTS. Slower, with a divergence check on each draw."),
    "vi": ("VI", "Fits a simple shape to the posterior, and checks how well it matches."),
    "map": ("MAP", "The most probable values with approximate errors: an instant first look."),
    "chi2": ("χ²", "Weighted least squares, with no priors and no discrepancy."),
    "l2": ("L2", "The parameters that bring the simulator closest to the true curve."),
    "ko": ("KO", "The parameters that leave the smoothest residual, at a fixed length scale."),
}
SCHEMES: Options = {
    "modular": ("Modular", "The emulator learns from the simulations alone. Fast and safe."),
    "integrated": (
        "Integrated",
        "The measurements shape the emulator too. Slower, and can distort it.",
    ),
}
DISCREPANCIES = _options(kinds.DISCREPANCIES)
OWN_DISCREPANCIES: Options = {None: ("As on the Model page", ""), **DISCREPANCIES}
SEPARATE_KINDS: Options = {
    True: ("Each its own δ and scatter", "Where the scales of the named inputs differ tenfold."),
    False: ("One δ and scatter for all", "However much their scales differ."),
}
KERNELS: Options = {
    "matern12": ("Matérn 1/2", "Rough: continuous, with kinks everywhere."),
    "matern32": ("Matérn 3/2", "Fairly rough: has a slope, and can turn sharply."),
    "matern52": ("Matérn 5/2", "Smooth, yet tolerant of local structure. A safe choice."),
    "squared_exponential": ("Squared exponential", "Infinitely smooth, like an analytic formula."),
    "matern": ("Matérn, any ν", "The larger ν is, the smoother the function."),
}
EMULATOR_KERNELS: Options = {
    "auto": ("Automatic", "The one that best predicts simulations left out."),
    **KERNELS,
}
KERNEL_FORMS: Options = {
    "radial": ("Radial", "Depends on one distance over all dimensions."),
    "product": ("Product", "One kernel for each dimension, multiplied."),
}
MEANS: Options = {
    "zero": ("Zero", "No trend of its own."),
    "constant": ("Constant", "A fitted offset."),
    "linear": ("Linear", "A fitted trend, which goes on beyond the data."),
}
EMULATOR_MEANS: Options = {"auto": ("Automatic", "Chosen by cross-validation."), **MEANS}
EMULATOR_TRANSFORMS: Options = {
    "auto": ("Automatic", "The outputs or their logarithm, by cross-validation."),
    "none": ("The outputs", "As they are fitted."),
    "log": ("Their logarithm", "Suits products of powers. The data's scale stays as it is."),
}
EMULATORS: Options = {
    "auto": ("Automatic", "Chosen by the simulations' layout and by cross-validation."),
    "dense": ("Dense", "One exact GP over inputs and parameters, for a few thousand simulations."),
    "sparse": ("Sparse", "An approximate GP, for tens of thousands of scattered simulations."),
    "shared": ("Shared kernel", "For aligned campaigns: one kernel serves every point."),
    "groups": ("Groups of points", "For aligned campaigns: neighbouring points share a kernel."),
    "per_point": ("Per point", "For aligned campaigns: each measured point has its own GP."),
    "components": ("Principal components", "For aligned campaigns with many correlated outputs."),
}
NOISES = _options(kinds.NOISES)
EXTRA_NOISE: Options = {
    True: ("Fit it", "A scatter σ is added to the reported errors."),
    False: ("None", "The reported errors are all the noise."),
}
TRANSFORMS: Options = {
    "none": ("Linear", ""),
    "log10": ("Logarithmic", ""),
}
MATRIX_ROWS: Options = {
    None: ("Tell from its shape", ""),
    "points": ("Measured points", ""),
    "design": ("Design points", ""),
}
PRESETS: Options = {
    "default": ("Default", "Weak priors that suit most problems."),
    "son": ("Son's preset", "From Son's dissertation. Presumes noise near 1% of the spread."),
}
EMULATOR_UNCERTAINTY: Options = {
    True: ("Counted", "The emulator's own error widens the posterior."),
    False: ("Mean only", "Son's modular likelihood. Overconfident with few simulations."),
}
VI_FAMILIES: Options = {
    "auto": ("Automatic", "As rich as the posterior needs, with a mixture for several modes."),
    "full_rank": ("Full rank", "One normal, with correlations."),
    "mean_field": ("Mean field", "Son's family. No correlations, so errors come out too small."),
}
PREDICT_AT: Options = {
    "draws": ("All draws", "Predictions carry the parameters' uncertainty."),
    "mean": ("The mean", "Predictions use one set of parameters."),
}
PRIORS: Options = {
    None: ("Range of simulations", "Flat over what was simulated."),
    **_options(kinds.PRIORS),
}
# By the key of the problem file that takes them.
CHOICES: dict[str, Options] = {
    "method": METHODS,
    "scheme": SCHEMES,
    "discrepancy": DISCREPANCIES,
    "kernel": EMULATOR_KERNELS,
    "discrepancy_kernel": KERNELS,
    "kernel_form": KERNEL_FORMS,
    "discrepancy_form": KERNEL_FORMS,
    "mean": EMULATOR_MEANS,
    "discrepancy_mean": MEANS,
    "emulator": EMULATORS,
    "emulator_transform": EMULATOR_TRANSFORMS,
    "noise": NOISES,
    "extra_noise": EXTRA_NOISE,
    "transform": TRANSFORMS,
    "matrix_rows": MATRIX_ROWS,
    "hyperpriors": PRESETS,
    "emulator_uncertainty": EMULATOR_UNCERTAINTY,
    "family": VI_FAMILIES,
    "predict_at": PREDICT_AT,
    "prior": PRIORS,
}
ASYMMETRIC_ERRORS: Options = {
    "split": ("As they are", "Each side has its own sd."),
    "mean": ("As their mean", "One symmetric error."),
}
POOLED: Options = {
    False: ("Independent", ""),
    True: ("Pooled", "They scatter about a common value, by a spread that is fitted."),
}
SIDEWAYS: Options = {False: ("A row for each point", ""), True: ("A column for each point", "")}
