//! Gives a signature one spelling, which no change that users cannot see will alter.
//!
//! rustdoc names another crate's type by the private module that defines it. So a type is spelled as
//! its crate and its name, and one of the standard library as its name alone.

/// An item's line, with its own public path kept whole.
pub(crate) fn declaration(text: &str) -> String {
    let text = text.trim_start_matches("#[non_exhaustive] ").trim_start_matches("pub ");
    // `(_)` is a private field, which may as well have a name.
    let text = erase_lifetimes(&text.replace("const fn ", "fn ").replace("(_)", ""));
    let mut pieces = pieces(&text);
    let own_path = pieces.iter().position(|piece| piece.contains("::")).unwrap_or_default();
    for piece in &mut pieces[own_path + 1..] {
        *piece = shorten(piece);
    }
    pieces.concat()
}

/// Text that only refers to items.
pub(crate) fn reference(text: &str) -> String {
    pieces(&erase_lifetimes(text)).iter().map(|piece| shorten(piece)).collect()
}

/// The line of a method or constant, in which `Self` and the type's own path become references.
///
/// A type may have several public paths, and `public-api` lists its members only under the shortest.
pub(crate) fn member(text: &str, impl_header: &str) -> String {
    let header = erase_lifetimes(impl_header);
    let header = header.split(" where ").next().unwrap();
    let path = pieces(header).into_iter().find(|piece| piece.contains("::")).unwrap();
    let mut pieces = pieces(text);
    for piece in pieces.iter_mut().filter(|piece| *piece == "Self") {
        *piece = header[header.find(&path).unwrap()..].into();
    }
    pieces.concat().replacen(&path, &shorten(&path), 1)
}

/// Cuts text into paths, lifetimes, and the single characters between them.
fn pieces(text: &str) -> Vec<String> {
    let is_in_word = |c: char| c.is_alphanumeric() || "_:'".contains(c);
    let mut pieces: Vec<String> = Vec::new();
    for character in text.chars() {
        match pieces.last_mut() {
            Some(last) if is_in_word(character) && last.ends_with(is_in_word) => {
                last.push(character)
            }
            _ => pieces.push(character.into()),
        }
    }
    pieces
}

fn shorten(piece: &str) -> String {
    let segments = Vec::from_iter(piece.split("::"));
    match segments[..] {
        ["alloc" | "core" | "std", .., name] => name.into(),
        [library, _, .., name] => format!("{library}::{name}"),
        _ => piece.into(),
    }
}

/// Leaves out every lifetime but `'static`, since most can be named or elided to the same effect.
fn erase_lifetimes(text: &str) -> String {
    let mut pieces = pieces(text);
    for piece in pieces.iter_mut().filter(|piece| piece.starts_with('\'') && *piece != "'static") {
        *piece = "'_".into();
    }
    pieces.concat().replace("&'_ ", "&").replace("'_, ", "").replace("<'_>", "")
}

#[test]
fn what_users_cannot_see_is_left_out() {
    let plain = "fn a::C::new(&str, Option<d::E>) -> a::C";
    let text = "pub const fn a::b::C<'x>::new(&'x str, core::option::Option<d::hidden::E>) -> Self";
    assert_eq!(declaration(&member(text, "impl<'x> a::b::C<'x>")), plain);
    assert_eq!(declaration("pub a::B::name: &'static str"), "a::B::name: &'static str");
    assert_eq!(declaration("pub struct a::b::Id(_)"), "struct a::b::Id");
}
