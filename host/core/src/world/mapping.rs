//! Picks a job's queue by its user and that user's groups.

use std::borrow::Cow;

use super::Queues;
use crate::api::{DEFAULT, Error, JobSpec, QueueMapping};

const VARIABLES: [&str; 3] = ["%user", "%primary_group", "%secondary_group"];

impl Queues {
    /// The queue of the first mapping that applies, or else the job's own. It is owned if it has yet
    /// to be made.
    pub(crate) fn queue_for<'a>(&'a self, job: &'a JobSpec) -> Cow<'a, str> {
        let Some(user) = &job.user else { return Cow::Borrowed(&job.queue) };
        let groups = self.groups_of(job);
        let applies = |mapping: &&QueueMapping| {
            (mapping.overrides || job.queue == DEFAULT)
                && mapping.user.as_ref().is_none_or(|wanted| wanted == user)
                && mapping.group.as_ref().is_none_or(|it| groups.clone().any(|own| own == it))
        };
        for mapping in self.mappings().iter().filter(applies) {
            let primary = groups.clone().next();
            let secondary_groups = groups.clone().skip(1).map(Some).chain([None]);
            let paths = secondary_groups
                .filter_map(|it| fill_in(&mapping.queue, [Some(user), primary, it]));
            if let Some(leaf) = self.first_leaf(paths.collect(), mapping.creates) {
                return leaf;
            }
            if !mapping.falls_through {
                return Cow::Borrowed(DEFAULT);
            }
        }
        Cow::Borrowed(&job.queue)
    }

    /// A declared one goes before any from a template, whether or not that has been made yet.
    fn first_leaf(&self, paths: Vec<String>, may_create: bool) -> Option<Cow<'_, str>> {
        let is_declared = |leaf: &&str| self.get(leaf).is_some_and(|id| self[id].is_declared());
        if let Some(leaf) = paths.iter().find_map(|path| self.leaf_named(path).filter(is_declared))
        {
            return Some(Cow::Borrowed(leaf));
        }
        for path in paths.into_iter().filter(|_| may_create) {
            if let Some(made) = self.leaf_named(&path) {
                return Some(Cow::Borrowed(made));
            }
            if self.can_make(&path) {
                return Some(Cow::Owned(path));
            }
        }
        None
    }

    /// Whether a template would give a leaf with this path.
    fn can_make(&self, path: &str) -> bool {
        matches!(self.template_for(path), Ok(Some(template)) if self[template].is_leaf())
    }

    /// The path of the leaf that has this path, or else of the only declared one whose path ends so.
    pub(crate) fn leaf_named(&self, name: &str) -> Option<&str> {
        if let Some(id) = self.get(name)
            && self[id].is_leaf()
        {
            return Some(&self[id].path);
        }
        let leaves = self.ids().map(|id| &self[id]).filter(|it| it.is_leaf() && it.is_declared());
        let ends_so = |path: &&str| path.strip_suffix(name).is_some_and(|rest| rest.ends_with('.'));
        let mut matches = leaves.map(|leaf| leaf.path.as_str()).filter(ends_so);
        match (matches.next(), matches.next()) {
            (Some(only), None) => Some(only),
            _ => None,
        }
    }

    /// Refuses a mapping that can lead to no leaf.
    pub(crate) fn check_mapping(&self, mapping: &QueueMapping) -> Result<(), Error> {
        let path = &mapping.queue;
        for part in path.split('.') {
            if part.contains('%') && !VARIABLES.contains(&part) {
                let cause = format!("`{part}` is none of {}", VARIABLES.join(", "));
                return Err(Error::invalid(path, cause));
            }
        }
        if path.contains('%') || self.leaf_named(path).is_some() || self.can_make(path) {
            return Ok(());
        }
        self.find(path)?;
        Err(Error::invalid(path, format!("the queue `{path}` is no leaf")))
    }
}

/// Puts `values` in the place of [`VARIABLES`]. `None` if the path needs one that there is not.
/// Each part of the path is filled in by itself, so that no name is taken for a variable.
fn fill_in(path: &str, values: [Option<&String>; 3]) -> Option<String> {
    let mut parts = Vec::new();
    for part in path.split('.') {
        match VARIABLES.iter().position(|variable| *variable == part) {
            Some(position) => parts.push(values[position]?.replace('.', "_dot_")),
            None => parts.push(part.to_owned()),
        }
    }
    Some(parts.join("."))
}
