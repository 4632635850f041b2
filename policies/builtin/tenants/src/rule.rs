//! One entry of `loans`.

use std::collections::{BTreeMap, BTreeSet};

use heddle_sdk::config::{Duration, Names, Portion};
use heddle_sdk::v0_2::schema::{duration, flag, integer, names, optional, portion, text_in};
use heddle_sdk::v0_2::{Amounts, Cap, Grant, Needs, Partition, Plan, Value, View, json, schema};
use serde::Deserialize;

use crate::calendar::{Dates, Days, Hours};
use crate::keep::ByResource;
use crate::schedule::Schedule;

const EVERY: &str = "*";
const DEFAULT_GRACE: &str = "15s";

/// Finds partitions by name, so that a rule need not compare each of its names with each partition.
pub(crate) struct Directory<'a>(BTreeMap<&'a str, usize>);

impl<'a> Directory<'a> {
    pub(crate) fn new(view: &'a View) -> Self {
        Self(view.partitions.iter().map(|it| it.name.as_str()).zip(0..).collect())
    }

    /// In the view. It leaves out a name that no partition has.
    fn positions(&self, names: &Names) -> BTreeSet<usize> {
        names.0.iter().filter_map(|name| self.0.get(name.as_str()).copied()).collect()
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct Rule {
    from: Names,
    to: Option<Names>,
    queues: Option<Names>,
    max: Option<Portion>,
    keep: Option<Portion>,
    wait: Option<Duration>,
    grace: Option<Duration>,
    hours: Option<Hours>,
    #[serde(default)]
    pub(crate) rank: i32,
    nodes: Option<String>,
    jobs: Option<String>,
    when: Option<String>,
    #[serde(default)]
    whole_nodes: bool,
    zone: Option<String>,
    days: Option<Days>,
    except: Option<Dates>,
}

impl Rule {
    pub(crate) fn schema() -> Value {
        let text = || json!({"type": "string"});
        let range =
            schema::object([("from", text(), "The first date."), ("to", text(), "The last date.")]);
        let dates = json!({"anyOf": [text(), schema::requiring(&["from", "to"], range)]});
        let keys = [
            ("from", names(), "The lenders, or `*` for every non-exclusive partition."),
            ("to", optional(names()), "The borrowers. The default is all."),
            (
                "queues",
                optional(names()),
                "The queue subtrees that may borrow. The default is all.",
            ),
            (
                "max",
                optional(portion()),
                "The most that is lent of each lender: a share, or resources.",
            ),
            ("keep", optional(portion()), "What stays idle: a share, or resources."),
            ("wait", optional(duration()), "How long a task waits before it borrows."),
            (
                "grace",
                optional(duration()),
                "The notice before a loan's eviction. The default is 15s.",
            ),
            (
                "rank",
                integer(),
                "Its loans displace those of a lower rank, and are reclaimed after them.",
            ),
            ("nodes", optional(text_in("node-test")), "A test of the nodes that are lent."),
            ("jobs", optional(text_in("job-test")), "A test of the jobs that may borrow."),
            (
                "when",
                optional(text_in("data-test")),
                "A test of `data`. It lends only while that holds.",
            ),
            ("whole-nodes", flag(), "Whether a node has one partition's work at a time."),
            ("hours", optional(text()), "A daily window, such as `20:00-06:00`."),
            (
                "zone",
                optional(text_in("zone")),
                "For `hours`, `days` and `except`. The default is UTC.",
            ),
            ("days", optional(names()), "The days on which it lends, such as `[sat, sun]`."),
            (
                "except",
                json!({"anyOf": [dates, optional(schema::list(dates.clone()))]}),
                "Dates on which it does not lend, such as `2027-05-10` or `2027-05-10..2027-05-17`.",
            ),
        ];
        schema::requiring(&["from"], schema::object(keys))
    }

    pub(crate) fn validate(&self, needs: &mut Needs) -> Result<(), String> {
        let lists = [
            ("from", Some(&self.from)),
            ("to", self.to.as_ref()),
            ("queues", self.queues.as_ref()),
        ];
        for (key, names) in lists {
            if names.is_some_and(|names| names.0.is_empty()) {
                return Err(format!("`{key}` is empty, so the rule would lend nothing"));
            }
        }
        let mentions = &mut needs.mentions;
        let partitions = self.to.iter().chain([&self.from]).flat_map(|names| &names.0);
        mentions.partitions.extend(partitions.filter(|name| *name != EVERY).cloned());
        mentions.queues.extend(self.subtrees());
        mentions.resources.extend(self.max.iter().chain(&self.keep).flat_map(Portion::resources));
        needs.usage |= self.keep.is_some();
        needs.loans |= self.keep.is_some();
        self.schedule().add_zone(&mut needs.zones);
        Ok(())
    }

    pub(crate) fn schedule(&self) -> Schedule<'_> {
        Schedule {
            zone: self.zone.as_deref().unwrap_or("UTC"),
            hours: self.hours.as_ref(),
            days: self.days.as_ref(),
            except: self.except.as_ref(),
        }
    }

    /// In the order of the view. `*` follows the hint; a name overrides it.
    pub(crate) fn lenders<'a>(&self, view: &'a View, directory: &Directory) -> Vec<&'a Partition> {
        let mut positions = directory.positions(&self.from);
        if has_every(&self.from) {
            let all = view.partitions.iter().enumerate();
            positions.extend(all.filter(|(_, it)| !it.exclusive).map(|(position, _)| position));
        }
        positions.into_iter().map(|at| &view.partitions[at]).filter(|it| it.lendable).collect()
    }

    /// What it grants at every lender, apart from the limit. `None` if none of its borrowers is there.
    pub(crate) fn terms(&self, directory: &Directory, plan: &mut Plan) -> Option<Grant> {
        let mut grant = Grant {
            queues: self.subtrees(),
            nodes: self.nodes.clone(),
            jobs: self.jobs.clone(),
            when: self.when.clone(),
            whole_nodes: self.whole_nodes,
            wait: self.wait.unwrap_or_default().to_string(),
            grace: self.grace.map_or_else(|| DEFAULT_GRACE.to_owned(), |grace| grace.to_string()),
            rank: self.rank,
            ..Grant::new("")
        };
        if let Some(names) = self.to.as_ref().filter(|names| !has_every(names)) {
            let mut borrowers = names.0.clone();
            borrowers.retain(|name| directory.0.contains_key(name.as_str()));
            if borrowers.is_empty() {
                return None;
            }
            grant.borrowers = vec![plan.define_set(borrowers)];
        }
        Some(grant)
    }

    pub(crate) fn max(&self, lender: &Partition) -> Vec<Cap> {
        self.max.as_ref().map(|max| max.caps(lender)).unwrap_or_default()
    }

    /// `None` if the rule keeps nothing of `lender` idle.
    pub(crate) fn keep(&self, lender: &Partition) -> Option<ByResource> {
        let keep = self.keep.as_ref()?;
        let mut kept = ByResource::new();
        for capacity in &lender.capacity {
            if let Some(amount) =
                keep.amount(&capacity.resource, capacity.value).filter(|it| *it > 0.0)
            {
                kept.insert(capacity.resource.clone(), amount);
            }
        }
        (!kept.is_empty()).then_some(kept)
    }

    /// Lowers the caps of [`Self::max`] to what is `lendable`.
    pub(crate) fn narrow(&self, limit: &mut Vec<Cap>, lender: &Partition, lendable: ByResource) {
        for (resource, amount) in lendable {
            let max = self
                .max
                .as_ref()
                .and_then(|max| max.amount(&resource, lender.capacity.of(&resource)));
            limit.retain(|cap| cap.resource != resource);
            limit.push(Cap::new(&resource, max.map_or(amount, |max| max.min(amount))));
        }
    }

    fn subtrees(&self) -> Vec<String> {
        let named = self.queues.as_ref().filter(|names| !has_every(names));
        named.map_or_else(Vec::new, |names| names.0.clone())
    }
}

fn has_every(names: &Names) -> bool {
    names.0.iter().any(|name| name == EVERY)
}
