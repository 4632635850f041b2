//! Keeps the engine's nodes and jobs as the plug-in reports them, and turns decisions into orders.
//!
//! | File | Does |
//! | --- | --- |
//! | `nodes` | names the NodeManagers |
//! | `applications` | an application as an open job, and the questions on queues |
//! | `asks`, `groups`, `window` | an application's request keys as groups of tasks |
//! | `containers` | grants, evictions, and containers that run already |
//! | `status` | headroom, why an application waits, and the queues |

mod applications;
mod asks;
mod containers;
mod groups;
mod nodes;
mod status;
#[cfg(test)]
mod tests;
mod window;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, mpsc};

use heddle_core::Time;
use heddle_server::embed::{self, Books, News};

use self::applications::Application;
use self::containers::Containers;
use self::nodes::Nodes;
use self::status::Survey;
use crate::config::Source;
use crate::protocol::{ContainerId, Order, Report};

pub(crate) struct Driver {
    inbox: mpsc::Receiver<Vec<Report>>,
    outbox: mpsc::Sender<Vec<Order>>,
    /// What goes out at the end of this step.
    orders: Vec<Order>,
    source: Arc<Source>,
    nodes: Nodes,
    applications: BTreeMap<Arc<str>, Application>,
    containers: Containers,
    /// The last grant that the plug-in is known to have read.
    seen: ContainerId,
    /// The applications whose headroom is to go out in this step.
    touched: BTreeSet<Arc<str>>,
    survey: Survey,
}

impl Driver {
    pub(crate) fn new(
        inbox: mpsc::Receiver<Vec<Report>>,
        outbox: mpsc::Sender<Vec<Order>>,
        source: Arc<Source>,
    ) -> Self {
        Self {
            inbox,
            outbox,
            orders: Vec::new(),
            source,
            nodes: Nodes::default(),
            applications: BTreeMap::new(),
            containers: Containers::default(),
            seen: 0,
            touched: BTreeSet::new(),
            survey: Survey::default(),
        }
    }

    fn take(&mut self, books: &mut Books<'_>, report: Report) {
        match report {
            Report::Seen(grant) => self.seen = grant,
            Report::Ended(id) => self.end_container(books, id),
            Report::Node(node) => self.nodes.put(books, node),
            Report::NodeGone(id) => self.remove_node(books, &id),
            Report::Application(application) => self.put_application(books, application),
            Report::Running(container) => self.enter_container(books, &container),
            Report::Asks(asks) => self.put_asks(books, asks),
            Report::ApplicationGone { id, finished } => {
                self.remove_application(books, &id, finished)
            }
            Report::Question { id, about } => self.answer(books, id, about),
            Report::Reloaded { id, refusal } => {
                self.report_queues(books);
                self.orders.push(Order::Answer { id, queue: None, refusal });
            }
            Report::Labels(_) => unreachable!("the link gives them to the config"),
        }
    }

    /// The plug-in has ended the node's containers, but not the grants that it has yet to read.
    fn remove_node(&mut self, books: &mut Books<'_>, id: &str) {
        let Some(name) = self.nodes.remove(id) else { return };
        for task in books.tasks_on(&name) {
            let container = self.applications[&task.0].containers[&(task.1, task.2)];
            self.end_container(books, container);
        }
        books.remove_node(&name);
    }
}

impl embed::Driver for Driver {
    fn enter(&mut self, books: &mut Books<'_>) {
        while let Ok(reports) = self.inbox.try_recv() {
            for report in reports {
                self.take(books, report);
            }
        }
        if !self.survey.has_begun() {
            // The plug-in needs the queues before the ResourceManager goes on with its start.
            self.report_queues(books);
            _ = self.outbox.send(std::mem::take(&mut self.orders));
        }
    }

    fn carry_out(&mut self, books: &mut Books<'_>, news: News) {
        for task in &news.tasks {
            self.follow_task(books, task);
        }
        for application in std::mem::take(&mut self.touched) {
            self.report_headroom(books, &application);
        }
        // A line goes out with each part of a survey, so that the plug-in knows that the engine runs.
        let has_surveyed = self.survey_if_due(books);
        if has_surveyed || !self.orders.is_empty() {
            _ = self.outbox.send(std::mem::take(&mut self.orders));
        }
    }

    fn next_wake(&self) -> Option<Time> {
        Some(self.survey.due)
    }
}
