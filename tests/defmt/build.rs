//! The address of a format string is its number, so those start at 1 and are never relocated.

fn main() {
    println!("cargo::rustc-link-arg=-T{}/host.x", env!("CARGO_MANIFEST_DIR"));
    println!("cargo::rustc-link-arg=-no-pie");
}
