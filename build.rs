//! Names the conditions of target and compiler that choose the SIMD code.

use std::env::var;

fn main() {
    let arch = var("CARGO_CFG_TARGET_ARCH").unwrap_or_default();
    let features = var("CARGO_CFG_TARGET_FEATURE").unwrap_or_default();
    let has = |name| features.split(',').any(|feature| feature == name);

    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(simd, avx, safe_prefetch)");
    // These mirror the target tables of Cargo.toml.
    if has("sse2") || (arch == "aarch64" && has("neon")) || has("simd128") {
        println!("cargo::rustc-cfg=simd");
        if arch == "x86_64" && (has("avx2") || var("CARGO_FEATURE_STD").is_ok()) {
            println!("cargo::rustc-cfg=avx");
        }
    }
    // In older compilers the prefetch intrinsic is `unsafe`; they build without the hint.
    if rustc_minor_version().is_some_and(|minor| minor >= 94) {
        println!("cargo::rustc-cfg=safe_prefetch");
    }
}

fn rustc_minor_version() -> Option<u32> {
    let output = std::process::Command::new(var("RUSTC").ok()?).arg("--version").output().ok()?;
    String::from_utf8(output.stdout).ok()?.split('.').nth(1)?.parse().ok()
}
