//! The build script of the tests. They name files by their path in the repository, so they are told
//! that the manifest lies at its root.

fn main() {
    println!("cargo::rerun-if-changed=support/build.rs");
    let here = std::env::var("CARGO_MANIFEST_DIR").expect("Cargo sets it");
    println!("cargo::rustc-env=CARGO_MANIFEST_DIR={here}/..");
}
