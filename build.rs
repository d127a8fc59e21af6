//! Names the two target conditions that choose the SIMD backends.

use std::env::var;

fn main() {
    let arch = var("CARGO_CFG_TARGET_ARCH").unwrap_or_default();
    let features = var("CARGO_CFG_TARGET_FEATURE").unwrap_or_default();
    let has = |name| features.split(',').any(|feature| feature == name);

    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(simd, avx)");
    // These mirror the target tables of Cargo.toml.
    if has("sse2") || (arch == "aarch64" && has("neon")) || has("simd128") {
        println!("cargo::rustc-cfg=simd");
        if arch == "x86_64" && (has("avx2") || var("CARGO_FEATURE_STD").is_ok()) {
            println!("cargo::rustc-cfg=avx");
        }
    }
}
