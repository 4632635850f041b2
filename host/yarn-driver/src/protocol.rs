//! What passes between the plug-in and the driver. Each line is a JSON list of messages.
//!
//! Names are YARN's on both sides, so that the plug-in need know nothing of Heddle's. Times are in
//! milliseconds.

use std::collections::BTreeMap;
use std::sync::Arc;

use heddle_core::Resources;
use heddle_yarn::names::{resource_name, yarn_resource_name};
use serde::{Deserialize, Serialize};

/// It rises with any change here, since the jar and the binary are installed apart.
pub(crate) const VERSION: u32 = 1;

/// A grant's is above zero. A container that the plug-in enters has one below.
pub(crate) type ContainerId = i64;

/// Unique within an application. An ask whose containers would differ has another.
pub(crate) type AskId = u32;

/// From the plug-in. A message on a node, an application or an ask replaces the last on it.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Report {
    /// The plug-in had read the grants up to this one when it wrote the rest of the line.
    Seen(ContainerId),
    /// All the cluster's, with whether each is exclusive.
    Labels(BTreeMap<String, bool>),
    /// Its room is free, or it is a grant that the plug-in could not use.
    Ended(ContainerId),
    Node(Node),
    NodeGone(String),
    Application(Application),
    Running(Running),
    Asks(Asks),
    ApplicationGone {
        id: String,
        finished: bool,
    },
    Question {
        id: u64,
        about: Question,
    },
    /// From the link itself, so that the answer follows the new queues.
    #[serde(skip)]
    Reloaded {
        id: u64,
        refusal: Option<String>,
    },
}

#[derive(Deserialize)]
pub(crate) struct Node {
    /// `host:port`.
    pub(crate) id: String,
    /// As requests name it: its host, unless the ResourceManager is set to add the port.
    pub(crate) name: String,
    pub(crate) host: String,
    pub(crate) rack: String,
    pub(crate) label: String,
    pub(crate) resources: Amounts,
    pub(crate) attributes: Vec<Attribute>,
    /// Whether it is being decommissioned, or has gone silent.
    pub(crate) paused: bool,
}

#[derive(Deserialize)]
pub(crate) struct Attribute {
    pub(crate) prefix: String,
    pub(crate) name: String,
    pub(crate) value: String,
}

#[derive(Deserialize)]
pub(crate) struct Application {
    pub(crate) id: Arc<str>,
    pub(crate) user: String,
    pub(crate) queue: String,
    pub(crate) priority: i32,
    pub(crate) tags: Vec<String>,
    pub(crate) submitted: u64,
}

#[derive(Deserialize)]
pub(crate) struct Submitter {
    pub(crate) user: String,
    /// The primary one first.
    pub(crate) groups: Vec<String>,
    pub(crate) queue: String,
}

/// What the containers of one ask have in common.
#[derive(Deserialize)]
pub(crate) struct Terms {
    /// Lower goes first.
    pub(crate) priority: i32,
    pub(crate) resources: Amounts,
    pub(crate) label: String,
    #[serde(default)]
    pub(crate) master: bool,
    #[serde(default)]
    pub(crate) tags: Vec<String>,
    pub(crate) constraint: Option<Constraint>,
}

/// A container that the driver has not granted, or not since its start.
#[derive(Deserialize)]
pub(crate) struct Running {
    pub(crate) id: ContainerId,
    pub(crate) application: String,
    pub(crate) node: String,
    pub(crate) terms: Terms,
    pub(crate) started: u64,
    /// Absent where the ResourceManager has been restarted since the grant.
    pub(crate) receipt: Option<Receipt>,
    pub(crate) eviction: Option<Eviction>,
}

/// What the plug-in keeps of a grant for the next driver, without reading it.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Receipt {
    /// For a loan.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) grace: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) trust: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Eviction {
    pub(crate) reason: String,
    pub(crate) due: u64,
    /// Whether the grace is over.
    pub(crate) now: bool,
}

#[derive(Deserialize)]
pub(crate) struct Asks {
    pub(crate) application: String,
    /// Hosts and racks, if they have changed.
    pub(crate) blacklist: Option<Vec<String>>,
    pub(crate) withdrawn: Vec<AskId>,
    pub(crate) asks: Vec<Ask>,
}

