//! Loads every policy of a scenario before it runs, so that a bad one is bad input.

use std::sync::Arc;

use heddle_claims::Claims;
use heddle_core::{Decision, Error, Scheduler, Time};
use heddle_sandbox::{Budget, LoadError, Mentions, Sandbox, SharingPolicy, TrustPolicy};
use heddle_scenario::{Diagnostic, Module, Policy, PolicyKind, Scenario};

pub(crate) enum Loaded {
    Sharing(SharingPolicy),
    Trust(TrustPolicy),
}

impl Loaded {
    fn mentions(&self) -> &Mentions {
        match self {
            Self::Sharing(policy) => policy.mentions(),
            Self::Trust(policy) => policy.mentions(),
        }
    }
}

/// A scenario's policies, compiled and validated.
pub struct Policies {
    /// Those at time 0 and then those of events, each in the scenario's order.
    pub(crate) loaded: Vec<Loaded>,
}

impl Policies {
    /// Loads the policies, and checks the names in their configs against the cluster.
    pub fn load(scenario: &Scenario) -> Result<Self, Diagnostic> {
        let mut sandbox = Sandbox::new().map_err(Diagnostic::new)?;
        let loaded = scenario.all_policies().map(|policy| {
            let loaded = load(&mut sandbox, policy).map_err(|error| blame(policy, &error))?;
            match check_mentions(&loaded, scenario) {
                Err(ref error @ Error::Invalid { ref culprit, .. }) => {
                    Err(policy.blame(culprit, error.to_string()))
                }
                _ => Ok(loaded),
            }
        });
        Ok(Self { loaded: loaded.collect::<Result<_, _>>()? })
    }

    /// Gives the nodes of [`Scenario::cluster`] the trust that they have at time 0.
    pub fn appraise_cluster(&self, scenario: &mut Scenario) {
        let Some(Loaded::Trust(policy)) = self.loaded.get(scenario.policies.len() - 1) else {
            return;
        };
        submit_first_evidence(&scenario.evidence, &mut scenario.cluster);
        for decision in scenario.cluster.decide() {
            if let Decision::Appraise(request) = decision {
                scenario.cluster.answer_appraisal(request.id, policy.appraise(&request).answer);
            }
        }
    }
}

pub(crate) fn submit_first_evidence(evidence: &[(String, Arc<Claims>)], scheduler: &mut Scheduler) {
    for (name, claims) in evidence {
        let node = scheduler.node(name).expect("evidence is read from a node's own entry");
        scheduler.submit_evidence(node, claims.clone(), Time::ZERO);
    }
}

fn load(sandbox: &mut Sandbox, policy: &Policy) -> Result<Loaded, LoadError> {
    let bytes = match &policy.module {
        Module::Builtin(name) => heddle_sandbox::builtin(name)?.to_vec(),
        Module::File(path) => heddle_sandbox::read_component(path)?,
    };
    let (config, budget) = (&policy.config, Budget::default());
    match policy.kind {
        PolicyKind::Sharing => sandbox.load_sharing(&bytes, config, budget).map(Loaded::Sharing),
        PolicyKind::Trust => sandbox.load_trust(&bytes, config, budget).map(Loaded::Trust),
    }
}

fn check_mentions(policy: &Loaded, Scenario { cluster, .. }: &Scenario) -> Result<(), Error> {
    let mentions = policy.mentions();
    mentions.partitions.iter().try_for_each(|name| cluster.find_partition(name).map(drop))?;
    mentions.queues.iter().try_for_each(|path| cluster.check_queue(path))?;
    mentions.resources.iter().try_for_each(|name| cluster.check_resource(name))
}

/// A policy points at part of its config by quoting it in backticks, as serde's errors do.
fn blame(policy: &Policy, error: &LoadError) -> Diagnostic {
    let message = format!("{}: {error}", policy.module);
    let LoadError::Config(words) = error else { return policy.blame("module", message) };
    let mut quoted = words.split('`').skip(1).step_by(2);
    let culprit = quoted.next().unwrap_or("config");
    let hint = if words.contains("unknown field") {
        heddle_grammar::did_you_mean(culprit, quoted)
    } else {
        String::new()
    };
    policy.blame(culprit, message + &hint)
}
