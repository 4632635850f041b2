//! Making, rotating and revoking tokens.

use std::collections::BTreeSet;
use std::time::Duration;

use super::Engine;
use crate::access::{self, Caller, FormerSecret, Role, Token};
use crate::api::{self, Page};
use crate::clock::seconds;
use crate::error::{Error, Result};
use crate::paging::Paging;

/// The most tokens of one job.
const MAX_PER_JOB: usize = 16;

/// While there are so many tokens, no job gets another.
const MAX_TOKENS: usize = 200_000;

/// Beyond so many, those of ended jobs go before their time.
const MANY_TOKENS: usize = MAX_TOKENS / 2;

/// How many of those go at once.
const DROP_STEP: usize = 5000;

/// How the names of jobs' tokens begin, and no other's may.
const JOB_PREFIX: &str = "job/";

/// How long a secret works. `None` is for ever.
pub(crate) type Lifetime = Option<Duration>;

impl Engine {
    pub(crate) fn create_token(
        &mut self,
        by: &str,
        name: &str,
        role: Role,
        lifetime: Lifetime,
    ) -> Result<api::Token> {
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
        let token = self.new_token(role, &secret, lifetime);
        let detail = crate::to_json(&token.role) + &describe_limits(&token);
        self.audit(by, "token-created", name, detail);
        Ok(self.put_token(name, token, secret))
    }

    pub(crate) fn create_job_token(&mut self, caller: &Caller, job: &str) -> Result<api::Token> {
        let id = self.own_job(caller, job)?.id;
        if self.model.tokens.len() >= MAX_TOKENS {
            return Err(Error::over_limit(format!(
                "the server is at its limit of {MAX_TOKENS} tokens"
            )));
        }
        let free = (1..=MAX_PER_JOB)
            .map(|number| format!("{JOB_PREFIX}{id}/{number}"))
            .find(|it| !self.model.tokens.contains_key(it));
        let name = free.ok_or_else(|| {
            Error::over_limit(format!("the job is at its limit of {MAX_PER_JOB} tokens"))
        })?;
        let secret = access::new_secret()?;
        let maker = Some(caller.name.clone());
        let token = Token { maker, ..self.new_token(Role::Job { id }, &secret, None) };
        Ok(self.put_token(&name, token, secret))
    }

    /// Without a `lifetime`, the new secret gets as long as the old one did.
    pub(crate) fn rotate_token(
        &mut self,
        by: &str,
        name: &str,
        overlap: Duration,
        lifetime: Option<Lifetime>,
    ) -> Result<api::Token> {
        let old = self.model.tokens.get(name).ok_or_else(|| Error::missing("token", name))?;
        let lifetime = lifetime.unwrap_or(old.expiry().map(|expiry| expiry - old.created));
        let end_of_overlap = self.now() + overlap;
        let until = old.expiry().map_or(end_of_overlap, |expiry| expiry.min(end_of_overlap));
        let former = (until > self.now()).then(|| FormerSecret { hash: old.hash.clone(), until });
        let secret = access::new_secret()?;
        let maker = old.maker.clone();
        let token = Token { former, maker, ..self.new_token(old.role.clone(), &secret, lifetime) };
        self.audit(by, "token-rotated", name, describe_limits(&token).trim_start_matches("; "));
        Ok(self.put_token(name, token, secret))
    }

    fn new_token(&self, role: Role, secret: &str, lifetime: Lifetime) -> Token {
        let created = self.now();
        let expires = lifetime.map(|lifetime| (created + lifetime).as_millis());
        Token { hash: access::hash(secret), role, created, expires, former: None, maker: None }
    }

    fn put_token(&mut self, name: &str, token: Token, secret: String) -> api::Token {
        let report = api::Token { token: Some(secret), ..self.report_token(name, &token) };
        self.drop_token(name);
        self.model.tokens.insert(name, token);
        report
    }

    fn drop_token(&mut self, name: &str) {
        self.changed_tokens.push((name.into(), self.model.tokens.remove(name)));
    }

    fn report_token(&self, name: &str, token: &Token) -> api::Token {
        let former_until = token.former.as_ref().map(|former| former.until);
        api::Token {
            name: name.into(),
            role: token.role.clone(),
            created: seconds(token.created),
            expires: token.expiry().map(seconds),
            former_until: former_until.filter(|until| *until > self.now()).map(seconds),
            token: None,
        }
    }

    fn admins(&self) -> impl Iterator<Item = &String> {
        self.model.tokens.iter().filter(|(_, it)| it.role == Role::Admin {}).map(|(name, _)| name)
    }

    pub(crate) fn has_admin(&self) -> bool {
        self.admins().next().is_some()
    }

    pub(crate) fn replace_admin_token(&mut self, secret: String) {
        self.audit("(server)", "token-created", "admin", crate::to_json(&Role::Admin {}));
        self.put_token("admin", self.new_token(Role::Admin {}, &secret, None), secret);
    }

    pub(crate) fn revoke_token(&mut self, by: &str, name: &str) -> Result<()> {
        if !self.model.tokens.contains_key(name) {
            return Err(Error::missing("token", name));
        }
        let is_working =
            |admin: &&String| self.model.tokens[*admin].expiry().is_none_or(|it| it > self.now());
        if self.admins().filter(is_working).all(|admin| admin == name) {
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

    /// An ended job is kept for hours, and a busy server could not hold the tokens of them all.
    pub(super) fn drop_surplus_job_tokens(&mut self) {
        if self.model.tokens.len() <= MANY_TOKENS {
            return;
        }
        let live = BTreeSet::from_iter(self.model.jobs.values().map(|job| job.id));
        let mut ended =
            Vec::from_iter(self.model.tokens.values().filter_map(|token| match token.role {
                Role::Job { id } if !live.contains(&id) => Some(id),
                _ => None,
            }));
        ended.sort_unstable();
        ended.truncate(DROP_STEP);
        self.revoke_job_tokens(&ended);
    }

    pub(crate) fn list_tokens(&self, paging: &Paging) -> Result<Page<api::Token>> {
        let tokens = self.model.tokens.range::<str, _>(crate::after(paging.after()));
        paging.take(tokens.map(|(name, token)| (name, self.report_token(name, token))))
    }

    /// Lets the HTTP threads know of the tokens that have just been committed.
    pub(super) fn publish_tokens(&mut self) {
        for (name, old) in std::mem::take(&mut self.changed_tokens) {
            let mut callers = self.shared.callers.write().expect("no holder panics");
            for (hash, _) in old.iter().flat_map(Token::secrets) {
                callers.remove(hash);
            }
            let Some(token) = self.model.tokens.get(&name) else { continue };
            let mut caller = Caller::new(&name, token.role.clone());
            if matches!(token.role, Role::Job { .. }) {
                caller.allowance =
                    self.job_allowances.entry(token.maker.clone()).or_default().clone();
            }
            for (hash, expires) in token.secrets() {
                callers
                    .insert(hash.clone(), Caller { hash: hash.clone(), expires, ..caller.clone() });
            }
        }
    }
}

/// For the audit log. Each part begins with a semicolon.
fn describe_limits(token: &Token) -> String {
    let expiry = token.expiry().map(|time| format!("; it expires at {time}"));
    let former =
        token.former.as_ref().map(|it| format!("; the former secret works until {}", it.until));
    expiry.into_iter().chain(former).collect()
}
