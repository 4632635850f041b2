//! One number for all that a run has decided and explained, to show that a change decides the same.
//!
//! With `HEDDLE_DIGESTS=FILE`, `the_laws_hold` appends a line for each history. A relative path
//! starts at `host/core`. `tests/digests/seeded.txt` has the lines of the default seeds.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::fs::OpenOptions;
use std::io::Write;
use std::path::PathBuf;

/// What stands before the number of each kind of id in its `Debug` form.
const ID_PREFIXES: [&str; 3] = ["JobId(", "RequestId(", "RunId { serial: "];

// FNV-1a, since the standard library's hashers may change between releases.
const FNV_OFFSET: u64 = 0xcbf2_9ce4_8422_2325;
const FNV_PRIME: u64 = 0x0100_0000_01b3;

pub(crate) struct Digest {
    file: PathBuf,
    hash: u64,
    /// For each of `ID_PREFIXES`: the position of each id in the order of first appearance.
    ordinals: [BTreeMap<u64, usize>; ID_PREFIXES.len()],
}

impl Digest {
    /// `None` unless `HEDDLE_DIGESTS` is set.
    pub(crate) fn if_wanted() -> Option<Self> {
        let file = std::env::var_os("HEDDLE_DIGESTS")?.into();
        Some(Self { file, hash: FNV_OFFSET, ordinals: Default::default() })
    }

    /// Hashes the `Debug` form with ordinals for ids, so that it does not matter how ids are numbered.
    pub(crate) fn add(&mut self, value: &impl Debug) {
        let mut text = format!("{value:?}\n");
        for (prefix, ordinals) in ID_PREFIXES.iter().zip(&mut self.ordinals) {
            text = replace_ids(&text, prefix, ordinals);
        }
        for byte in text.bytes() {
            self.hash = (self.hash ^ u64::from(byte)).wrapping_mul(FNV_PRIME);
        }
    }

    /// For a rebuild, after which an id that has been seen may stand for something else.
    pub(crate) fn forget_ids(&mut self) {
        self.ordinals = Default::default();
    }

    pub(crate) fn append_to_file(&self, label: &str) {
        let file = OpenOptions::new().create(true).append(true).open(&self.file);
        let mut file = file.expect("HEDDLE_DIGESTS names a file that can be written");
        file.write_all(format!("{label} {:016x}\n", self.hash).as_bytes()).unwrap();
    }
}

fn replace_ids(text: &str, prefix: &str, ordinals: &mut BTreeMap<u64, usize>) -> String {
    let mut replaced = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once(prefix) {
        rest = after.trim_start_matches(|character: char| character.is_ascii_digit());
        let id = after[..after.len() - rest.len()].parse().expect("a number follows the prefix");
        let next_ordinal = ordinals.len();
        let ordinal = ordinals.entry(id).or_insert(next_ordinal);
        replaced.push_str(&format!("{before}{prefix}{ordinal}"));
    }
    replaced + rest
}
