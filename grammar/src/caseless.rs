//! Finds the classes that are slow to compile: under `(?i)`, each member's other cases are looked up.

/// How many classes such as `[\s\S]` a pattern that ignores case has. It goes by the text, and so may count too many.
pub(crate) fn wide_classes(pattern: &str) -> usize {
    let sets_i = |rest: &str| rest.chars().take_while(|c| "imsRUux".contains(*c)).any(|c| c == 'i');
    // Not `(?`, since under `(?x)` a blank may stand between the two.
    if !pattern.split('?').skip(1).any(sets_i) {
        return 0;
    }
    let brackets = pattern.split('[').skip(1).filter(|rest| !is_plain_class(rest)).count();
    let others = [r"\p", r"\P", "&&", "--", "~~"].map(|sign| pattern.matches(sign).count());
    brackets + others.iter().sum::<usize>()
}

/// Whether the text after a `[` begins with the rest of a class such as `[a-z0-9_]`.
fn is_plain_class(rest: &str) -> bool {
    // A `]` that comes first is a member, and does not close the class.
    let members =
        rest.strip_prefix('^').unwrap_or(rest).split_once(']').map(|(members, _)| members);
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    members.is_some_and(|members| !members.is_empty() && members.chars().all(is_plain))
}
