//! `include_dir!` cannot tell cargo that a file was added to a folder.

fn main() {
    println!("cargo::rerun-if-changed=templates");
    println!("cargo::rerun-if-changed=support");
}
