//! Making and revoking tokens.

use std::collections::BTreeSet;

use super::Engine;
use crate::access::{self, Caller, Role, Token};
use crate::api::{self, Page};
use crate::clock::seconds;
use crate::error::{Error, Result};
use crate::paging::Paging;

/// The most tokens of one job.
const MAX_PER_JOB: usize = 16;

/// How the names of jobs' tokens begin, and no other's may.
const JOB_PREFIX: &str = "job/";

fn report(name: &str, token: &Token) -> api::Token {
    api::Token {
        name: name.into(),
        role: token.role.clone(),
        created: seconds(token.created),
        expires: None,
        former_until: None,
        token: None,
    }
}

impl Engine {
    pub(crate) fn create_token(&mut self, by: &str, name: &str, role: Role) -> Result<api::Token> {
        if name.starts_with(JOB_PREFIX) || name.starts_with('(') || matches!(role, Role::Job { .. })
        {
            return Err(Error::invalid(
                "the role `job`, and names that begin with `job/` or `(`, are the server's own",
            ));
        }
        if self.model.tokens.contains_key(name) {
            return Err(Error::conflict(format!("there is already a token `{name}`")));
        }
        match &role {
            Role::Submitter { queues, .. } if queues.is_empty() => {
                return Err(Error::invalid("a submitter needs `queues`, or `*`"));
            }
            Role::Submitter { queues, .. } => {
                queues
                    .iter()
                    .filter(|it| *it != "*")
                    .try_for_each(|it| self.cluster.scheduler.check_queue(it))?;
            }
            Role::Feed { keys } if keys.is_empty() => {
                return Err(Error::invalid("a feed needs `keys`, or `*`"));
            }
            Role::Owner { partition } => _ = self.cluster.scheduler.find_partition(partition)?,
            _ => {}
        }
        let secret = access::new_secret()?;
        self.audit(by, "token-created", name, crate::to_json(&role));
        Ok(self.put_token(name, role, secret))
    }

    pub(crate) fn create_job_token(&mut self, caller: &Caller, job: &str) -> Result<api::Token> {
        let id = self.own_job(caller, job)?.id;
        let free = (1..=MAX_PER_JOB)
            .map(|number| format!("{JOB_PREFIX}{id}/{number}"))
            .find(|it| !self.model.tokens.contains_key(it));
        let name = free.ok_or_else(|| {
            Error::over_limit(format!("the job is at its limit of {MAX_PER_JOB} tokens"))
        })?;
        Ok(self.put_token(&name, Role::Job { id }, access::new_secret()?))
    }

    fn put_token(&mut self, name: &str, role: Role, secret: String) -> api::Token {
        let token = Token { hash: access::hash(&secret), role, created: self.now() };
        let report = api::Token { token: Some(secret), ..report(name, &token) };
        self.drop_token(name);
        self.model.tokens.insert(name, token);
        report
    }

    fn drop_token(&mut self, name: &str) {
        self.changed_tokens.push((name.into(), self.model.tokens.remove(name).map(|it| it.hash)));
    }

    fn admins(&self) -> impl Iterator<Item = &String> {
        self.model.tokens.iter().filter(|(_, it)| it.role == Role::Admin {}).map(|(name, _)| name)
    }

    pub(crate) fn has_admin(&self) -> bool {
        self.admins().next().is_some()
    }

    pub(crate) fn replace_admin_token(&mut self, secret: String) {
        self.audit("(server)", "token-created", "admin", crate::to_json(&Role::Admin {}));
        self.put_token("admin", Role::Admin {}, secret);
    }

    pub(crate) fn revoke_token(&mut self, by: &str, name: &str) -> Result<()> {
        if !self.model.tokens.contains_key(name) {
            return Err(Error::missing("token", name));
        }
        if self.admins().all(|admin| admin == name) {
            return Err(Error::conflict("this is the last admin's token; make another first"));
        }
        self.drop_token(name);
        self.audit(by, "token-revoked", name, "");
        Ok(())
    }

    pub(super) fn revoke_job_tokens(&mut self, jobs: &[i64]) {
        let of_job = |id| {
            let prefix = format!("{JOB_PREFIX}{id}/");
            let names = self.model.tokens.range(prefix.clone()..).map(|(name, _)| name.clone());
            names.take_while(move |name| name.starts_with(&prefix))
        };
        BTreeSet::from_iter(jobs.iter().flat_map(of_job))
            .iter()
            .for_each(|name| self.drop_token(name));
    }

    pub(crate) fn list_tokens(&self, paging: &Paging) -> Result<Page<api::Token>> {
        let tokens = self.model.tokens.range::<str, _>(crate::after(paging.after()));
        paging.take(tokens.map(|(name, token)| (name, report(name, token))))
    }

    /// Lets the HTTP threads know of the tokens that have just been committed.
    pub(super) fn publish_tokens(&mut self) {
        for (name, old_hash) in std::mem::take(&mut self.changed_tokens) {
            let mut callers = self.shared.callers.write().expect("no holder panics");
            old_hash.and_then(|hash| callers.remove(&hash));
            if let Some(Token { hash, role, .. }) = self.model.tokens.get(&name).cloned() {
                callers.insert(hash.clone(), Caller { name, hash, role });
            }
        }
    }
}
