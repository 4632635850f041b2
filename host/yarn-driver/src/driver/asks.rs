//! What applications ask for.
//!
//! The plug-in's count for an ask is a whole new count, and it crosses with grants that are on their
//! way. So the grants that it had not read are taken off.

use std::collections::BTreeMap;
use std::sync::Arc;

use heddle_core::{Places, TaskSpec, Time};
use heddle_grammar::Expr;
use heddle_server::embed::Books;
use heddle_yarn::names::rack;
use rustc_hash::FxHashMap;

use super::Driver;
use super::applications::Application;
use super::nodes::Nodes;
use super::window::width_after;
use crate::constraints::task_of;
use crate::locality::{Shares, divide};
use crate::protocol::{self, AskId, Asks, ContainerId, Order};

/// Of one ask, so many containers wait in the engine at most. The plug-in reports the ask again as they
/// are granted, so one that asks for a billion costs no more. `Attempt.java` has the same number.
const MAX_WAITING: u32 = 10_000;

/// Of those, over all of an application's asks.
const MAX_WAITING_IN_ALL: u32 = 1_000_000;

pub(super) struct Ask {
    /// How many of its containers have yet to be granted.
    pub(super) left: u32,
    /// Since when it has asked for any.
    pub(super) since: Time,
    /// The group for each set of its places.
    pub(super) shares: Vec<(Vec<String>, Arc<str>)>,
    /// How many have been granted since it was last reported.
    pub(super) granted: usize,
    /// The width to which it has yet to be narrowed. `None` too where its places are no mere preference.
    pub(super) window: Option<usize>,
}

/// A grant that the plug-in may not have read.
pub(super) struct Unseen {
    pub(super) id: ContainerId,
    pub(super) ask: AskId,
    pub(super) node: Arc<str>,
}

impl Driver {
    pub(super) fn put_asks(&mut self, books: &mut Books<'_>, given: Asks) {
        let Some((id, _)) = self.applications.get_key_value(given.application.as_str()) else {
            return;
        };
        let id = id.clone();
        let application = self.applications.get_mut(&id).expect("it has just been found");
        if let Some(blacklist) = &given.blacklist {
            application.groups.set_avoid(places(&self.nodes, blacklist));
        }
        for ask in given.withdrawn {
            application.withdraw(ask);
        }
        application.forget_seen(self.seen);
        let mut unseen = FxHashMap::<AskId, Vec<Arc<str>>>::default();
        for grant in &application.unseen {
            unseen.entry(grant.ask).or_default().push(grant.node.clone());
        }
        for mut ask in given.asks {
            for node in unseen.get(&ask.id).into_iter().flatten() {
                take_off_grant(&mut ask, self.nodes.places_of(node));
            }
            let ask_id = ask.id;
            if let Err(cause) = application.put_ask(books, &self.nodes, ask) {
                self.orders.push(Order::Fail { application: id.clone(), ask: ask_id, cause });
            }
        }
        application.narrow_old_asks(books);
        self.request_stale_groups(books, &id);
        self.touched.insert(id);
    }

    /// Tells the engine of an application's groups that have changed.
    pub(super) fn request_stale_groups(&mut self, books: &mut Books<'_>, id: &Arc<str>) {
        let application = self.applications.get_mut(id).expect("the caller has found it");
        let mut refusals = Vec::new();
        for (name, since) in application.groups.take_stale() {
            let spec = application.groups.spec(&name);
            let home = spec.partition.as_deref().unwrap_or_default();
            if books.scheduler().partition(home).is_none() && self.source.has_label(home) {
                // The label is new, and the config will soon have it.
                application.groups.put_off(name);
            } else if let Err(cause) = books.request(id, spec, since.unwrap_or(books.now())) {
                refusals.push((name, cause));
            } else {
                application.groups.settle(&name);
            }
        }
        for (name, cause) in refusals {
            self.fail_group(books, id, &name, cause);
        }
    }

    /// Has the plug-in fail an application, and withdraws the asks that the group is for.
    pub(super) fn fail_group(
        &mut self,
        books: &mut Books<'_>,
        id: &Arc<str>,
        name: &str,
        cause: String,
    ) {
        let application = self.applications.get_mut(id).expect("the caller has found it");
        let asks = application.groups.asks_of(name);
        let Some(&ask) = asks.first() else { return application.groups.drop_if_empty(name) };
        self.orders.push(Order::Fail { application: id.clone(), ask, cause });
        for ask in asks {
            application.withdraw(ask);
        }
        self.request_stale_groups(books, id);
    }
}

impl Application {
    pub(super) fn forget_seen(&mut self, seen: ContainerId) {
        while self.unseen.pop_front_if(|grant| grant.id <= seen).is_some() {}
    }

