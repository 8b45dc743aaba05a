"""Numbers rounded to their errors."""

import math
from collections.abc import Sequence

__all__ = ["ends_of", "value_of", "with_error"]

_DECADE = 10.0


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


def ends_of(ends: Sequence[float], sd: float | None) -> list[str]:
    """Rising quantiles, to the sd's place. Where they span decades, each keeps its own digits."""
    if not all(map(math.isfinite, ends)):
        return [f"{end:.3g}" for end in ends]
    scale = min(sd or math.inf, ends[-1] - ends[0])  # a long tail can make the sd the larger
    spanning = 0 < _DECADE * ends[0] < ends[-1]
    return [with_error(end, min(scale, end) if spanning else scale)[0] for end in ends]
