//! Answers a registry's challenge, and puts its refusals in words that hold no secret.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use docker_credential::DockerCredential::{self, IdentityToken, UsernamePassword};
use http_auth::ChallengeParser;
use oci_spec::distribution::Reference;
use serde_json::Value;
use ureq::http::Method;
use ureq::http::header::WWW_AUTHENTICATE;
use url::{Url, form_urlencoded};

use super::credentials;
use super::transport::{Answer, Request, Transport};
use crate::Error;

/// Of a token service's answer, and of the body of a refusal.
const MAX_BODY: usize = 64 << 10;

#[derive(Clone, Copy)]
pub(super) enum Access {
    Pull,
    Push,
}

#[derive(Default)]
pub(super) struct Login {
    /// Or why there is none. It is looked for only when a registry asks.
    stored: Option<Result<DockerCredential, String>>,
    token: Option<String>,
}

/// The part of a `Bearer` challenge that says where tokens are.
struct TokenService {
    url: Url,
    name: String,
}

impl Login {
    /// The value of the header `Authorization`.
    pub(super) fn header(&self) -> Option<String> {
        match &self.token {
            Some(token) => Some(format!("Bearer {token}")),
            None => self.basic_header(),
        }
    }

    fn basic_header(&self) -> Option<String> {
        Some(format!("Basic {}", self.basic_secret()?))
    }

    fn basic_secret(&self) -> Option<String> {
        let Some(Ok(UsernamePassword(user, password))) = &self.stored else { return None };
        Some(BASE64_STANDARD.encode(format!("{user}:{password}")))
    }

    /// Takes up the challenge in an answer of 401.
    pub(super) fn renew(
        &mut self,
        challenge: &Answer,
        transport: &Transport,
        reference: &Reference,
        access: Access,
    ) -> Result<(), Error> {
        self.stored.get_or_insert_with(|| credentials::find(reference, transport.deadline.left()));
        let Some(service) = token_service(challenge) else { return Ok(()) };
        let actions = match access {
            Access::Pull => "pull",
            Access::Push => "pull,push",
        };
        let scope = format!("repository:{}:{actions}", reference.repository());
        let answer = self.ask_for_token(service, &scope, transport)?;
        if !answer.status().is_success() {
            return Err(self.refusal(answer));
        }
        let body = answer.body(MAX_BODY)?.unwrap_or_default();
        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        let Some(token) = body["token"].as_str().or(body["access_token"].as_str()) else {
            return Err(Error::Registry("the registry's token service has sent no token".into()));
        };
        self.token = Some(token.to_owned());
        Ok(())
    }

    /// The secret goes to the service that the registry names, as it does with Docker.
    fn ask_for_token(
        &self,
        TokenService { mut url, name }: TokenService,
        scope: &str,
        transport: &Transport,
    ) -> Result<Answer, Error> {
        let wish = [("service", name.as_str()), ("scope", scope)];
        let Some(Ok(IdentityToken(secret))) = &self.stored else {
            url.query_pairs_mut().extend_pairs(wish);
            return transport.send(&Request::get(url, "*/*"), self.basic_header().as_deref());
        };
        let grant =
            [("grant_type", "refresh_token"), ("refresh_token", secret), ("client_id", "heddle")];
        let form = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(wish)
            .extend_pairs(grant)
            .finish();
        let media_type = "application/x-www-form-urlencoded";
        let request = Request { method: Method::POST, url, media_type, body: form.as_bytes() };
        transport.send(&request, None)
    }

    pub(super) fn refusal(&self, answer: Answer) -> Error {
        let status = answer.status().as_u16();
        let body = answer.body(MAX_BODY).ok().flatten().unwrap_or_default();
        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        let words = body["errors"][0]["message"].as_str();
        let words = words.filter(|words| !words.is_empty() && !self.is_revealed_in(words));
        let words = words.map(|words| format!(" ({words:.200})")).unwrap_or_default();
        Error::Registry(match (status, &self.stored) {
            (401 | 403, Some(Ok(_))) => {
                format!("the registry refuses the stored login, or it has no such right{words}")
            }
            (401 | 403, Some(Err(lack))) => {
                format!("the registry wants a login{words}, but {lack}")
            }
            _ => format!("the registry answers with the status {status}{words}"),
        })
    }

    /// A registry may repeat the request in its refusal.
    fn is_revealed_in(&self, words: &str) -> bool {
        let stored = match &self.stored {
            Some(Ok(UsernamePassword(_, secret) | IdentityToken(secret))) => Some(secret.clone()),
            _ => None,
        };
        let secrets = [stored, self.basic_secret(), self.token.clone()];
        secrets.iter().flatten().any(|secret| words.contains(secret))
    }
}

fn token_service(answer: &Answer) -> Option<TokenService> {
    let mut challenges = answer.header(WWW_AUTHENTICATE).flat_map(ChallengeParser::new).flatten();
    let challenge = challenges.find(|it| it.scheme.eq_ignore_ascii_case("bearer"))?;
    let parameter = |key: &str| {
        let (_, value) = challenge.params.iter().find(|(own, _)| own.eq_ignore_ascii_case(key))?;
        Some(value.to_unescaped())
    };
    let url = answer.url.join(&parameter("realm")?).ok()?;
    Some(TokenService { url, name: parameter("service").unwrap_or_default() })
}
