//! Tests, measures, replays and compares policies.
