//! Headless Chromium, which can reach nothing but loopback.

use std::path::Path;
use std::process::Command;

/// Loads a page with the profile in `folder`, and returns its document. The console must stay empty.
pub(crate) fn open(folder: &Path, page: &str, flags: &[&str]) -> String {
    let mut chromium = Command::new("chromium");
    chromium.current_dir(folder).args([
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--no-first-run",
    ]);
    chromium.args([
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
    ]);
    chromium
        .args(["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]);
    chromium.args(["--user-data-dir=profile", "--enable-logging=stderr", "--dump-dom"]);
    let output = chromium.args(flags).arg(page).output().unwrap();
    let [document, log] =
        [output.stdout, output.stderr].map(|it| String::from_utf8_lossy(&it).into_owned());
    assert!(!document.is_empty() && !log.contains("CONSOLE"), "{log}");
    document
}
