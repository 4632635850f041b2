"""What a sharing policy sees and answers. `heddle policy build` rewrites this file.

`policy.py` defines these two functions, and `wit/0.2/policy.wit` documents every field.

    def needs(config: Config) -> Needs
    def plan(config: Config, view: View) -> Plan
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from .common import Clock, Config, PolicyError, duration, seconds

__all__ = [
    "Amounts",
    "Clock",
    "Config",
    "Demand",
    "Grant",
    "Loan",
    "Needs",
    "NodeGroup",
    "Partition",
    "Plan",
    "PolicyError",
    "Refusal",
    "View",
    "duration",
    "seconds",
]


@dataclass(kw_only=True)
class Needs:
    """What the policy must see beyond the partitions and their capacity."""

    usage: bool = False
    loans: bool = False
    demand: bool = False
    data: bool = False
    zones: Sequence[str] = ()
    nodes: Sequence[str] = ()
    """Tests by which each partition's nodes are broken down."""
    jobs: Sequence[str] = ()
    """Tests by which loans and demand are broken down."""
    partitions: Sequence[str] = ()
    """With `queues` and `resources`: names in the config, which the cluster must have."""
    queues: Sequence[str] = ()
    resources: Sequence[str] = ()


class Amounts(dict[str, float]):
    """By resource, such as 1.5 of `gpu` or so many bytes of `memory`. One that is absent is 0."""

    def __missing__(self, resource: str) -> float:
        return 0.0


@dataclass
class Loan:
    """What one queue of another partition runs here."""

    borrower: str
    amounts: Amounts = field(default_factory=Amounts)
    queue: str | None = None
    tasks: int = 1
    passes: Sequence[str] = ()


@dataclass
class Demand:
    """Tasks of one queue that wait because they do not fit at home."""

    amounts: Amounts = field(default_factory=Amounts)
    queue: str | None = None
    tasks: int = 1
    passes: Sequence[str] = ()
    can_borrow: bool = True
    since: float = 0
    facts: dict[str, str] = field(default_factory=dict)


@dataclass
class NodeGroup:
    """The nodes of one partition that are up and pass one of `Needs.nodes`."""

    count: int = 0
    capacity: Amounts = field(default_factory=Amounts)
    used: Amounts = field(default_factory=Amounts)
    lent: Amounts = field(default_factory=Amounts)


@dataclass
class Partition:
    """A part that `Needs` does not ask for is empty."""

    name: str
    exclusive: bool = False
    lendable: bool = True
    capacity: Amounts = field(default_factory=Amounts)
    used: Amounts = field(default_factory=Amounts)
    """What is used there, apart from loans."""
    usage: dict[str, Amounts] = field(default_factory=dict)
    """By queue."""
    loans: list[Loan] = field(default_factory=list)
    grants: dict[str, Amounts] = field(default_factory=dict)
    """What it has lent, by the grant's name."""
    demand: list[Demand] = field(default_factory=list)
    nodes: dict[str, NodeGroup] = field(default_factory=dict)
    """By test."""
    facts: dict[str, str] = field(default_factory=dict)


@dataclass
class View:
    """The cluster at one moment."""

    partitions: list[Partition] = field(default_factory=list)
    now: float = 0
    """Seconds since 1970."""
    clocks: dict[str, Clock] = field(default_factory=dict)
    """By zone."""
    data: dict[str, str] = field(default_factory=dict)
    state: Any = None
    """The last plan's. None at first, or if another version has left one that is not JSON."""
    state_from: str | None = None
    facts: dict[str, str] = field(default_factory=dict)

    @property
    def lenders(self) -> list[Partition]:
        """The partitions that this policy decides for."""
        return [partition for partition in self.partitions if partition.lendable]


@dataclass
class Grant:
    """Permission to run on the lender's idle room. By default, all of it for everyone."""

    lender: str
    borrowers: Sequence[str] = ("*",)
    name: str = ""
    excluded: Sequence[str] = ()
    queues: Sequence[str] = ()
    nodes: str | None = None
    jobs: str | None = None
    when: str | None = None
    whole_nodes: bool = False
    limit: Mapping[str, float | str] = field(default_factory=dict)
    """By resource: a number, a quantity such as `64Gi`, or a share such as `50%`."""
    wait: str = "0s"
    grace: str = "15s"
    rank: int = 0
    displaces: bool = True
    weights: Mapping[str, float] | None = None
    rebalance: str = "never"


@dataclass
class Refusal:
    """Why a partition does not lend, to one borrower or to any."""

    lender: str
    reason: str
    borrower: str | None = None


@dataclass
class Plan:
    """It replaces the last plan, and loans that it does not cover are recalled."""

    grants: list[Grant] = field(default_factory=list)
    refusals: list[Refusal] = field(default_factory=list)
    order: Literal["as-listed", "least-used"] = "as-listed"
    weights: Mapping[str, float] | None = None
    sets: dict[str, Sequence[str]] = field(default_factory=dict)
    """Partitions under names that begin with `@`, for grants to refer to."""
    ask_again: str | None = None
    """How long after `View.now`."""
    state: Any = None
    """Anything that `json.dumps` takes. The next call gets it back."""
