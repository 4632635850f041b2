"""Each non-exclusive partition lends what its own work leaves, less a reserve."""

from heddle import Config, Grant, Needs, Partition, Plan, Refusal, View


def needs(config: Config) -> Needs:
    return Needs(usage=True)


def plan(config: Config, view: View) -> Plan:
    answer = Plan()
    for lender in view.lenders:
        limit = spare(lender, config["keep-percent"])
        if lender.exclusive:
            answer.refusals.append(Refusal(lender.name, "it is exclusive"))
        elif not any(limit.values()):
            answer.refusals.append(Refusal(lender.name, "it has nothing to spare"))
        else:
            answer.grants.append(Grant(lender.name, limit=limit, grace=config["grace"]))
    return answer


def spare(lender: Partition, keep_percent: float) -> dict[str, float]:
    return {
        resource: max(0, capacity * (100 - keep_percent) / 100 - lender.used[resource])
        for resource, capacity in lender.capacity.items()
    }
