"""Non-exclusive partitions lend all their idle room, but only in a nightly window."""

import json
import re
from dataclasses import dataclass

from componentize_py_types import Err
from wit_world import exports
from wit_world.imports.common import Mentions
from wit_world.imports.lending import Grant, Plan, Refusal, View

MINUTE = 60_000
DAY = 24 * 60 * MINUTE
GRACE = 5 * MINUTE
DEFAULTS = {"opens": "20:00", "closes": "06:00"}
TIME = re.compile(r"([01][0-9]|2[0-3]):([0-5][0-9])")


@dataclass
class Window:
    """Its edges are milliseconds after midnight. It may span a midnight."""

    opens: int
    closes: int

    def is_open(self, now: int) -> bool:
        return (now - self.opens) % DAY < (self.closes - self.opens) % DAY

    def next_edge(self, now: int) -> int:
        edge = self.closes if self.is_open(now) else self.opens
        return now + (edge - now) % DAY


class Sharing(exports.Sharing):
    def validate(self, config: str) -> Mentions:
        parse_window(config)
        return Mentions(partitions=[], queues=[], resources=[])

    def plan(self, config: str, view: View) -> Plan:
        window = parse_window(config)
        edge = window.next_edge(view.now)
        plan = Plan(grants=[], refusals=[], ask_again=edge, state=b"", options=[])
        for lender in view.partitions:
            if not lender.lendable:
                continue
            others = [other.id for other in view.partitions if other.id != lender.id]
            if lender.exclusive:
                plan.refusals.append(Refusal(lender.id, None, "it is exclusive"))
            elif not window.is_open(view.now):
                plan.refusals.append(Refusal(lender.id, None, "it lends only at night"))
            elif others:
                plan.grants.append(
                    Grant(lender.id, others, queues=[], limit=[], wait=0, grace=GRACE, options=[])
                )
        return plan


def parse_window(config: str) -> Window:
    values = json.loads(config)
    if not isinstance(values, dict):
        raise Err("the config must be a map")
    for key in values:
        if key not in DEFAULTS:
            raise Err(f"unknown key `{key}`")
    window = Window(**{key: time_of_day(key, text) for key, text in (DEFAULTS | values).items()})
    if window.opens == window.closes:
        raise Err("`opens` and `closes` must differ")
    return window


def time_of_day(key: str, text: object) -> int:
    match = TIME.fullmatch(str(text))
    if match is None:
        raise Err(f'`{key}` must be a time such as "20:00"')
    return (int(match[1]) * 60 + int(match[2])) * MINUTE
