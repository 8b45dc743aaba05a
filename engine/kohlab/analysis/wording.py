"""Numbers and names as people read them."""

import math

__all__ = ["value_of", "variant_name", "with_error"]


def with_error(value: float, sd: float | None) -> tuple[str, str]:
    """The sd to two significant digits, and the value to the same place."""
    if not sd or not math.isfinite(sd):
        return f"{value:.6g}", ""
    place = math.floor(math.log10(float(f"{sd:.1e}"))) - 1
    value, sd = round(value, -place) + 0.0, round(sd, -place)
    size = math.floor(math.log10(max(abs(value), sd)))
    if size < -4 or place > 3:
        mantissa, error = value / 10.0**size, sd / 10.0 ** (place + 1)
        return f"{mantissa:.{size - place}f}e{size}", f"{error:.1f}e{place + 1}"
    return f"{value:.{max(0, -place)}f}", f"{sd:.{max(0, -place)}f}"


def value_of(value: float | None, sd: float | None) -> str:
    return "" if value is None else " ± ".join(filter(None, with_error(value, sd)))


def variant_name(scheme: str, discrepancy: str) -> str:
    return ("I" if scheme == "integrated" else "M") + ("" if discrepancy == "gp" else "−δ")
