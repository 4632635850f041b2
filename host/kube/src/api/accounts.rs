//! What the API server says of service accounts: whose a token is, and what Heddle's own may do.

use std::pin::Pin;

use heddle_server::embed::{Accounts, Identity};
use k8s_openapi::api::authentication::v1::{TokenReview, TokenReviewSpec, UserInfo};
use k8s_openapi::api::authorization::v1::{ResourceAttributes, SelfSubjectAccessReview};
use kube::api::PostParams;
use kube::{Api, Client};

use super::patiently;

/// Of the tokens that are good for Heddle and nothing else.
const AUDIENCE: &str = "heddle";

/// The API server gives it for a token that is bound to a pod.
const NODE_NAME: &str = "authentication.kubernetes.io/node-name";

/// Those whose tokens the API takes. Each is `NAMESPACE/NAME`.
pub(crate) struct ServiceAccounts {
    pub(crate) client: Client,
    pub(crate) agents: Vec<String>,
    pub(crate) viewers: Vec<String>,
}

impl ServiceAccounts {
    /// Without an audience, the token must be one for the API server.
    async fn review(
        &self,
        token: &str,
        audience: Option<&str>,
    ) -> Result<Option<UserInfo>, String> {
        let audiences = audience.map(|audience| vec![audience.into()]);
        let spec = TokenReviewSpec { token: Some(token.into()), audiences };
        let review = TokenReview { spec, ..TokenReview::default() };
        let answer =
            patiently(Api::all(self.client.clone()).create(&PostParams::default(), &review)).await;
        let status = answer.map_err(|failure| failure.message)?.status.unwrap_or_default();
        Ok(status.user.filter(|_| status.authenticated == Some(true)))
    }

    async fn look_up(&self, token: &str) -> Result<Option<Identity>, String> {
        let own = self.review(token, Some(AUDIENCE)).await?;
        if let Some(user) = own.as_ref().filter(|user| account_among(user, &self.agents).is_some())
        {
            let node = user.extra.as_ref().and_then(|extra| extra.get(NODE_NAME)?.first());
            return Ok(node.cloned().map(Identity::Node));
        }
        // Prometheus scrapes with the token that it has for the API server.
        let user = match own {
            None if !self.viewers.is_empty() => self.review(token, None).await?,
            own => own,
        };
        Ok(user.and_then(|user| account_among(&user, &self.viewers)).map(Identity::Viewer))
    }
}

fn account_among(user: &UserInfo, accounts: &[String]) -> Option<String> {
    let account =
        user.username.as_ref()?.strip_prefix("system:serviceaccount:")?.replacen(':', "/", 1);
    accounts.contains(&account).then_some(account)
}

impl Accounts for ServiceAccounts {
    fn identify<'a>(
        &'a self,
        secret: &'a str,
    ) -> Pin<Box<dyn Future<Output = Result<Option<Identity>, String>> + Send + 'a>> {
        let is_jwt = secret.starts_with("eyJ") && secret.split('.').count() == 3;
        Box::pin(async move { if is_jwt { self.look_up(secret).await } else { Ok(None) } })
    }
}

pub(crate) async fn warn_unless_may_delete(client: Client) {
    let mut review = SelfSubjectAccessReview::default();
    review.spec.resource_attributes = Some(ResourceAttributes {
        verb: Some("delete".into()),
        resource: Some("pods".into()),
        ..ResourceAttributes::default()
    });
    let answer = patiently(Api::all(client).create(&PostParams::default(), &review)).await;
    if answer.is_ok_and(|it| it.status.is_some_and(|status| !status.allowed)) {
        tracing::warn!(
            "Heddle may not delete pods, so `force-after` has no effect: a disruption budget can keep an owner out"
        );
    }
}
