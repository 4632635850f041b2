//! Lists and watches each kind, and lists it again when its watch has expired.

use std::fmt::Debug;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use heddle_scenario::Diagnostic;
use k8s_openapi::api::core::v1::{Namespace, Node, PersistentVolume, PersistentVolumeClaim, Pod};
use k8s_openapi::api::storage::v1::CSINode;
use kube::runtime::watcher::{self, Event, watcher};
use kube::{Api, Client};
use serde::de::DeserializeOwned;
use tokio::sync::oneshot;

use super::{Failure, root_cause};
use crate::driver::{Inbox, Input};
use crate::object::Watched;

/// After a failure. It doubles with each, up to the second.
const PAUSES: (Duration, Duration) = (Duration::from_millis(100), Duration::from_secs(5));

type Listed = oneshot::Sender<Result<(), Diagnostic>>;

/// Returns once the inbox has the whole cluster. The watches go on.
pub(crate) async fn watch_all(
    client: &Client,
    scheduler: &str,
    inbox: &Inbox,
) -> Result<(), Diagnostic> {
    let starts = [
        start::<Node>,
        start::<Pod>,
        start::<Namespace>,
        start::<PersistentVolumeClaim>,
        start::<PersistentVolume>,
        start::<CSINode>,
    ];
    for listed in starts.map(|start| start(client.clone(), scheduler.into(), inbox.clone())) {
        listed.await.map_err(Diagnostic::new)??;
    }
    Ok(())
}

fn start<T: Watched + Clone + DeserializeOwned + Debug + Send + 'static>(
    client: Client,
    scheduler: Arc<str>,
    inbox: Inbox,
) -> oneshot::Receiver<Result<(), Diagnostic>> {
    let (sender, receiver) = oneshot::channel();
    tokio::spawn(async move {
        let mut events = pin!(watcher(Api::<T>::all(client), watcher::Config::default()));
        let (mut list, mut listed, mut pause) = (Vec::new(), Some(sender), PAUSES.0);
        while let Some(event) = events.next().await {
            match event {
                Ok(Event::Init) => list.clear(),
                Ok(Event::InitApply(it)) => list.push((it.key(), it.read(&scheduler))),
                // All at once, or the driver would place pods beside a part of their neighbours.
                Ok(Event::InitDone) => {
                    inbox.send(Input::Replace(T::KIND, std::mem::take(&mut list)));
                    listed.take().map(|it| it.send(Ok(())));
                    pause = PAUSES.0;
                }
                Ok(Event::Apply(it)) => {
                    inbox.send(Input::Put(it.key(), it.read(&scheduler)));
                    pause = PAUSES.0;
                }
                Ok(Event::Delete(it)) => inbox.send(Input::Remove(T::KIND, it.key())),
                Err(error) => {
                    complain(&T::plural(&()), error, &mut listed);
                    tokio::time::sleep(pause).await;
                    pause = (pause * 2).min(PAUSES.1);
                }
            }
        }
    });
    receiver
}

/// A first list that is refused for good ends the start.
fn complain(kind: &str, error: watcher::Error, listed: &mut Option<Listed>) {
    let cause = match error {
        watcher::Error::InitialListFailed(error) | watcher::Error::WatchStartFailed(error) => {
            let failure = Failure::from(error);
            if let Some(listed) = listed.take_if(|_| matches!(failure.code(), 401 | 403)) {
                return drop(listed.send(Err(Diagnostic::new(format!(
                    "cannot list {kind}: {}",
                    failure.message
                )))));
            }
            failure.message
        }
        watcher::Error::WatchError(status) => status.message,
        other => root_cause(&other),
    };
    tracing::warn!("the watch of {kind} is broken, and is tried again: {cause}");
}
