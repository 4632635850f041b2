//! `bindgen!` reads WIT from a path or a literal, and a packaged crate has no path to `wit/`.

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let wit = heddle_wit::V0_1;
    let call = format!(
        "wasmtime::component::bindgen!({{ inline: {wit:?}, imports: {{ default: trappable }} }});"
    );
    println!("cargo::rerun-if-changed=build.rs");
    fs::write(out.join("v0_1.rs"), call)
}
