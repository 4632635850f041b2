//! Chooses the fewest victims that seat one task on one node.

use smallvec::SmallVec;

use super::Victim;
use super::index::youngest_first;
use super::plan::{Harm, Search};
use crate::ids::{AccountId, NodeId, ResourceId};
use crate::pending::Topic;
use crate::tally::When;
use crate::work::{Seat, Stage};
use crate::{EvictionReason, Scheduler};

/// The exact search is exponential, so after this many steps the best so far must do.
const MAX_STEPS: usize = 2000;

/// What trying a set for real costs, in steps.
const TRIAL_STEPS: usize = 30;

pub(super) struct Choice {
    pub(super) seat: Seat,
    pub(super) victims: Vec<Victim>,
    /// The runs evicted that the search counts: not those already recalled, and where work at home
    /// is evicted, not loans.
    pub(super) evictions: usize,
}

impl Choice {
    /// Lower if its youngest victim is younger; lowest if it evicts nothing anew.
    pub(super) fn youth(&self) -> u64 {
        if self.evictions == 0 {
            0
        } else {
            youngest_first(self.victims.iter().map(|it| it.lead).max())
        }
    }
}

/// Units of each thing that the task lacks.
type Gaps = SmallVec<[i64; 4]>;

/// Where a gap is: on the node, or under an account's limit.
type Gap = (Option<AccountId>, ResourceId);

/// A depth-first search through the sets of one size, the preferred victims first.
struct Subsets<'a> {
    node: NodeId,
    /// The victims that are booked as leaving: those that cost nothing, then those being tried.
    taken: Vec<Victim>,
    candidates: &'a [Victim],
    frees: Vec<Gaps>,
    /// For each position, the most that one candidate from there on frees.
    most: Vec<Gaps>,
    steps: usize,
    evictions_to_beat: usize,
    best: Option<(Seat, Vec<Victim>)>,
}

impl Scheduler {
    /// Leaves nothing booked.
    pub(super) fn choose_victims(
        &mut self,
        search: &mut Search<'_>,
        node: NodeId,
        candidates: Vec<Victim>,
    ) -> Option<Choice> {
        let wants_company = search.member.shape.counts.iter().any(|count| count.wants_more);
        let all = wants_company.then(|| candidates.clone());
        let (cheap, costly): (Vec<_>, Vec<_>) =
            candidates.into_iter().partition(|it| self.is_cheap(it, search.harm));
        // A cheap victim may be the one neighbour that could have stayed.
        let second_try = all.filter(|_| !cheap.is_empty());
        self.choose_beyond(search, node, cheap, costly)
            .or_else(|| self.choose_beyond(search, node, Vec::new(), second_try?))
    }

    fn is_cheap(&self, victim: &Victim, harm: Harm) -> bool {
        match harm {
            Harm::Loans => self.runs[victim.lead].notice.is_some(),
            _ => victim.reason == EvictionReason::Reclaim,
        }
    }

