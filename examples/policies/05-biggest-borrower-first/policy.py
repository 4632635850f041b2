"""An owner reclaims first from the team that has borrowed most, counting all lenders."""

from collections import defaultdict

from heddle import Config, Grant, Needs, Plan, Refusal, View


def needs(config: Config) -> Needs:
    return Needs(loans=True, resources=[config["resource"]])


def plan(config: Config, view: View) -> Plan:
    rank = ranks(view, config["resource"])
    answer = Plan()
    for lender in view.lenders:
        if lender.exclusive:
            answer.refusals.append(Refusal(lender.name, "it is exclusive"))
            continue
        # Ranks order the owner's reclaims. Without `displaces`, no borrower evicts another.
        guests = sorted({loan.borrower for loan in lender.loans})
        for guest in guests:
            answer.grants.append(Grant(lender.name, [guest], rank=rank[guest], displaces=False))
        answer.grants.append(Grant(lender.name, excluded=guests, displaces=False))
    return answer


def ranks(view: View, resource: str) -> dict[str, int]:
    """The team that has borrowed least gets -1, the next -2, and equals the same."""
    borrowed: dict[str, float] = defaultdict(float)
    for lender in view.partitions:
        for loan in lender.loans:
            borrowed[loan.borrower] += loan.amounts[resource]
    rank_of = {total: -place for place, total in enumerate(sorted(set(borrowed.values())), 1)}
    return {team: rank_of[total] for team, total in borrowed.items()}
