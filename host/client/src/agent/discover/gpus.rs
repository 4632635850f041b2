//! The GPUs that `nvidia-smi` knows of. A card that MIG has split counts as its parts.

use std::io;
use std::process::Command;
use std::time::Duration;

use crate::agent::command;

const TIME_LIMIT: Duration = Duration::from_secs(60);

/// What one task can be given: a whole card, or one MIG device. What is not known is empty.
#[derive(Default)]
pub(super) struct Gpu {
    pub(super) product: String,
    pub(super) model: String,
    pub(super) memory: String,
    pub(super) driver: String,
    pub(super) is_mig: bool,
    /// Only on a machine with MIG, where CUDA does not know a GPU by its index in this list.
    pub(super) uuid: String,
}

/// A card as `nvidia-smi -L` lists it.
struct ListedCard<'a> {
    uuid: &'a str,
    /// The profile of each, such as `1g.5gb`, and its UUID.
    mig_devices: Vec<(&'a str, &'a str)>,
}

pub(super) fn find() -> io::Result<Vec<Gpu>> {
    let table = query("name,memory.total,driver_version")?;
    // A driver from before MIG refuses this field.
    let mig_modes = query("mig.mode.current").unwrap_or_default();
    let has_mig = mig_modes.lines().any(is_enabled);
    let listing = if has_mig { nvidia_smi(&["-L"])? } else { String::new() };
    parse(&table, &mig_modes, &listing).map_err(io::Error::other)
}

fn query(fields: &str) -> io::Result<String> {
    nvidia_smi(&[&format!("--query-gpu={fields}"), "--format=csv,noheader,nounits"])
}

fn nvidia_smi(arguments: &[&str]) -> io::Result<String> {
    command::output(Command::new("nvidia-smi").args(arguments), TIME_LIMIT)
}

fn is_enabled(mig_mode: &str) -> bool {
    mig_mode.trim() == "Enabled"
}

/// The three outputs have the cards in the same order.
pub(super) fn parse(table: &str, mig_modes: &str, listing: &str) -> Result<Vec<Gpu>, String> {
    let cards = Vec::from_iter(table.lines().filter_map(parse_card));
    let are_split = Vec::from_iter(mig_modes.lines().map(is_enabled));
    if !are_split.contains(&true) {
        return Ok(cards);
    }
    let listed_cards = parse_listing(listing)?;
    if listed_cards.len() != cards.len() || are_split.len() != cards.len() {
        return Err("its answers differ on the number of cards".into());
    }
    let mut gpus = Vec::new();
    for ((card, is_split), listed) in cards.into_iter().zip(are_split).zip(listed_cards) {
        if !is_split {
            gpus.push(Gpu { uuid: listed.uuid.into(), ..card });
            continue;
        }
        if listed.mig_devices.is_empty() {
            tracing::warn!("the card {} is left out: it has MIG on, but no devices", listed.uuid);
        }
        for (profile, uuid) in listed.mig_devices {
            gpus.push(Gpu {
                product: format!("{} MIG {profile}", card.product),
                model: format!("{}-MIG-{profile}", card.model),
                // A profile's name rounds its memory, and so may promise too much.
                memory: String::new(),
                driver: card.driver.clone(),
                is_mig: true,
                uuid: uuid.into(),
            });
        }
    }
    Ok(gpus)
}

/// Reads a row such as `NVIDIA A100-SXM4-80GB, 81920, 535.104.05`.
fn parse_card(row: &str) -> Option<Gpu> {
    let [product, memory, driver] = Vec::from_iter(row.split(',').map(str::trim))[..] else {
        return None;
    };
    let model = product.trim_start_matches("NVIDIA ").trim_start_matches("Tesla ");
    let short_model =
        model.split([' ', '-']).next().filter(|it| it.contains(|c: char| c.is_ascii_digit()));
    Some(Gpu {
        product: product.into(),
        model: short_model.unwrap_or(model).into(),
        memory: memory.parse::<u64>().map(|it| format!("{it}Mi")).unwrap_or_default(),
        driver: driver.into(),
        ..Gpu::default()
    })
}

/// Reads lines of `GPU 0: NAME (UUID: ...)`, each followed by its `MIG 1g.5gb Device 0: (UUID: ...)`.
fn parse_listing(listing: &str) -> Result<Vec<ListedCard<'_>>, String> {
    let mut cards = Vec::<ListedCard<'_>>::new();
    for line in listing.lines().map(str::trim) {
        let words = Vec::from_iter(line.split_whitespace());
        let uuid = line.split_once("(UUID: ").and_then(|(_, rest)| rest.strip_suffix(')'));
        match (&words[..], uuid, cards.last_mut()) {
            (["GPU", ..], Some(uuid), _) => {
                cards.push(ListedCard { uuid, mig_devices: Vec::new() });
            }
            (["MIG", profile, ..], Some(uuid), Some(card)) => {
                card.mig_devices.push((profile, uuid));
            }
            (["GPU" | "MIG", ..], ..) => {
                return Err(format!("its list has a line that cannot be read: {line:?}"));
            }
            _ => {}
        }
    }
    Ok(cards)
}