/// One of an application's request keys.
#[derive(Deserialize)]
pub(crate) struct Ask {
    pub(crate) id: AskId,
    pub(crate) terms: Terms,
    pub(crate) count: u32,
    /// Whether a container may be anywhere.
    pub(crate) relaxed: bool,
    /// How many containers each host or rack may have. A rack begins with `/`.
    #[serde(default)]
    pub(crate) places: BTreeMap<String, u32>,
    /// The racks in which only the hosts in `places` may have one.
    #[serde(default)]
    pub(crate) closed: Vec<String>,
}

/// A placement constraint.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Constraint {
    All(Vec<Constraint>),
    Any(Vec<Constraint>),
    Tags {
        scope: String,
        namespace: String,
        tags: Vec<String>,
        min: i32,
        max: i32,
    },
    Attribute {
        key: String,
        values: Vec<String>,
        negated: bool,
    },
    /// With the name of its Java class.
    Other(String),
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Question {
    /// Which queue takes a new application?
    Place(Submitter),
    Move {
        application: String,
        to: Submitter,
    },
    /// Read the files again.
    Reload,
}

/// To the plug-in.
#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Order {
    /// The first line has been entered.
    Ready {
        dashboard: String,
    },
    /// All of them, parents first.
    Queues(Vec<Queue>),
    Grant {
        id: ContainerId,
        application: Arc<str>,
        ask: AskId,
        node: Arc<str>,
        receipt: Receipt,
    },
    /// With `None` it is called off.
    Evict {
        id: ContainerId,
        eviction: Option<Eviction>,
    },
    Headroom {
        application: Arc<str>,
        resources: Wholes,
    },
    /// Why some of its containers wait, or with `None`, that none does.
    Waiting {
        application: Arc<str>,
        cause: Option<String>,
    },
    /// It has no place in the scheduler for now, and is to be reported again in full.
    Hindered {
        application: Arc<str>,
        cause: String,
    },
    /// One of its asks can never be met.
    Fail {
        application: Arc<str>,
        ask: AskId,
        cause: String,
    },
    Answer {
        id: u64,
        queue: Option<Queue>,
        refusal: Option<String>,
    },
}

#[derive(Clone, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct Queue {
    pub(crate) path: String,
    /// Whether it is from a template, and so is listed only while it has applications.
    pub(crate) made: bool,
    pub(crate) stopped: bool,
    pub(crate) weight: String,
    pub(crate) preemptible: bool,
    pub(crate) preempts: bool,
    pub(crate) max_running: Option<u32>,
    /// Users, and groups after `@`. `None` is all whom its parent takes.
    pub(crate) users: Option<Vec<String>>,
    pub(crate) admins: Vec<String>,
    /// `None` is all.
    pub(crate) labels: Option<Vec<String>>,
    pub(crate) default_label: String,
    /// By label.
    pub(crate) guarantee: BTreeMap<String, Wholes>,
    pub(crate) limit: BTreeMap<String, Wholes>,
}

/// Each with its unit, such as `512Mi`.
#[derive(Deserialize)]
pub(crate) struct Amounts(BTreeMap<String, String>);

impl Amounts {
    pub(crate) fn read(&self) -> Result<Resources, String> {
        let mut resources = Resources::new();
        for (name, amount) in &self.0 {
            let quantity = amount.parse().map_err(|cause| format!("`{name}`: {cause}"))?;
            resources.insert(resource_name(name).to_owned(), quantity);
        }
        Ok(resources)
    }
}

/// Without units, so memory is in bytes. Each is rounded down.
#[derive(Clone, Default, PartialEq, Serialize)]
pub(crate) struct Wholes(BTreeMap<String, i64>);

impl Wholes {
    pub(crate) fn of(resources: &Resources) -> Self {
        let mut wholes = BTreeMap::new();
        for (name, quantity) in resources {
            let whole = quantity.to_units(1000).map(|thousandths| thousandths / 1000);
            let whole = whole.or(quantity.to_units(1)).unwrap_or(i64::MAX);
            wholes.insert(yarn_resource_name(name).to_owned(), whole);
        }
        Self(wholes)
    }
}
