//! Writes a sharing policy's view and its plan.

use heddle_core::sharing::{Grant, GrantOrder, PartitionView, Plan, Rebalance, View};
use heddle_units::{Quantity, format_duration};
use serde_json::json;

use super::view::sum_of_usage;
use super::{Json, entries_json, texts_json, time_json, without_blanks};

/// Puts names back for ids. One that is out of range, as a policy's may be, stays a number.
struct Writer<'a>(&'a View);

impl Writer<'_> {
    fn partition(&self, id: u32) -> Json {
        self.0.partitions.get(id as usize).map_or(json!(id), |it| json!(it.name))
    }

    fn partitions(&self, ids: &[u32]) -> Json {
        ids.iter().map(|id| self.partition(*id)).collect()
    }

    fn queue(&self, id: Option<u32>) -> Json {
        json!(id.and_then(|id| self.0.queues.get(id as usize)))
    }

    fn amount(&self, (id, units): (u32, u64)) -> (String, Json) {
        let Some((name, scale)) = self.0.resources.get(id as usize) else {
            return (id.to_string(), json!(units));
        };
        let text = Quantity::from_unsigned_units(units, *scale).to_string();
        let number =
            text.parse::<serde_json::Number>().ok().filter(|number| number.to_string() == text);
        (name.clone(), number.map_or(json!(text), Json::Number))
    }

    fn weight(&self, (id, weight): (u32, u64)) -> (String, Json) {
        let name = self.0.partitions.get(id as usize).map_or(id.to_string(), |it| it.name.clone());
        (name, json!(weight as f64 / Grant::UNIT_WEIGHT as f64))
    }

    fn amounts(&self, amounts: &[u64]) -> Json {
        let used = (0..).zip(amounts.iter().copied()).filter(|(_, units)| *units > 0);
        entries_json(used.map(|entry| self.amount(entry)))
    }

    fn partition_view(&self, partition: &PartitionView) -> Json {
        let usage = partition
            .usage
            .iter()
            .map(|(queue, it)| (self.0.queues[*queue as usize].clone(), self.amounts(it)));
        let loans = partition.loans.iter().map(|loan| {
            let entry = json!({
                "borrower": self.partition(loan.borrower),
                "queue": self.queue(loan.queue),
                "tasks": loan.tasks,
                "amounts": self.amounts(&loan.amounts),
            });
            with_tests(entry, &loan.passes)
        });
        let demand = partition.demand.iter().map(|demand| {
            let entry = json!({
                "queue": self.queue(demand.queue),
                "tasks": demand.tasks,
                "amounts": self.amounts(&demand.amounts),
                "since": time_json(demand.since),
                "lenders": self.partitions(&demand.lenders),
                "min-grace": format_duration(demand.min_grace),
            });
            with_tests(entry, &demand.passes)
        });
        let grants = partition.grants.iter().map(|(name, used)| (name.clone(), self.amounts(used)));
        let nodes = partition.nodes.iter().map(|nodes| {
            let group = json!({
                "count": nodes.count,
                "capacity": self.amounts(&nodes.capacity),
                "used": self.amounts(&nodes.used),
                "lent": self.amounts(&nodes.lent),
            });
            (nodes.test.clone(), without_blanks(group))
        });
        // It is more than the sum where other schedulers have work.
        let used =
            (partition.used != sum_of_usage(partition)).then(|| self.amounts(&partition.used));
        without_blanks(json!({
            "exclusive": (!partition.exclusive).then_some(false),
            "lendable": (!partition.lendable).then_some(false),
            "capacity": self.amounts(&partition.capacity),
            "used": used,
            "usage": entries_json(usage),
            "loans": loans.collect::<Json>(),
            "grants": entries_json(grants),
            "demand": demand.collect::<Json>(),
            "nodes": entries_json(nodes),
        }))
    }

    fn grant(&self, grant: &Grant) -> Json {
        let mut json = json!({
            "lender": self.partition(grant.lender),
            "borrowers": self.partitions(&grant.borrowers),
            "queues": grant.queues,
            "limit": entries_json(grant.limit.iter().map(|cap| self.amount(*cap))),
            "wait": format_duration(grant.wait),
            "grace": format_duration(grant.grace),
        });
        // What 0.2 adds is left out at its default, so that the recordings of 0.1 stay as they are.
        if !grant.name.is_empty() {
            json["name"] = json!(grant.name);
        }
        let texts = [
            ("nodes", &grant.nodes),
            ("jobs", &grant.jobs),
            ("when", &grant.when),
            ("flaw", &grant.flaw),
        ];
        for (key, text) in texts {
            if let Some(text) = text {
                json[key] = json!(text);
            }
        }
        if grant.whole_nodes {
            json["whole-nodes"] = true.into();
        }
        if grant.spares_lower_ranks {
            json["displaces"] = false.into();
        }
        if grant.rank != 0 {
            json["rank"] = grant.rank.into();
        }
        if let Some(weights) = &grant.weights {
            json["weights"] = entries_json(weights.iter().map(|weight| self.weight(*weight)));
        }
        match grant.rebalance {
            Rebalance::Always => json["rebalance"] = "always".into(),
            Rebalance::UpTo(most) => json["rebalance"] = format_duration(most).into(),
            _ => {}
        }
        if grant.group != 0 {
            json["group"] = grant.group.into();
        }
        if !grant.options.is_empty() {
            json["options"] = texts_json(&grant.options);
        }
        json
    }
}

fn with_tests(mut entry: Json, passes: &[String]) -> Json {
    if !passes.is_empty() {
        entry["passes"] = json!(passes);
    }
    entry
}

fn bytes_json(bytes: &[u8]) -> Json {
    let text = str::from_utf8(bytes)
        .ok()
        .filter(|text| text.bytes().all(|byte| matches!(byte, b' '..=b'~')));
    text.map_or_else(|| json!({"hex": hex::encode(bytes)}), Json::from)
}

pub(super) fn view_json(view: &View) -> Json {
    let partitions =
        view.partitions.iter().map(|it| (it.name.clone(), Writer(view).partition_view(it)));
    without_blanks(json!({
        "now": time_json(view.now),
        "data": texts_json(&view.data),
        "resources": Vec::from_iter(view.resources.iter().skip(3).map(|(name, _)| name)),
        "queues": view.queues,
        "partitions": entries_json(partitions),
        "state": bytes_json(&view.state),
        "state-from": view.state_from,
    }))
}

pub(super) fn plan_json(view: &View, plan: &Plan) -> Json {
    let writer = Writer(view);
    let refusals = plan.refusals.iter().map(|it| {
        let borrower = it.borrower.map(|id| writer.partition(id));
        json!({"lender": writer.partition(it.lender), "borrower": borrower, "reason": it.reason})
    });
    let mut json = json!({
        "grants": plan.grants.iter().map(|grant| writer.grant(grant)).collect::<Json>(),
        "refusals": refusals.collect::<Json>(),
        "ask-again": plan.ask_again.map(time_json),
        "state": bytes_json(&plan.state),
    });
    if plan.order == GrantOrder::LeastUsed {
        json["order"] = "least-used".into();
    }
    json
}