    /// Takes all of `cheap` to begin with, and the fewest of `costly`.
    fn choose_beyond(
        &mut self,
        search: &mut Search<'_>,
        node: NodeId,
        cheap: Vec<Victim>,
        costly: Vec<Victim>,
    ) -> Option<Choice> {
        let harm = search.harm;
        let mut taken = Vec::new();
        cheap
            .into_iter()
            .for_each(|victim| self.take_if_harmless(search, node, victim, &mut taken));
        let cheap = taken.len();

        let (gaps, missing): (Vec<Gap>, Gaps) = self.gaps(search, node).unzip();
        let frees: Vec<Gaps> = costly
            .iter()
            .map(|it| gaps.iter().map(|gap| self.frees(it, node, *gap)).collect())
            .collect();
        let mut found = None;
        if (0..gaps.len()).all(|gap| frees.iter().map(|it| it[gap]).sum::<i64>() >= missing[gap]) {
            let mut most = frees.clone();
            for at in (1..most.len()).rev() {
                most[at - 1] = most[at - 1].iter().zip(&most[at]).map(|(a, b)| *a.max(b)).collect();
            }
            // Unless its youngest victim is younger than the best node's, this one must do better.
            let youth = youngest_first(costly.iter().map(|victim| victim.lead).max());
            let may_tie = |best: &Choice| {
                usize::from(harm != Harm::Loans || youth < best.youth() || cheap > 0)
            };
            let evictions_to_beat =
                search.best.as_ref().map_or(usize::MAX, |best| best.evictions + may_tie(best));

            let mut subsets = Subsets {
                node,
                taken,
                candidates: &costly,
                frees,
                most,
                steps: 0,
                evictions_to_beat,
                best: None,
            };
            for size in 0..=costly.len() {
                if size < subsets.evictions_to_beat && subsets.steps < MAX_STEPS {
                    self.try_subsets(search, &mut subsets, 0, size, &missing, &mut Vec::new());
                }
            }
            if cheap == 0 && subsets.steps < MAX_STEPS {
                // The search was exact, so none is needless.
                return subsets.best.map(|(seat, victims)| self.choice(seat, victims, harm));
            }
            (taken, found) = (subsets.taken, subsets.best.map(|(_, victims)| victims));
            if found.is_none() && subsets.steps >= MAX_STEPS {
                found = self.take_greedily(search, node, costly, &mut taken);
            }
        }

        let seat = found.and_then(|victims| {
            taken[cheap..].iter().for_each(|victim| self.stage_victim(victim, Stage::Staying));
            taken = victims;
            taken.iter().for_each(|victim| self.stage_victim(victim, Stage::Leaving));
            self.spare_the_needless(search, node, &mut taken);
            self.seat_after(search, node, &mut taken)
        });
        taken.iter().for_each(|victim| self.stage_victim(victim, Stage::Staying));
        Some(self.choice(seat?, taken, harm))
    }

    fn choice(&self, seat: Seat, victims: Vec<Victim>, harm: Harm) -> Choice {
        let evictions =
            victims.iter().filter(|it| !self.is_cheap(it, harm)).map(|it| it.runs.len()).sum();
        Choice { seat, victims, evictions }
    }

    /// The seat, if the task can have it once `victims`, which are booked as leaving, are gone.
    /// This is the check of the final set; it also puts the victims in a legal order.
    fn seat_after(
        &mut self,
        search: &mut Search<'_>,
        node: NodeId,
        victims: &mut [Victim],
    ) -> Option<Seat> {
        let (shape, needs) = (&search.member.shape, &search.member.shape.needs);
        let devices = self.fit(shape, node, When::Later, search.bid).ok()?;
        let is_over_limit = self
            .limit_deficits(shape, shape.home_account, &needs.request, When::Later, search.bid)
            .next()
            .is_some();
        if is_over_limit
            || !self.will_pass(shape, node)
            || !self.order_legally(shape, search.claim, victims)
        {
            return None;
        }
        let seat = search.member.seat(node, needs.home, shape.home_account, devices);
        if self.plan_would_break_a_hold(std::slice::from_ref(&seat), victims) {
            search.bid.watch(Topic::Holds);
            return None;
        }
        Some(seat)
    }

    fn gaps(&self, search: &Search<'_>, node: NodeId) -> impl Iterator<Item = (Gap, i64)> {
        let (shape, request) = (&search.member.shape, &search.member.shape.needs.request);
        let (reserved, _) = self.reserved_on(node, shape, search.bid);
        let on_node = request.iter().map(move |(id, units)| {
            (
                (None, id),
                (units - self.nodes[node].free(id, When::Later)).saturating_add(reserved.get(id)),
            )
        });
        let limits =
            self.limit_deficits(shape, shape.home_account, request, When::Later, search.bid);
        on_node
            .chain(limits.map(|it| ((Some(it.account), it.resource), it.units)))
            .filter(|(_, units)| *units > 0)
    }

    fn frees(&self, victim: &Victim, node: NodeId, (account, resource): Gap) -> i64 {
        let seats =
            victim.runs.iter().map(|run| &self.runs[*run].seat).filter(|seat| match account {
                Some(account) => self.accounts.chain(seat.account).any(|id| id == account),
                None => seat.node == node,
            });
        seats.map(|seat| seat.request().get(resource)).sum()
    }

