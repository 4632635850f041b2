"""Trusts nodes that prove Secure Boot and listed firmware, and keeps some queues on them."""

import json
from dataclasses import dataclass, field

from componentize_py_types import Err
from wit_world import exports
from wit_world.imports.appraisal import (
    Admission,
    Admission_Allow,
    Admission_Deny,
    Claims,
    NodeTrust,
    Verdict,
    Workload,
)
from wit_world.imports.common import Mentions

LIFETIME_MILLIS = 10 * 60 * 1000


@dataclass
class Config:
    firmware: list[str] = field(default_factory=list)
    queues: list[str] = field(default_factory=list)


class Trust(exports.Trust):
    """Heddle finds the policy by this name."""

    def validate(self, config: str) -> Mentions:
        settings = parse_config(config)
        if not all(is_sha256(digest) for digest in settings.firmware):
            raise Err("each of `firmware` must be 64 lower-case hex digits")
        return Mentions(partitions=[], queues=settings.queues, resources=[])

    def appraise(self, config: str, claims: Claims) -> Verdict:
        firmware = parse_config(config).firmware
        if not claims.secure_boot:
            return verdict(0, "Secure Boot is not known to be on")
        if not any(
            pcr.bank == "sha256" and pcr.index == 0 and pcr.value.hex() in firmware
            for pcr in claims.pcrs
        ):
            return verdict(0, "PCR 0 shows no listed firmware")
        return verdict(1, "Secure Boot is on and the firmware is listed")

    def admit(self, config: str, workload: Workload, node: NodeTrust) -> Admission:
        for subtree in parse_config(config).queues:
            if node.level == 0 and f"{workload.queue}.".startswith(f"{subtree}."):
                return Admission_Deny(f"{subtree} needs a trusted node")
        return Admission_Allow()


def verdict(level: int, reason: str) -> Verdict:
    lifetime = LIFETIME_MILLIS if level > 0 else 0
    return Verdict(level=level, attributes=[], lifetime=lifetime, reason=reason, options=[])


def is_sha256(text: str) -> bool:
    return len(text) == 64 and all(digit in "0123456789abcdef" for digit in text)


def parse_config(text: str) -> Config:
    """Heddle shows an `Err` at the key that it quotes in backticks."""
    values = json.loads(text)
    if not isinstance(values, dict):
        raise Err("the config must be a map")
    config = Config()
    for key, value in values.items():
        if key == "firmware":
            config.firmware = strings(key, value)
        elif key == "queues":
            config.queues = strings(key, value)
        else:
            raise Err(f"unknown key `{key}`")
    return config


def strings(key: str, value: object) -> list[str]:
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise Err(f"`{key}` must be a list of strings")
    return value
