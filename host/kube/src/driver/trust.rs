//! Copies each node's trust to its labels and its taint, for other schedulers and for people.

use std::time::Duration;

use heddle_core::trust::State;
use heddle_server::embed::Books;

use super::{Alarm, Driver};
use crate::api::Write;
use crate::config::settings;
use crate::object::{Key, Shown};

/// A new policy leaves every node unknown for a moment, which is not worth a write.
const SETTLING: Duration = Duration::from_millis(500);

impl Driver {
    pub(super) fn check_trust(&mut self, books: &Books<'_>, node: Key) {
        self.alarms.insert((books.now() + SETTLING, Alarm::Trust(node)));
    }

    pub(super) fn show_trust(&mut self, books: &Books<'_>, name: &Key) {
        let Some(node) = self.mirror.nodes.get(name) else { return };
        let shown = books.trust(name).map_or_else(Shown::default, |trust| {
            // The taint can evict, so it changes only where Heddle itself would.
            let is_tainted = match trust.state {
                State::Trusted => false,
                State::Untrusted => true,
                State::Unknown if books.can_be_judged(name) => node.shown.taint.is_some(),
                _ => node.shown.taint.is_some() || books.now() >= books.amnesty(),
            };
            Shown {
                state: Some(trust.state.code().into()),
                level: Some(trust.level.to_string()),
                taint: settings(books).untrusted_taint.filter(|_| is_tainted).map(String::from),
            }
        });
        if shown != node.shown {
            self.outbox.send(Write::Trust { node: name.clone(), shown });
        }
    }
}
