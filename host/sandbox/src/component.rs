//! What a compiled component is, and whether this host can serve it.

use std::sync::Arc;

use heddle_core::policy::{Budget, Kind};
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{InstancePre, Linker};

use crate::guest::Guest;
use crate::trace::Tracing;
use crate::{Description, LoadError, Policy, SharingPolicy, TrustPolicy, v0_1, v0_2, wasi};

const PACKAGE: &str = "heddle:policy/";

/// The versions of the interface that this host speaks. Those of one minor version fit each other.
const V0_1: &str = "0.1.";
const V0_2: &str = "0.2.";

const HOW_TO_MEND: &str = "build it against the WIT that `heddle policy wit` writes";

/// What can be told of a policy without running it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Facts {
    /// What it decides.
    pub kind: Kind,
    /// The version of `heddle:policy` that it was built against.
    pub version: String,
    /// The interfaces that it imports.
    pub imports: Vec<String>,
    /// `sha256:` and the hex digest of its bytes.
    pub digest: String,
    /// Its size in bytes.
    pub size: usize,
    /// Whether its code came from the cache on disk.
    pub is_cached: bool,
}

/// A policy's code, compiled and linked, without a config.
#[derive(Clone)]
pub struct Component {
    pub(crate) linked: InstancePre<Guest>,
    pub(crate) facts: Arc<Facts>,
    pub(crate) tracing: Tracing,
}

impl Component {
    pub(crate) fn new(
        code: &wasmtime::component::Component,
        digest: &str,
        size: usize,
        is_cached: bool,
    ) -> Result<Self, LoadError> {
        let refuse = |cause| LoadError::Component(format!("the policy {cause}"));
        let (kind, version) = exported_interface(code).map_err(refuse)?;
        let linked = link(code).map_err(refuse)?;
        let imports =
            code.component_type().imports(code.engine()).map(|(name, _)| name.into()).collect();
        let facts =
            Facts { kind, version, imports, digest: format!("sha256:{digest}"), size, is_cached };
        Ok(Self { linked, facts: Arc::new(facts), tracing: Tracing::AfterOverrun })
    }

    /// Its kind, version, imports, digest and size.
    pub fn facts(&self) -> &Facts {
        &self.facts
    }

    /// What it says of itself. A policy of WIT 0.1 says nothing.
    pub fn describe(&self) -> Result<Option<Description>, LoadError> {
        crate::policy::describe(self, Budget::default())
    }

    pub(crate) fn is_of_0_2(&self) -> bool {
        self.facts.version.starts_with(V0_2)
    }

    /// Has the policy validate `config`, which is JSON text.
    pub fn load(&self, config: &str, budget: Budget) -> Result<Policy, LoadError> {
        match self.facts.kind {
            Kind::Sharing => self.load_sharing(config, budget).map(Policy::Sharing),
            Kind::Trust => self.load_trust(config, budget).map(Policy::Trust),
        }
    }

    /// The same, where only a sharing policy will do.
    pub fn load_sharing(&self, config: &str, budget: Budget) -> Result<SharingPolicy, LoadError> {
        self.expect(Kind::Sharing).and_then(|()| SharingPolicy::new(self, config, budget))
    }

    /// The same, where only a trust policy will do.
    pub fn load_trust(&self, config: &str, budget: Budget) -> Result<TrustPolicy, LoadError> {
        self.expect(Kind::Trust).and_then(|()| TrustPolicy::new(self, config, budget))
    }

    /// Fails for a policy of the other kind.
    pub fn expect(&self, kind: Kind) -> Result<(), LoadError> {
        match self.facts.kind {
            own if own == kind => Ok(()),
            own => Err(LoadError::Component(format!(
                "the policy is a {own} policy, not a {kind} policy; it belongs under `policies.{own}`"
            ))),
        }
    }
}

fn exported_interface(code: &wasmtime::component::Component) -> Result<(Kind, String), String> {
    let (engine, shape) = (code.engine(), code.component_type());
    let mut found = shape.exports(engine).filter_map(|(name, item)| {
        let (interface, version) = name.strip_prefix(PACKAGE)?.split_once('@')?;
        let ComponentItem::ComponentInstance(instance) = item.ty else { return None };
        Some((Kind::ALL.into_iter().find(|kind| kind.name() == interface)?, version, instance))
    });
    let Some((kind, version, instance)) = found.next() else {
        return Err(format!(
            "exports neither `{PACKAGE}sharing` nor `{PACKAGE}trust`; {HOW_TO_MEND}"
        ));
    };
    if found.any(|(other, ..)| other != kind) {
        return Err("exports both `sharing` and `trust`; build a component for each".into());
    }
    if !version.starts_with(V0_1) && !version.starts_with(V0_2) {
        return Err(format!(
            "is built against version {version} of the interface, but this Heddle speaks {V0_1}x \
             and {V0_2}x; upgrade Heddle, or {HOW_TO_MEND}"
        ));
    }
    let functions: &[_] = match kind {
        Kind::Sharing => &["validate", "plan"],
        Kind::Trust => &["validate", "appraise", "admit"],
    };
    let since_0_2 = version.starts_with(V0_2).then_some(&"describe");
    match functions.iter().chain(since_0_2).find(|name| instance.get_export(engine, name).is_none())
    {
        Some(name) => Err(format!("lacks the export `{name}` in `{PACKAGE}{kind}`; {HOW_TO_MEND}")),
        None => Ok((kind, version.to_owned())),
    }
}

fn link(code: &wasmtime::component::Component) -> Result<InstancePre<Guest>, String> {
    let mismatch = |error| {
        format!(
            "imports what this Heddle does not have; upgrade Heddle, or {HOW_TO_MEND}: {error:#}"
        )
    };
    let mut linker = Linker::new(code.engine());
    v0_1::define(&mut linker).map_err(mismatch)?;
    v0_2::define(&mut linker).map_err(mismatch)?;
    for (name, item) in code.component_type().imports(code.engine()) {
        match (item.ty, wasi::interface(name)) {
            (ComponentItem::ComponentInstance(instance), Some(interface)) => {
                let mut defined = linker.instance(name).map_err(mismatch)?;
                wasi::define(&mut defined, interface, instance.exports(code.engine()))
                    .map_err(mismatch)?;
            }
            _ if name.starts_with(PACKAGE) => {}
            _ => {
                return Err(format!(
                    "imports `{name}`, which is forbidden; remove what needs it, so that only \
                     `{PACKAGE}host` and WASI 0.2 remain"
                ));
            }
        }
    }
    linker.instantiate_pre(code).map_err(mismatch)
}
