"""What both kinds of policy use. `heddle policy build` rewrites this file."""

import re
from dataclasses import dataclass
from typing import Any, Literal

Config = dict[str, Any]
"""The operator's config, which fits `config.schema.json` and has that file's defaults."""

Weekday = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]

# A unit is known by its first letters, so `ms` and `mo` must come before `m`.
_UNITS = {
    "n": 1e-9,
    "u": 1e-6,
    "µ": 1e-6,
    "ms": 1e-3,
    "mil": 1e-3,
    "mo": 2_630_016,
    "s": 1,
    "m": 60,
    "h": 3600,
    "d": 86_400,
    "w": 604_800,
    "y": 31_557_600,
}
_TERM = re.compile(r"([\d.]+)\s*([^\d\s.]+)")


class PolicyError(Exception):
    """From `needs` it refuses the config, and from any other function it is a fault."""


@dataclass
class Clock:
    """What the clocks show in one time zone."""

    date: str = "1970-01-01"
    weekday: Weekday = "thu"
    hour: int = 0
    minute: int = 0
    second: float = 0


def seconds(text: str) -> float:
    """The length of a duration such as `1h30m`, which the schema's `format` has checked."""
    total = 0.0
    for number, unit in _TERM.findall(text):
        total += float(number) * next(_UNITS[name] for name in _UNITS if unit.startswith(name))
    return total


def duration(seconds: float) -> str:
    """So many seconds as a duration for an answer, to the nearest millisecond."""
    return f"{seconds:.3f}s"
