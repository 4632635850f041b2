//! Keeps a long backlog with locality cheap.
//!
//! Each set of places is a group, which the engine tries and wakes by itself, and a MapReduce job has about
//! as many sets as maps. Once an ask has waited so long that any node will do, they differ only in what they
//! prefer. Then only the next few containers keep their places, and the rest wait behind those as one group.
//! A master sends its ask again as it gets containers, and the window is filled again.

use heddle_core::TaskSpec;
use heddle_server::embed::Books;

use super::applications::Application;

/// In sets of places. An ask that is served fast gets twice what it has been granted since its last report.
const LEAST_WIDTH: usize = 8;

pub(super) fn width_after(grants: usize) -> usize {
    LEAST_WIDTH.max(2 * grants)
}

impl Application {
    pub(super) fn narrow_old_asks(&mut self, books: &Books<'_>) {
        let patience = books.config().settings.any_after;
        for (&id, ask) in &mut self.asks {
            if books.now() - ask.since < patience {
                continue;
            }
            let Some(width) = ask.window.take().filter(|width| ask.shares.len() > *width) else {
                continue;
            };
            ask.shares.retain(|(_, name)| self.groups.waiting(name, id) > 0);
            // Those that the engine has may have room held.
            ask.shares
                .sort_by_key(|(places, name)| (places.is_empty(), !self.groups.is_requested(name)));
            let behind = ask.shares.split_off(width.min(ask.shares.len()));
            let Some((_, first)) = behind.first() else { continue };
            let rest = self.groups.name_for(without_places(self.groups.kind(first)));
            for (_, name) in &behind {
                self.groups.want(&rest, id, self.groups.waiting(name, id), ask.since);
                self.groups.withdraw(name, id);
            }
            ask.shares.push((Vec::new(), rest));
        }
    }
}

fn without_places(kind: &TaskSpec) -> TaskSpec {
    let mut rest = kind.clone();
    rest.locality.places = Default::default();
    rest.priority = kind.priority.saturating_sub(1);
    rest
}