    /// Picks `size` more candidates from position `from` on.
    fn try_subsets(
        &mut self,
        search: &mut Search<'_>,
        subsets: &mut Subsets<'_>,
        from: usize,
        size: usize,
        missing: &Gaps,
        picked: &mut Vec<usize>,
    ) {
        let evictions: usize = picked.iter().map(|at| subsets.candidates[*at].runs.len()).sum();
        if evictions + size >= subsets.evictions_to_beat {
            return;
        }
        if size == 0 {
            let victims = picked.iter().map(|at| &subsets.candidates[*at]);
            let youth = youngest_first(victims.clone().map(|victim| victim.lead).max());
            let could_win = evictions == 0
                || !subsets.taken.is_empty()
                || search.would_prefer(evictions, picked.len(), youth);
            if could_win && missing.iter().all(|units| *units <= 0) {
                subsets.steps += TRIAL_STEPS;
                let mut trial: Vec<_> =
                    subsets.taken.iter().chain(victims.clone()).cloned().collect();
                victims.clone().for_each(|victim| self.stage_victim(victim, Stage::Leaving));
                if let Some(seat) = self.seat_after(search, subsets.node, &mut trial) {
                    (subsets.evictions_to_beat, subsets.best) = (evictions, Some((seat, trial)));
                }
                victims.for_each(|victim| self.stage_victim(victim, Stage::Staying));
            }
            return;
        }
        for at in from..=subsets.candidates.len() - size {
            let is_within_reach = missing
                .iter()
                .zip(&subsets.most[at])
                .all(|(units, most)| *units <= most.saturating_mul(size as i64));
            if !is_within_reach
                || subsets.steps >= MAX_STEPS
                || evictions + size >= subsets.evictions_to_beat
            {
                return;
            }
            subsets.steps += 1;
            let rest = missing
                .iter()
                .zip(&subsets.frees[at])
                .map(|(units, freed)| units - freed)
                .collect();
            picked.push(at);
            self.try_subsets(search, subsets, at + 1, size - 1, &rest, picked);
            picked.pop();
        }
    }

    /// Takes candidates in order until the task fits.
    fn take_greedily(
        &mut self,
        search: &mut Search<'_>,
        node: NodeId,
        candidates: Vec<Victim>,
        taken: &mut Vec<Victim>,
    ) -> Option<Vec<Victim>> {
        for victim in candidates {
            self.take_if_harmless(search, node, victim, taken);
            let mut trial =
                if self.gaps(search, node).next().is_none() { taken.clone() } else { continue };
            if self.seat_after(search, node, &mut trial).is_some() {
                return Some(trial);
            }
        }
        None
    }

    /// Takes a victim unless its queue is no longer above its guarantee, or the task needs it as a
    /// neighbour.
    fn take_if_harmless(
        &mut self,
        search: &Search<'_>,
        node: NodeId,
        victim: Victim,
        taken: &mut Vec<Victim>,
    ) {
        let shape = &search.member.shape;
        if self
            .right_to_evict(shape, search.claim, &self.runs[victim.lead], When::Settled)
            .is_none()
        {
            return;
        }
        let passing = |scheduler: &Self| {
            let clauses = shape.clauses.iter().filter(|_| shape.has_counts());
            clauses
                .map(|it| scheduler.passes(&it.test, node, When::Settled))
                .collect::<SmallVec<[bool; 8]>>()
        };
        let before = passing(self);
        self.stage_victim(&victim, Stage::Leaving);
        if before.iter().zip(passing(self)).any(|(before, after)| *before && !after) {
            self.stage_victim(&victim, Stage::Staying);
        } else {
            taken.push(victim);
        }
    }

    /// Drops each victim without which the task still fits, the most harmful first.
    fn spare_the_needless(
        &mut self,
        search: &mut Search<'_>,
        node: NodeId,
        victims: &mut Vec<Victim>,
    ) {
        for at in (0..victims.len()).rev() {
            let victim = victims.remove(at);
            self.stage_victim(&victim, Stage::Staying);
            let is_needed = self.gaps(search, node).next().is_some()
                || self.seat_after(search, node, &mut victims.clone()).is_none();
            if is_needed {
                self.stage_victim(&victim, Stage::Leaving);
                victims.insert(at, victim);
            }
        }
    }
}
