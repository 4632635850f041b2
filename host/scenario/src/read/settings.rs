//! `scheduler`, `attributes` and `units`.

use heddle_core::{AttributeType, Guarantees, Placement, Reclaim, ResourceUnit, Settings};
use heddle_wire::spec;

use super::set;
use crate::value::{Result, Value};

pub(super) fn read(given: spec::Scheduler, place: &Value) -> Result<Settings> {
    let mut settings = Settings::default();
    let placement = given.placement.map(|placement| match placement {
        spec::Placement::Pack => Placement::Pack,
        spec::Placement::Spread => Placement::Spread,
    });
    let guarantees = given.guarantees.map(|guarantees| match guarantees {
        spec::Guarantees::Strict => Guarantees::Strict,
        spec::Guarantees::Yarn => Guarantees::Yarn,
    });
    set(&mut settings.placement, placement);
    set(&mut settings.guarantees, guarantees);
    set(&mut settings.reclaim, given.reclaim.map(reclaim));
    set(&mut settings.preemption, given.preemption);
    set(&mut settings.grace, given.grace);
    set(&mut settings.max_grace, given.max_grace);
    set(&mut settings.trust_grace, given.trust_grace);
    set(&mut settings.replan, given.replan);
    set(&mut settings.reserve_after, given.reserve_after.map(|wait| wait.0));
    set(&mut settings.reserve_for, given.reserve_for);
    settings.half_life = given.half_life.map(Into::into);
    if let Some(delays) = given.locality {
        set(&mut settings.rack_after, delays.rack_after);
        set(&mut settings.any_after, delays.any_after);
    }
    if let Some(share) = given.master_limit {
        settings.master_limit = place.at("master-limit").parse(&share.0)?;
    }
    Ok(settings)
}

pub(super) fn reclaim(given: spec::Reclaim) -> Reclaim {
    match given {
        spec::Reclaim::First => Reclaim::First,
        spec::Reclaim::Last => Reclaim::Last,
    }
}

pub(super) fn attribute_type(given: spec::AttributeType) -> AttributeType {
    match given {
        spec::AttributeType::Bool => AttributeType::Bool,
        spec::AttributeType::Number => AttributeType::Number,
        spec::AttributeType::Version => AttributeType::Version,
        spec::AttributeType::String => AttributeType::String,
    }
}

pub(super) fn resource_unit(given: spec::ResourceUnit) -> ResourceUnit {
    match given {
        spec::ResourceUnit::Bytes => ResourceUnit::Bytes,
        spec::ResourceUnit::Thousandths => ResourceUnit::Thousandths,
    }
}
