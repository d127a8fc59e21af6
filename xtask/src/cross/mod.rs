//! Runs the library on other CPUs, in emulators. These tasks print the figures of docs/embedded.md.

pub mod firmware;
pub mod neon;
pub mod wasm;
pub mod whole_api;

use crate::install::{apt, rust};
use crate::shell::{self, Run};
use anyhow::{Context, Result};
use std::path::PathBuf;
use xshell::{Shell, cmd};

const PACKAGES: &str = "qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross gcc-arm-none-eabi \
    libnewlib-arm-none-eabi gcc-riscv64-unknown-elf picolibc-riscv64-unknown-elf cmake make \
    bochs bochs-term bochsbios vgabios";

/// One folder for every build for other CPUs and for C, so that none is made twice.
pub fn target_dir() -> PathBuf {
    shell::root().join("target/cross")
}

/// Puts the emulators, the cross compilers and the Rust of the budgets on PATH.
pub fn prepare(sh: &Shell) -> Result<()> {
    // It would replace the flags of the firmware's configuration.
    shell::unset(|name| name == "RUSTFLAGS");
    sh.set_var("CARGO_TARGET_DIR", target_dir());
    apt::packages(sh, &PACKAGES.split(' ').collect::<Vec<_>>())?;
    apt::programs(sh, &[("node", "nodejs")])?;
    apt::qemu_boards(sh)?;
    rust::switch_to_cross(sh)
}

pub fn x87(sh: &Shell) -> Result<()> {
    prepare(sh)?;
    let target = "i586-unknown-linux-gnu";
    rust::add_target(sh, target, "core", "0")?;
    let log = cmd!(sh, "cargo check -q --locked --no-default-features --target {target}").refusal()?;
    let refusal = log.lines().find(|line| line.starts_with("error: ") && line.contains("x87"));
    println!("{}", refusal.with_context(|| format!("the build fails for another reason:\n{log}"))?);
    Ok(())
}
