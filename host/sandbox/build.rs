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
    for (kind, options) in [("sharing", borrowing), ("trust", shared)] {
        let call = format!(
            r#"wasmtime::component::bindgen!({{
                inline: {:?}, world: "{kind}-policy", imports: {{ default: trappable }}, {options}
            }});"#,
            heddle_wit::V0_1
        );
        fs::write(out.join(format!("v0_1_{kind}.rs")), call)?;
    }
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}
