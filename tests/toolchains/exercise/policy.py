"""Uses all of the library, or misbehaves as its config says."""

import os
import time

from heddle import Config, Grant, Needs, Plan, PolicyError, Refusal, View, duration, seconds


def needs(config: Config) -> Needs:
    if config["do"].strip() == "refuse":
        raise PolicyError("not today")
    return Needs(
        usage=True,
        loans=True,
        demand=True,
        data=True,
        zones=["Europe/Berlin"],
        nodes=["ssd"],
        jobs=["gang"],
    )


def plan(config: Config, view: View) -> Plan:
    if config["do"] == "crash":
        crash(view)
    elif config["do"] == "spin":
        for _ in range(10_000):
            spin(cheap(2000))
    elif config["do"] == "hoard":
        hoard()
    elif config["do"] == "look":
        print("it is", time.time(), os.environ.get("HOME"), os.path.exists("/etc"))
        return Plan()
    elif config["do"] == "sleep":
        time.sleep(3600)
    elif config["do"] == "mistype":
        return Plan([Grant("default", borrowers="ads")])
    return echo(config, view)


def crash(view: View) -> str:
    return view.data["absent"]


def cheap(number: int) -> int:
    return number


def spin(rounds: int) -> int:
    return sum(cheap(1) for _ in range(10)) + sum(number % 7 for number in range(rounds))


def hoard() -> None:
    heap = []
    while True:
        heap.append(bytearray(8 << 20))


def words(*values: object) -> str:
    return " ".join(f"{it:g}" if isinstance(it, float) else str(it).lower() for it in values)


def echo(config: Config, view: View) -> Plan:
    lab, clock = view.lenders[-1], view.clocks["Europe/Berlin"]
    loan, demand, ssd = lab.loans[0], lab.demand[0], lab.nodes["ssd"]
    when = words(clock.date, clock.weekday, clock.hour, clock.minute, clock.second)
    reasons = [
        words(when, view.data["price"], view.state_from),
        words(
            lab.used["gpu"],
            lab.usage["research"]["gpu"],
            lab.used["fpga"],
            lab.grants["cheap"]["gpu"],
        ),
        words(loan.borrower, loan.queue, loan.tasks, *loan.passes, loan.amounts["gpu"]),
        words(
            demand.queue,
            demand.tasks,
            *demand.passes,
            demand.amounts["gpu"],
            demand.since,
            demand.can_borrow,
        ),
        words(ssd.count, ssd.capacity["gpu"], ssd.used["gpu"], ssd.lent["gpu"]),
        config["words"],
    ]
    full = Grant(
        lab.name,
        ["@all"],
        name="cheap",
        excluded=["default"],
        queues=["web"],
        nodes="ssd",
        jobs="gang",
        when="price < 100",
        whole_nodes=True,
        limit={"gpu": 1.5, "memory": "50%"},
        wait=duration(seconds(config["span"])),
        grace="1m",
        rank=-2,
        displaces=False,
        weights={"ads": 3},
        rebalance="1h",
    )
    return Plan(
        grants=[full, Grant(lab.name)],
        refusals=[Refusal(lab.name, reason, "ads") for reason in reasons],
        order="least-used",
        weights={"ads": 0.5},
        sets={"@all": ["default", "ads"]},
        ask_again="1m",
        state={"calls": view.state["calls"] + 1},
    )
