//! The library's tests.

use crate::install::{self, apt};
use crate::shell::{self, Run};
use crate::test_program::{self, OPTIMIZED, summarize};
use anyhow::{Result, ensure};
use std::path::PathBuf;
use xshell::{Shell, cmd};

/// Selected together, they share one build of the library with the merged program.
const PACKAGES: [&str; 4] = ["-p", "losskit", "-p", "losskit-tests"];

/// Every test target but `train`, which has an allocator of its own, as one program.
fn merged(sh: &Shell) -> Result<PathBuf> {
    let package = super::describe(sh, "losskit-tests")?;
    let mut targets = package.targets("test");
    // Cargo does not look for targets beside a manifest.
    for path in sh.read_dir("tests")? {
        let is_target = path.join("main.rs").exists() || path.extension().is_some_and(|kind| kind == "rs");
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        ensure!(!is_target || targets.contains(&&*name), "tests/Cargo.toml does not list `{name}`");
    }
    targets.retain(|name| !["train", "merged"].contains(name));
    test_program::merged(sh, &targets, &["--all-features"])
}

/// The tests of `cargo test --all-features`, in fewer programs.
pub fn all(sh: &Shell) -> Result<()> {
    cmd!(sh, "cargo test -q --locked {PACKAGES...} --all-features --lib --test train").checked()?;
    cmd!(sh, "cargo test -q --locked {PACKAGES...} --all-features --doc").checked()?;
    sh.cmd(merged(sh)?).checked()
}

/// Without debug assertions more is inlined, so this is other code than `all` runs.
pub fn optimized(sh: &Shell, targets: &[&str]) -> Result<()> {
    let targets = if targets.is_empty() { &["core", "conformance"] } else { targets };
    summarize(sh.cmd(test_program::merged(sh, targets, &OPTIMIZED)?))
}

pub fn old_x86(sh: &Shell) -> Result<()> {
    apt::programs(sh, &[("qemu-x86_64", "qemu-user")])?;
    let program = merged(sh)?;
    for (cpu, backend) in [("qemu64", "sse2"), ("SandyBridge", "sse2"), ("Haswell", "avx2")] {
        println!("{cpu} must select {backend}");
        let tests =
            cmd!(sh, "qemu-x86_64 -cpu {cpu} {program} edge::the_default_backend edge::cross_entropies");
        summarize(tests.env("EXPECTED_BACKEND", backend))?;
    }
    Ok(())
}

/// `PYTHON` may name an interpreter that has both packages already.
pub fn training_files(sh: &Shell) -> Result<()> {
    let packages = ["safetensors==0.8.0", "tensorboard==2.22.0"];
    let python = match shell::setting("PYTHON") {
        Some(python) => python.into(),
        None => install::python_packages(sh, "training-files", &packages)?.join("python"),
    };
    let written = shell::target_dir().join("tmp/train");
    sh.remove_path(&written)?;
    cmd!(sh, "cargo test -q --locked {PACKAGES...} --all-features --test train").checked()?;
    cmd!(sh, "{python} tools/check_training_files.py {written}").checked()
}
