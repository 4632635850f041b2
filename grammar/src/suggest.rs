//! Hints for misspelt names.

/// Longer words are not typing mistakes, and comparing them takes quadratic time.
const LONGEST_WORD: usize = 256;

/// The end of a message that proposes the known word nearest to `word`; empty if none is near.
///
/// ```
/// # use heddle_grammar::did_you_mean;
/// assert_eq!(did_you_mean("acel", ["accel", "batch"]), "; did you mean `accel`?");
/// assert_eq!(did_you_mean("vision", ["research.vision"]), "; did you mean `research.vision`?");
/// assert_eq!(did_you_mean("gpu", ["accel", "batch"]), "");
/// ```
pub fn did_you_mean<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let word = word.to_lowercase();
    let tolerance = word.chars().count().div_ceil(3);
    let distance = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let is_last_part = candidate.rsplit(['.', '/']).next() == Some(&word);
        if is_last_part { tolerance } else { strsim::osa_distance(&word, &candidate) }
    };
    known
        .into_iter()
        .filter(|candidate| candidate.len().max(word.len()) <= LONGEST_WORD)
        .map(|candidate| (distance(candidate), candidate))
        .filter(|(distance, _)| *distance <= tolerance)
        .min()
        .map_or_else(String::new, |(_, nearest)| format!("; did you mean `{nearest}`?"))
}
