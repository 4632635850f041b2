//! An application is an open job, with the application's id for its name.

use std::collections::VecDeque;

use heddle_core::{JobSpec, Time};
use heddle_server::embed::{Books, Hindrance};
use heddle_yarn::names::queue_path;
use rustc_hash::FxHashMap;

use super::Driver;
use super::asks::{Ask, Unseen};
use super::groups::Groups;
use super::status::{Status, describe_queue};
use crate::protocol::{self, AskId, ContainerId, Order, Question, Submitter};

#[derive(Default)]
pub(super) struct Application {
    pub(super) asks: FxHashMap<AskId, Ask>,
    pub(super) groups: Groups,
    /// By the group and the index of their tasks.
    pub(super) containers: FxHashMap<(u32, u32), ContainerId>,
    /// Its latest grants, which the plug-in may not have read.
    pub(super) unseen: VecDeque<Unseen>,
    pub(super) status: Status,
}

impl Driver {
    pub(super) fn put_application(&mut self, books: &mut Books<'_>, given: protocol::Application) {
        let protocol::Application { id, user, queue, priority, tags, submitted } = given;
        // Its queue has taken it already, so its user's groups do not matter.
        let mut spec = job_of(books, &id, Submitter { user, groups: Vec::new(), queue });
        if self.applications.contains_key(&id) {
            if let Err(cause) = books.move_job(&id, Some(spec.queue), Some(priority)) {
                tracing::warn!(application = ?id, "an application stays as it is: {cause}");
            }
            self.touched.insert(id);
            return;
        }
        spec.priority = priority;
        spec.tags = tags;
        spec.created = Time::from_millis(submitted);
        match books.put_job(&spec, &[]) {
            Ok(()) => {
                books.set_hindrance(&id, None);
                self.applications.insert(id.clone(), Application::default());
                self.touched.insert(id);
            }
            // Its queue may have left the files while the driver was down. That must end no work.
            Err(cause) => {
                let cause = format!("{cause}; put the queue back, or move the application");
                books.set_hindrance(
                    &id,
                    Some(Hindrance { code: "no-queue", message: cause.clone() }),
                );
                self.orders.push(Order::Hindered { application: id, cause });
            }
        }
    }

    pub(super) fn remove_application(
        &mut self,
        books: &mut Books<'_>,
        id: &str,
        has_finished: bool,
    ) {
        books.set_hindrance(id, None);
        let Some(application) = self.applications.remove(id) else { return };
        for container in application.containers.into_values() {
            self.containers.forget(container);
        }
        books.close_job(id, has_finished);
    }

    pub(super) fn answer(&mut self, books: &mut Books<'_>, id: u64, question: Question) {
        let queue = match question {
            Question::Place(submitter) => {
                let mut spec = job_of(books, "", submitter);
                spec.queue = books.scheduler().choose_queue(&spec);
                admit(books, spec)
            }
            Question::Move { application, to } => check_move(books, &application, to),
            Question::Reload => unreachable!("the link answers it"),
        };
        let report = queue.and_then(|path| books.queue(&path).map_err(|error| error.to_string()));
        self.orders.push(match report {
            Ok(report) => Order::Answer { id, queue: Some(describe_queue(report)), refusal: None },
            Err(cause) => Order::Answer { id, queue: None, refusal: Some(cause) },
        });
    }
}

/// Returns the queue's path.
fn check_move(books: &mut Books<'_>, id: &str, to: Submitter) -> Result<String, String> {
    let spec = job_of(books, id, to);
    let queue = admit(books, spec)?;
    // The plug-in reports it in the new queue once the ResourceManager has it there.
    books.check_move(id, &queue)?;
    Ok(queue)
}

/// As in YARN, a leaf can go by its own name if no other has that.
fn job_of(books: &Books<'_>, id: &str, submitter: Submitter) -> JobSpec {
    let path = queue_path(&submitter.queue);
    let is_whole_path = path != submitter.queue;
    let leaf = if is_whole_path { None } else { books.scheduler().leaf_named(path) };
    let mut spec = JobSpec::new(id, Vec::new());
    spec.queue = leaf.unwrap_or(path).to_owned();
    spec.is_open = true;
    spec.user = Some(submitter.user);
    spec.groups = submitter.groups;
    spec
}

/// Returns the job's queue, if that takes it.
fn admit(books: &mut Books<'_>, spec: JobSpec) -> Result<String, String> {
    // A user who is refused must not get to make queues.
    let admitted = books.scheduler().check_admission(&spec).and_then(|()| books.check_job(&spec));
    admitted.map(|()| spec.queue).map_err(|error| error.to_string())
}
