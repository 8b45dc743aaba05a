"""A discrepancy that is as large as x to a power."""

from kohlab.model.discrepancy import kernel_of
from kohlab.model.terms import Curve


def growing(site, power):
    size = Curve(lambda inputs, theta, own: inputs["x"].to_numpy() ** power)
    return [kernel_of(site).scaled(size)]
