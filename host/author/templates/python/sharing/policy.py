"""Each non-exclusive partition lends what its own work leaves, less a reserve."""

import json
from dataclasses import dataclass

from componentize_py_types import Err
from wit_world import exports
from wit_world.imports.common import Mentions
from wit_world.imports.lending import Cap, Grant, Partition, Plan, Refusal, View


@dataclass
class Config:
    keep_percent: int = 25
    grace_seconds: int = 30


class Sharing(exports.Sharing):
    """Heddle finds the policy by this name."""

    def validate(self, config: str) -> Mentions:
        parse_config(config)
        return Mentions(partitions=[], queues=[], resources=[])

    def plan(self, config: str, view: View) -> Plan:
        settings = parse_config(config)
        plan = Plan(grants=[], refusals=[], ask_again=None, state=b"", options=[])
        for lender in view.partitions:
            if not lender.lendable:
                continue
            borrowers = [other.id for other in view.partitions if other.id != lender.id]
            limit = spare(lender, settings.keep_percent)
            if lender.exclusive:
                plan.refusals.append(Refusal(lender.id, None, "it is exclusive"))
            elif not borrowers:
                plan.refusals.append(Refusal(lender.id, None, "there is no other partition"))
            elif not any(limit):
                plan.refusals.append(Refusal(lender.id, None, "it has nothing to spare"))
            else:
                grant = Grant(
                    lender=lender.id,
                    borrowers=borrowers,
                    queues=[],
                    limit=[Cap(kind, amount) for kind, amount in enumerate(limit)],
                    wait=0,
                    grace=settings.grace_seconds * 1000,
                    options=[],
                )
                plan.grants.append(grant)
        return plan


def spare(lender: Partition, keep_percent: int) -> list[int]:
    return [
        max(0, capacity - used - capacity * keep_percent // 100)
        for capacity, used in zip(lender.capacity, lender.used, strict=True)
    ]


def parse_config(text: str) -> Config:
    """Heddle shows an `Err` at the key that it quotes in backticks."""
    values = json.loads(text)
    if not isinstance(values, dict):
        raise Err("the config must be a map")
    config = Config()
    for key, value in values.items():
        if key == "keep-percent":
            config.keep_percent = whole_number(key, value, 100)
        elif key == "grace-seconds":
            config.grace_seconds = whole_number(key, value, 86_400)
        else:
            raise Err(f"unknown key `{key}`")
    return config


def whole_number(key: str, value: object, most: int) -> int:
    if type(value) is not int or not 0 <= value <= most:
        raise Err(f"`{key}` must be a whole number from 0 to {most}")
    return value
