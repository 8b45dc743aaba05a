"""The discrepancy δ. Each kind is a function from an observable's `Site` to terms."""

from kohlab.model.conditioned import Orthogonal, Shrunk
from kohlab.model.formula_term import FormulaTerm, Relative
from kohlab.model.kernels import Kernel, SameNames, Stationary
from kohlab.model.profiles import profile
from kohlab.model.region import Region
from kohlab.model.scaling import named_columns, named_groups
from kohlab.model.site import Site
from kohlab.model.stationary import StationaryKernel
from kohlab.model.terms import Curve, Linear, Term
from kohlab.priors import NormalMap, families

__all__ = ["kernel_of", "none", "orthogonal", "scaled", "stationary"]

# A shape or a penalty makes δ small over most of the inputs, so the data's spread says little of
# the sd that it needs. Under the usual prior, a ball with drag has g = 8.9 ± 1.0, not 9.7 ± 0.4.
_WIDE = families.log_normal(0, 1.5)
_NODES = 48, 64  # of the integrals over the inputs: along one of them, and over several


def stationary(site: Site) -> list[Term]:
    return [kernel_of(site)]


def orthogonal(site: Site) -> list[Term]:
    """Plumlee (2017): δ holds nothing that a change of θ could give."""
    return [Orthogonal(kernel_of(site), site, _region(site))]


def scaled(site: Site) -> list[Term]:
    """Gu and Wang (2018): δ's L2 norm is penalised, by their λ = n / 2."""
    penalty = len(site.data.observations.output) / 2
    return [_sized(Shrunk(_correlation(site), _region(site), penalty), site, _WIDE)]


def none(site: Site) -> list[Term]:
    return []


def kernel_of(site: Site) -> Kernel:
    """The one that the observable's settings describe, independent across named inputs."""
    if site.settings.discrepancy_size is not None:
        return _sized(_correlation(site), site, _WIDE)
    if len(site.kinds) > 1:
        return _sized(_correlation(site), site, None)
    return _correlation(site, with_sd=True)


def _correlation(site: Site, *, with_sd: bool = False) -> Kernel:
    given = site.settings
    shape = StationaryKernel(
        profile(given.discrepancy_kernel, given.discrepancy_nu),
        given.discrepancy_form == "product",
        given.discrepancy_mean,
    )
    smooth = Stationary(shape, site.scale, site.lengths + site.sds("discrepancy_sd") * with_sd)
    return smooth * SameNames() if named_columns(site.data.observations.inputs) else smooth


def _sized(correlation: Kernel, site: Site, preset: NormalMap | None) -> Kernel:
    """δ's sd is a factor times the size or, without that factor's prior, has a fitted rms."""
    text, factor = site.settings.discrepancy_size, site.settings.priors.discrepancy_factor
    if text is not None:
        size = FormulaTerm(text, site)
        correlation = correlation.scaled(size if factor else Relative(size, site))
    if factor:
        unknown = site.unknown("discrepancy_factor", factor, _WIDE, site.spread)
        return correlation.scaled(Curve(lambda inputs, theta, own: own, [unknown]))
    return correlation.scaled(Linear(site.spreading, site.sds("discrepancy_sd", preset)))


def _region(site: Site) -> Region:
    inputs = site.data.observations.inputs
    names = named_groups(inputs).max() + 1
    return Region(inputs, int(_NODES[len(site.scale.numeric) > 1] * names**0.5))
