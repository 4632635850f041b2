"""What the exports of both kinds share. `heddle policy build` rewrites this file."""

import json
from collections.abc import Callable
from typing import cast

import heddle_description
from componentize_py_types import Err
from heddle import Clock, Config, Needs, PolicyError
from heddle.common import Weekday
from heddle_tracing import traced
from wit_world.imports import common

DEFAULTS: Config = json.loads(heddle_description.DEFAULTS)


def description() -> common.Description:
    return common.Description(
        heddle_description.NAME, heddle_description.VERSION, heddle_description.SCHEMA
    )


def call[T](expected: type[T], function: Callable[..., T], config: str, *arguments: object) -> T:
    """Calls one of the author's functions."""
    try:
        with traced():
            answer = function(DEFAULTS | json.loads(config), *arguments)
    except PolicyError as error:
        raise Err(str(error)) from None
    return checked(f"what `{function.__name__}` returns", answer, expected)


def checked[T](what: str, value: T, expected: type[T]) -> T:
    """The runtime would meet a wrong type only after the call, and name no field."""
    if not isinstance(value, expected):
        name = getattr(expected, "__name__", expected)
        raise TypeError(f"{what} must be of the type {name}, but is {value!r:.80}")
    return value


def text(record: object, field: str) -> str:
    return checked(f"`{type(record).__name__}.{field}`", getattr(record, field), str)


def optional_text(record: object, field: str) -> str | None:
    return None if getattr(record, field) is None else text(record, field)


def whole(record: object, field: str) -> int:
    return checked(f"`{type(record).__name__}.{field}`", getattr(record, field), int)


def texts(record: object, field: str) -> list[str]:
    what, values = f"`{type(record).__name__}.{field}`", getattr(record, field)
    # A string is a sequence of strings too, so a type checker lets this pass.
    if isinstance(values, str):
        raise TypeError(f"{what} must be a list, such as [{values!r}]")
    return [checked(f"each of {what}", value, str) for value in values]


def mentions(needs: Needs) -> common.Mentions:
    return common.Mentions(
        texts(needs, "partitions"), texts(needs, "queues"), texts(needs, "resources")
    )


def entries(listed: list[common.Entry]) -> dict[str, str]:
    return {entry.key: entry.value for entry in listed}


def clocks(listed: list[common.Clock]) -> dict[str, Clock]:
    return {
        it.zone: Clock(
            it.date, cast(Weekday, it.weekday.name.lower()), it.hour, it.minute, it.second
        )
        for it in listed
    }