    pub(super) fn withdraw(&mut self, id: AskId) {
        for (_, name) in self.asks.remove(&id).iter().flat_map(|ask| &ask.shares) {
            self.groups.withdraw(name, id);
        }
    }

    fn put_ask(
        &mut self,
        books: &mut Books<'_>,
        nodes: &Nodes,
        given: protocol::Ask,
    ) -> Result<(), String> {
        let old = self.asks.get(&given.id);
        let since = old.map_or(books.now(), |ask| ask.since);
        let mut before = Shares::new();
        // Hard shares are dealt anew, so that no place that the ask gains goes unused.
        for (places, name) in old.iter().filter(|_| given.relaxed).flat_map(|ask| &ask.shares) {
            before.insert(places.clone(), self.groups.waiting(name, given.id));
        }
        let is_new = old.is_none();
        let window = (given.relaxed && given.closed.is_empty())
            .then(|| width_after(old.map_or(0, |ask| ask.granted)));
        self.withdraw(given.id);

        let count = given.count.min(MAX_WAITING);
        if self.groups.wanted() + count > MAX_WAITING_IN_ALL {
            return Err(format!(
                "the application is over the limit of {MAX_WAITING_IN_ALL} waiting containers"
            ));
        }
        let kind = task_of(&given.terms)?;
        if is_new && kind.require.is_some() {
            books.check_effort(&kind)?;
        }
        let mut ask = Ask { left: 0, since, shares: Vec::new(), granted: 0, window };
        for (own, count) in divide(count, usable_places(nodes, &given), before) {
            if own.is_empty() && !given.relaxed {
                continue;
            }
            let name = self.groups.name_for(located(&kind, nodes, &own, &given));
            self.groups.want(&name, given.id, count, since);
            ask.left += count;
            ask.shares.push((own, name));
        }
        if ask.left > 0 {
            self.asks.insert(given.id, ask);
        }
        Ok(())
    }
}

/// As the ResourceManager will, when the grant reaches it.
fn take_off_grant(ask: &mut protocol::Ask, host_and_rack: Option<[&str; 2]>) {
    ask.count = ask.count.saturating_sub(1);
    let Some([host, rack]) = host_and_rack else { return };
    for place in [rack, host] {
        match ask.places.get_mut(place) {
            Some(count) if *count > 0 => *count -= 1,
            _ => return,
        }
    }
}

fn is_rack(place: &str) -> bool {
    place.starts_with('/')
}

/// The places to deal out, with their counts.
fn usable_places(nodes: &Nodes, ask: &protocol::Ask) -> BTreeMap<String, u32> {
    let mut usable = ask.places.clone();
    usable.retain(|place, _| !ask.closed.contains(place));
    for (host, count) in ask.places.iter().filter(|(place, _)| !is_rack(place)) {
        let Some(rack) = nodes.rack_of(host) else { continue };
        if ask.relaxed {
            // A client adds each host's rack, which the task reaches anyway when it has waited.
            usable.entry(rack.to_owned()).and_modify(|left| *left = left.saturating_sub(*count));
        } else if ask.places.get(rack).is_none_or(|left| *left == 0) {
            // A container counts as on its host only if its rack has a count too.
            usable.remove(host);
        }
    }
    // There is no use in waiting for a place that is not there, if any other will do.
    usable.retain(|place, count| *count > 0 && (!ask.relaxed || nodes.has_place(place)));
    usable
}

/// `kind`, for the containers of an ask that have been dealt the places `own`.
fn located(kind: &TaskSpec, nodes: &Nodes, own: &[String], ask: &protocol::Ask) -> TaskSpec {
    let mut task = kind.clone();
    task.locality.places = places(nodes, own);
    task.locality.hard = !ask.relaxed;
    if ask.relaxed && !ask.closed.is_empty() {
        let closed = ask.closed.iter().map(|path| rack(path).to_owned());
        let mut allowed = vec![!Expr::OneOf("rack".into(), closed.collect())];
        let hosts = &task.locality.places.nodes;
        allowed.extend((!hosts.is_empty()).then(|| Expr::OneOf("node".into(), hosts.clone())));
        let required = task.require.take().map(Arc::unwrap_or_clone);
        task.require = Some(Expr::all(required.into_iter().chain([Expr::any(allowed)])).into());
    }
    task
}

/// From YARN's names of hosts and racks.
fn places(nodes: &Nodes, names: &[String]) -> Places {
    let mut places = Places::default();
    for name in names {
        if is_rack(name) {
            places.racks.push(rack(name).to_owned());
        } else {
            places.nodes.extend(nodes.names_on(name));
        }
    }
    places
}
