//! Queues that are made from a template when a job first names them.
//!
//! None is ever removed, since accounts and grants refer to it. One that has no jobs is idle instead.

use super::queues::{Queue, Queues, ROOT};
use crate::api::{Error, QueueConfig};
use crate::ids::QueueId;

const MAX_MADE: usize = 10_000;
const MAX_NAME: usize = 255;

impl Queues {
    /// For a queue that is not there: the template from which it would be made, if there is one.
    pub(super) fn template_for(&self, path: &str) -> Result<Option<QueueId>, Error> {
        let (mut queue, names) = self.nearest_above(path);
        for name in names.split('.') {
            let Some(template) = self[queue].template else { return Ok(None) };
            check_name(name, path)?;
            queue = template;
        }
        Ok(Some(queue))
    }

    /// Whether [`Self::find`] would succeed.
    pub(crate) fn can_have(&self, path: &str) -> bool {
        self.get(path).is_some() || matches!(self.template_for(path), Ok(Some(_)))
    }

    /// The queue, which is made if need be, with those above it.
    pub(super) fn make(&mut self, path: &str) -> Result<QueueId, Error> {
        if let Some(id) = self.get(path) {
            return Ok(id);
        }
        self.find(path)?;
        if self.made >= MAX_MADE {
            let cause = format!(
                "the queue `{path}` would be over the limit of {MAX_MADE} that are made from templates"
            );
            return Err(Error::invalid(path, cause));
        }
        let (mut queue, names) = self.nearest_above(path);
        for name in names.split('.') {
            queue = self.make_child(queue, name);
        }
        Ok(queue)
    }

    fn make_child(&mut self, parent: QueueId, name: &str) -> QueueId {
        let template = &self[self[parent].template.expect("`find` has found the templates")];
        let child = Queue {
            path: self.path_below(parent, name),
            parent: Some(parent),
            children: Vec::new(),
            config: QueueConfig { name: name.to_owned(), ..template.config.clone() },
            weight: template.weight,
            is_capped: template.is_capped,
            template: template.template,
            jobs: Some(0),
        };
        let id = QueueId::at(self.all.len());
        self.by_path.insert(child.path.clone(), id);
        self.all.push(child);
        self.all[parent].children.push(id);
        self.made += 1;
        id
    }

    /// The lowest queue on the way to `path`, and the rest of the way.
    fn nearest_above<'a>(&self, path: &'a str) -> (QueueId, &'a str) {
        let mut nearest = (ROOT, path);
        for (end, _) in path.match_indices('.') {
            let Some(queue) = self.get(&path[..end]) else { break };
            nearest = (queue, &path[end + 1..]);
        }
        nearest
    }

    /// Counts a job into a leaf, or with -1, out of it. Returns whether that changes any guarantee.
    pub(super) fn count_job(&mut self, leaf: QueueId, change: i32) -> bool {
        let before = self.revision;
        let mut next = Some(leaf);
        while let Some(id) = next
            && let Some(jobs) = self.all[id].jobs
        {
            let queue = &mut self.all[id];
            queue.jobs = Some(jobs.strict_add_signed(change));
            if (jobs == 0 || queue.is_idle()) && queue.config.guarantee.portions().next().is_some()
            {
                self.revision += 1;
            }
            next = queue.parent;
        }
        self.revision != before
    }

    /// It differs whenever siblings must divide their parent's guarantee anew.
    pub(crate) fn revision(&self) -> u64 {
        self.revision
    }

    /// How many of the queues that have been made have no job.
    pub(crate) fn count_idle(&self) -> usize {
        self.by_path.values().filter(|id| self[**id].is_idle()).count()
    }
}

fn check_name(name: &str, path: &str) -> Result<(), Error> {
    let is_plain = name.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '-' | '@' | '$'));
    if is_plain && (1..=MAX_NAME).contains(&name.len()) {
        return Ok(());
    }
    let cause = format!(
        "the queue `{path:.300}` cannot be made: a name has up to {MAX_NAME} letters, digits, `_`, `-`, `@` and `$`"
    );
    Err(Error::invalid(path, cause))
}
