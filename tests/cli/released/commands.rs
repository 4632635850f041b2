//! Commands, flags and arguments, as the binary's own help gives them.

use std::path::Path;

use crate::promises::Interface;
use crate::{ROOT, command, heddle};

#[test]
fn every_released_command_and_flag_is_there() {
    let mut interface = Interface::default();
    describe_command(&mut interface, &[]);
    interface.assert_kept(Path::new(ROOT), "commands.txt");
}

#[test]
fn what_the_help_does_not_list_is_there() {
    for alias in ["jobs", "nodes", "tokens"] {
        heddle(&[alias, "list", "-h"]).success();
    }
    heddle(&["info", "sync", "--format", "yarn", "-h"]).success();
}

/// Enters the command that `words` name, and all those below it.
fn describe_command(interface: &mut Interface, words: &[&str]) {
    // With so wide a terminal, each entry of the help is one line.
    let output = command().args(words).arg("-h").env("COLUMNS", "10000").output().unwrap();
    assert!(output.status.success(), "{words:?}");
    let help = String::from_utf8(output.stdout).unwrap();
    let subject = [&["heddle"], words].concat().join(" ");
    interface.has(&subject);

    let mut heading = "";
    let mut position = 0;
    for line in help.lines() {
        if !line.starts_with(' ') {
            heading = line;
            if let Some(usage) = line.strip_prefix("Usage: ") {
                describe_required_flags(interface, &subject, usage);
            }
            continue;
        }
        let (entry, text) = line.trim().split_once("  ").unwrap_or((line.trim(), ""));
        if heading == "Commands:" {
            if entry != "help" {
                describe_command(interface, &[words, &[entry]].concat());
            }
        } else if entry.starts_with('-') {
            describe_flag(interface, &subject, entry, text);
        } else if entry.starts_with(['<', '[']) {
            position += 1;
            describe_argument(interface, &subject, &format!("argument {position}"), entry, text);
        }
    }
}

/// A usage line spells out only the flags that are required, and a choice as `<--old X|--new X>`.
fn describe_required_flags(interface: &mut Interface, subject: &str, usage: &str) {
    for word in usage.split(' ') {
        if word.starts_with('-') {
            interface.needs(subject, word);
        } else if let Some(choice) = word.strip_prefix("<--") {
            // A choice is known by its first flag, so that it may gain others.
            let first = choice.split('|').next().unwrap();
            interface.needs(subject, &format!("--{first} or another of its group"));
        }
    }
}

/// `entry` is such as `-f, --file <FILE>`. The value's name is no promise.
fn describe_flag(interface: &mut Interface, subject: &str, entry: &str, text: &str) {
    let value = match entry.rsplit(' ').next().unwrap() {
        last if last.starts_with('-') => "",
        last if last.starts_with('[') => " [X]",
        _ => " X",
    };
    let names = Vec::from_iter(entry.split([',', ' ']).filter(|word| word.starts_with('-')));
    if names.contains(&"--help") {
        return;
    }
    let (name, short_names) = names.split_last().unwrap();
    interface.offers(subject, &format!("{name}{value}"));
    for short_name in short_names {
        interface.offers(subject, &format!("{short_name} means {name}"));
    }
    describe_values(interface, subject, name, text);
}

/// `entry` is such as `<FILE>...` or `[DIR]`.
fn describe_argument(
    interface: &mut Interface,
    subject: &str,
    name: &str,
    entry: &str,
    text: &str,
) {
    interface.offers(subject, name);
    if entry.starts_with('<') {
        interface.needs(subject, name);
    }
    if entry.ends_with("...") {
        interface.offers(subject, &format!("{name} repeats"));
    }
    describe_values(interface, subject, name, text);
}

fn describe_values(interface: &mut Interface, subject: &str, name: &str, text: &str) {
    if let Some(default) = note(text, "[default: ") {
        interface.offers(subject, &format!("{name} is {default}"));
    }
    if let Some(values) = note(text, "[possible values: ") {
        for value in values.split(", ") {
            interface.offers(subject, &format!("{name}={value}"));
        }
    }
}

/// The rest of the note in square brackets that begins with `opening`.
fn note<'a>(text: &'a str, opening: &str) -> Option<&'a str> {
    let (_, rest) = text.split_once(opening)?;
    rest.split(']').next()
}
