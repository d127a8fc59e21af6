//! Names the conditions of target and compiler that choose the SIMD code.

use std::env::var;

/// What `fearless_simd` asks of a CPU before it runs AVX2.
const X86_64_V3: [&str; 11] =
    ["avx2", "bmi1", "bmi2", "cmpxchg16b", "f16c", "fma", "fxsr", "lzcnt", "movbe", "popcnt", "xsave"];

fn main() {
    let arch = var("CARGO_CFG_TARGET_ARCH").unwrap_or_default();
    let target = var("TARGET").unwrap_or_default();
    let features = var("CARGO_CFG_TARGET_FEATURE").unwrap_or_default();
    let has = |name| features.split(',').any(|feature| feature == name);
    let std = var("CARGO_FEATURE_STD").is_ok();

    // This mirrors the target tables of Cargo.toml.
    let simd = has("sse2") || (arch == "aarch64" && has("neon")) || has("simd128");
    let avx = simd && arch == "x86_64" && (std || X86_64_V3.into_iter().all(has));
    let conditions = [
        ("simd", simd),
        // The AVX2 and AVX-512 backends of `fearless_simd`.
        ("avx", avx),
        // Where those cannot be had but the build has AVX2, `wide` supplies 256-bit vectors.
        ("wide_avx2", has("avx2") && !avx),
        // No microcontroller: there is stack for long buffers, and there may be threads.
        ("hosted", simd || std),
        // Cortex-M0 and M23 have no instruction for the high half of a product.
        ("narrow_multiply", target.starts_with("thumbv6m") || target.starts_with("thumbv8m.base")),
        ("unoptimized", var("OPT_LEVEL").is_ok_and(|level| level == "0")),
        // In older compilers the prefetch intrinsic is `unsafe`; they build without the hint.
        ("safe_prefetch", rustc_minor_version().is_some_and(|minor| minor >= 94)),
    ];
    println!("cargo::rerun-if-changed=build.rs");
    for (name, holds) in conditions {
        println!("cargo::rustc-check-cfg=cfg({name})");
        if holds {
            println!("cargo::rustc-cfg={name}");
        }
    }
}

fn rustc_minor_version() -> Option<u32> {
    let output = std::process::Command::new(var("RUSTC").ok()?).arg("--version").output().ok()?;
    String::from_utf8(output.stdout).ok()?.split('.').nth(1)?.parse().ok()
}
