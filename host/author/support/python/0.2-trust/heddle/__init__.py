"""What a trust policy sees and answers. `heddle policy build` rewrites this file.

`policy.py` defines these three functions, and `wit/0.2/policy.wit` documents every field.

    def needs(config: Config) -> Needs
    def appraise(config: Config, subject: Subject) -> Verdict
    def admit(config: Config, workload: Workload, node: NodeTrust) -> Admission
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from .common import Clock, Config, PolicyError, duration, seconds

__all__ = [
    "Admission",
    "Allow",
    "Clock",
    "Config",
    "Deny",
    "Event",
    "Evidence",
    "Needs",
    "NodeTrust",
    "Pcr",
    "PolicyError",
    "Subject",
    "TrustState",
    "Verdict",
    "WorkClass",
    "Workload",
    "duration",
    "seconds",
]

TrustState = Literal["unknown", "expired", "untrusted", "trusted"]


@dataclass
class WorkClass:
    """Work that never shares a node with the work of another class."""

    name: str
    jobs: str
    per_user: bool = False


@dataclass(kw_only=True)
class Needs:
    """What the policy must see, and which work it keeps apart."""

    labels: bool = False
    """Whether it is asked about nodes without evidence too, and whenever labels change."""
    data: bool = False
    zones: Sequence[str] = ()
    apart: Sequence[WorkClass] = ()
    partitions: Sequence[str] = ()
    """With `queues` and `resources`: names in the config, which the cluster must have."""
    queues: Sequence[str] = ()
    resources: Sequence[str] = ()


@dataclass
class Event:
    """One measurement. Its digest is in lower-case hex."""

    digest: str
    data: bytes | None = None


@dataclass
class Pcr:
    """A register that the node's TPM has signed. Its value is in lower-case hex."""

    index: int
    value: str
    bank: str = "sha256"
    events: list[Event] | None = None
    """None if no log accounts for the value, which a node can bring about."""


@dataclass
class Evidence:
    """What the host has verified of one node."""

    pcrs: list[Pcr] = field(default_factory=list)
    secure_boot: bool | None = None
    facts: dict[str, str] = field(default_factory=dict)

    def pcr(self, index: int, bank: str = "sha256") -> Pcr | None:
        return next((pcr for pcr in self.pcrs if pcr.index == index and pcr.bank == bank), None)


@dataclass
class Subject:
    """One node to be judged."""

    node: str
    labels: dict[str, str] = field(default_factory=dict)
    evidence: Evidence | None = None
    """None only for a policy that needs `labels`."""
    at: float = 0
    """Seconds since 1970."""
    clocks: dict[str, Clock] = field(default_factory=dict)
    """By zone."""
    data: dict[str, str] = field(default_factory=dict)
    facts: dict[str, str] = field(default_factory=dict)


@dataclass
class Verdict:
    """How far a node is trusted. Level 0 is not at all."""

    level: int
    reason: str
    lifetime: str = "10m"
    attributes: Mapping[str, str] = field(default_factory=dict)


@dataclass
class NodeTrust:
    """A class of nodes. Only a verdict in force has a level or attributes."""

    state: TrustState = "unknown"
    level: int = 0
    attributes: dict[str, str] = field(default_factory=dict)
    facts: dict[str, str] = field(default_factory=dict)


@dataclass
class Workload:
    """A class of tasks. Whoever submits a job chooses its tags."""

    queue: str
    user: str | None = None
    tags: Sequence[str] = ()
    job_tags: Sequence[str] = ()
    borrowed: bool = False
    facts: dict[str, str] = field(default_factory=dict)

    def is_in(self, subtree: str) -> bool:
        """Whether its queue is `subtree` or below it."""
        return f"{self.queue}.".startswith(f"{subtree}.")


@dataclass
class Allow:
    """The workload may run on those nodes."""


@dataclass
class Deny:
    """The workload may not, for a reason that `heddle explain` shows."""

    reason: str


Admission = Allow | Deny
