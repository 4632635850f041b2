//! `bindgen!` reads WIT from a path or a literal, and a packaged crate has no path to `wit/`.

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let shared = r#"with: {
        "heddle:policy/common": crate::v0_1::sharing::bindings::heddle::policy::common,
        "heddle:policy/host": crate::v0_1::sharing::bindings::heddle::policy::host,
    },"#;
    // A view has hundreds of lists, which are lent and not copied.
    let borrowing = "ownership: Borrowing { duplicate_if_necessary: false },";
    let shared_in_0_2 = shared.replace("v0_1", "v0_2");
    for (version, wit, kind, options) in [
        ("v0_1", heddle_wit::V0_1, "sharing", borrowing),
        ("v0_1", heddle_wit::V0_1, "trust", shared),
        ("v0_2", heddle_wit::V0_2, "sharing", ""),
        ("v0_2", heddle_wit::V0_2, "trust", &shared_in_0_2),
    ] {
        let call = format!(
            r#"wasmtime::component::bindgen!({{
                inline: {wit:?}, world: "{kind}-policy", imports: {{ default: trappable }}, {options}
            }});"#
        );
        fs::write(out.join(format!("{version}_{kind}.rs")), call)?;
    }
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}
