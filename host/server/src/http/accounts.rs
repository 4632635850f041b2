//! Callers whose secrets a driver's cluster has given out.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;

use crate::access::{Caller, Role};
use crate::embed::{Accounts, Identity};
use crate::engine::Shared;
use crate::error::{Error, Result};

/// How long the cluster's answer holds, and so how long a secret works after the cluster has revoked it.
const REMEMBER: Duration = Duration::from_secs(300);

/// How many secrets are looked up at once, and how long another waits for its turn.
const MAX_LOOKUPS: usize = 16;
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(crate) struct Lookup {
    accounts: Arc<dyn Accounts>,
    places: Arc<Semaphore>,
}

impl Lookup {
    pub(crate) fn new(accounts: Arc<dyn Accounts>) -> Self {
        Self { accounts, places: Semaphore::new(MAX_LOOKUPS).into() }
    }

    /// If the cluster knows the secret, `shared` does too afterwards.
    pub(super) async fn introduce(&self, secret: &str, hash: &str, shared: &Shared) -> Result<()> {
        let place = tokio::time::timeout(PATIENCE, self.places.acquire()).await;
        let _place = place.map_err(|_| Error::unavailable("too many tokens are being checked"))?;
        let identity = self.accounts.identify(secret).await;
        let identity =
            identity.map_err(|it| Error::unavailable(it).about("the token cannot be checked"))?;
        // No token of the server's own has a name in brackets.
        let caller = match identity {
            Some(Identity::Node(node)) => {
                Caller::new(&format!("(agent of {node})"), Role::Node { node })
            }
            Some(Identity::Viewer(name)) => Caller::new(&format!("({name})"), Role::Viewer {}),
            None => return Ok(()),
        };
        let expires = Some(shared.clock.now() + REMEMBER);
        shared.add_guest(Caller { hash: hash.into(), expires, ..caller });
        Ok(())
    }
}
