//! Picks a job's queue by its user and that user's groups.

use crate::{DEFAULT, Error, JobSpec, QueueMapping, Scheduler};

const VARIABLES: [&str; 3] = ["%user", "%primary_group", "%secondary_group"];

impl Scheduler {
    /// The queue to submit a job to: that of the first mapping that applies, or else its own. A
    /// mapping that leads to no leaf gives `default`.
    pub fn queue_for<'a>(&'a self, job: &'a JobSpec) -> &'a str {
        let Some(user) = &job.user else { return &job.queue };
        let groups = self.queues.groups_of(user);
        let applies = |it: &&QueueMapping| {
            (it.overrides || job.queue == DEFAULT)
                && it.user.as_ref().is_none_or(|it| it == user)
                && it.group.as_ref().is_none_or(|it| groups.contains(it))
        };
        let Some(mapping) = self.queues.mappings.iter().find(applies) else { return &job.queue };
        // Each part of the path is filled in by itself, so that no name is taken for a variable.
        let with_secondary = |secondary: Option<&String>| {
            let parts = mapping.queue.split('.').map(|part| {
                match VARIABLES.iter().position(|it| *it == part) {
                    Some(at) => {
                        Some([Some(user), groups.first(), secondary][at]?.replace('.', "_dot_"))
                    }
                    None => Some(part.into()),
                }
            });
            self.leaf_named(&parts.collect::<Option<Vec<_>>>()?.join("."))
        };
        groups.iter().skip(1).map(Some).chain([None]).find_map(with_secondary).unwrap_or(DEFAULT)
    }

    /// The path of the leaf that has this path, or else of the only one whose path ends so.
    pub fn leaf_named(&self, name: &str) -> Option<&str> {
        let leaves = || {
            self.queues.all.iter().filter(|it| it.children.is_empty()).map(|it| it.path.as_str())
        };
        let exact =
            self.queues.get(name).map(|it| &self.queues[it]).filter(|it| it.children.is_empty());
        exact.map(|it| it.path.as_str()).or_else(|| {
            let mut ends_so =
                leaves().filter(|it| it.strip_suffix(name).is_some_and(|it| it.ends_with('.')));
            ends_so.next().filter(|_| ends_so.next().is_none())
        })
    }

    /// Refuses a mapping that can lead to no leaf.
    pub fn check_mapping(&self, QueueMapping { queue, .. }: &QueueMapping) -> Result<(), Error> {
        if let Some(part) = queue.split('.').find(|it| it.contains('%') && !VARIABLES.contains(it))
        {
            return Err(Error::invalid(
                queue,
                format!("`{part}` is none of {}", VARIABLES.join(", ")),
            ));
        }
        if queue.contains('%') || self.leaf_named(queue).is_some() {
            return Ok(());
        }
        self.queues
            .find(queue)
            .and(Err(Error::invalid(queue, format!("the queue `{queue}` is no leaf"))))
    }
}
