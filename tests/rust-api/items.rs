//! Turns a library's rustdoc JSON into the facts of an [`Interface`].

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use rustdoc_types::{Attribute, Crate, Id, Impl, Item, ItemEnum, StructKind, Trait, VariantKind};

use crate::promises::Interface;
use crate::spelling;

/// Traits that the compiler implements, and that stable code cannot name.
const UNSTABLE_TRAITS: [&str; 4] = ["Freeze", "StructuralPartialEq", "TrivialClone", "UnsafeUnpin"];

pub(crate) fn describe_library(interface: &mut Interface, file: &Path) {
    let builder = public_api::Builder::from_rustdoc_json(file).omit_blanket_impls(true);
    let api = builder.build().unwrap_or_else(|error| {
        panic!("{}: {error}; a newer Rust may need a newer `public-api`", file.display())
    });
    let library: Crate = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    let texts: HashMap<Id, String> = api.items().map(|it| (it.id(), it.to_string())).collect();

    for public in api.items() {
        let item = &library.index[&public.id()];
        let parent = public.parent_id().map(|id| &library.index[&id]);
        let text = public.to_string();
        if let ItemEnum::Impl(block) = &item.inner {
            describe_impl(interface, block, &text, "");
        } else if let Some(Item { id, inner: ItemEnum::Impl(block), .. }) = parent {
            if block.trait_.is_none() {
                describe_item(interface, item, &spelling::member(&text, &texts[id]), &library);
            } else if let Some((_, value)) = text.split_once(" = ") {
                // The trait fixes every signature, so only the associated types are left to note.
                let detail = format!(" with {} = {value}", name(item));
                describe_impl(interface, block, &texts[id], &detail);
            }
        } else {
            describe_item(interface, item, &text, &library);
        }
    }
}

fn describe_item(interface: &mut Interface, item: &Item, text: &str, library: &Crate) {
    let subject = spelling::declaration(text);
    interface.has(&subject);
    match &item.inner {
        ItemEnum::Function(function) if function.header.is_const => {
            interface.offers(&subject, "const");
        }
        ItemEnum::Trait(definition) => describe_trait(interface, &subject, definition, library),
        _ => {}
    }
    if let Some(members) = closed_members(item) {
        interface.offers(&subject, "closed");
        for member in members {
            interface.needs(&subject, name(&library.index[member]));
        }
    }
}

/// Enters the trait that `block` implements, followed by `detail`, as a fact of the implementor.
fn describe_impl(interface: &mut Interface, block: &Impl, header: &str, detail: &str) {
    let Some(implemented) = &block.trait_ else { return };
    let trait_name = implemented.path.rsplit("::").next().unwrap();
    if block.is_negative || UNSTABLE_TRAITS.contains(&trait_name) {
        return;
    }
    let header = spelling::reference(header);
    let (implemented, implementor) = header.split_once(" for ").unwrap();
    let fact =
        format!("{}{}", implemented.trim_start_matches("impl "), spelling::reference(detail));
    interface.offers(&format!("impl for {implementor}"), &fact);
}

fn describe_trait(interface: &mut Interface, subject: &str, definition: &Trait, library: &Crate) {
    if definition.is_dyn_compatible {
        interface.offers(subject, "dyn");
    }
    for id in &definition.items {
        let member = &library.index[id];
        let has_default = match &member.inner {
            ItemEnum::Function(function) => function.has_body,
            ItemEnum::AssocConst { value, .. } => value.is_some(),
            _ => false,
        };
        if !has_default {
            interface.needs(subject, name(member));
        }
    }
}

/// The variants or named fields that a user's exhaustive match or literal has, if one can be written.
fn closed_members(item: &Item) -> Option<&[Id]> {
    if item.attrs.contains(&Attribute::NonExhaustive) {
        return None;
    }
    match &item.inner {
        ItemEnum::Enum(definition) if !definition.has_stripped_variants => {
            Some(&definition.variants)
        }
        ItemEnum::Struct(definition) => match &definition.kind {
            StructKind::Plain { fields, has_stripped_fields: false } => Some(fields),
            StructKind::Tuple(fields) if fields.iter().all(Option::is_some) => Some(&[]),
            StructKind::Unit => Some(&[]),
            StructKind::Plain { .. } | StructKind::Tuple(_) => None,
        },
        ItemEnum::Variant(variant) => match &variant.kind {
            VariantKind::Struct { fields, .. } => Some(fields),
            VariantKind::Plain | VariantKind::Tuple(_) => Some(&[]),
        },
        _ => None,
    }
}

fn name(item: &Item) -> &str {
    item.name.as_deref().expect("only an impl block has no name")
}
