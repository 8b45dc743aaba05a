"""A problem as TOML, laid out as a person would write it: one line for each setting."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w

from kohlab.problem.kinds import DISCREPANCIES, NOISES, numbers_of
from kohlab.problem.schema import Problem

__all__ = ["to_toml"]

_NUMBERS = numbers_of(DISCREPANCIES, NOISES)


def to_toml(problem: Problem) -> str:
    content = problem.model_dump(exclude_defaults=True)
    sections = {"parameters": content.pop("parameters")}
    sections |= {key: content.pop(key) for key in ("joint_prior", "derived") if key in content}
    for name, observable in content.pop("observables").items():
        # A kind's numbers come first in the schema, but read best last.
        last = {key: observable.pop(key) for key in _NUMBERS if key in observable}
        sections[f"observables.{_key(name)}"] = observable | last
    always = problem.fit.model_dump(include={"scheme", "discrepancy", "method", "seed"})
    sections["fit"] = always | content.pop("fit", {})
    if (sweep := content.pop("sweep", None)) is not None:
        sections["sweep"] = sweep
        for name, choices in sweep.pop("vary", {}).items():
            sections[f"sweep.vary.{_key(name)}"] = choices
    blocks = [_pairs({"title": problem.title} | content)]
    blocks += [[f"[{name}]", *_pairs(section)] for name, section in sections.items()]
    return "\n\n".join("\n".join(block) for block in blocks) + "\n"


def _pairs(section: Mapping[str, object]) -> list[str]:
    return [f"{_key(key)} = {_value(value)}" for key, value in section.items()]


def _key(key: str) -> str:
    return tomli_w.dumps({key: 0}).removesuffix(" = 0\n")


def _value(value: Any) -> str:
    """A value on one line, which tomli_w does only for scalars."""
    if isinstance(value, dict):
        return f"{{ {', '.join(_pairs(value))} }}" if value else "{}"
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    plain = value.as_posix() if isinstance(value, Path) else value
    return tomli_w.dumps({"v": plain}).removeprefix("v = ").removesuffix("\n")
