//! The tasks that run on this machine's own CPU.

pub mod api;
pub mod build_cost;
pub mod compat;
pub mod fuzz;
pub mod lints;
pub mod package;
pub mod programs;
pub mod tests;

use crate::parse::cargo::Package;
use crate::shell::Run;
use anyhow::Result;
use xshell::{Shell, cmd};

/// A package of the workspace in which the shell stands.
fn describe(sh: &Shell, package: &str) -> Result<Package> {
    Package::find(&cmd!(sh, "cargo metadata --no-deps --format-version 1").read()?, package)
}

/// Runs the tests of a crate outside the workspace, with Clippy as its compiler. `cargo clippy` would
/// go through all its dependencies again.
pub fn lint_and_test(sh: &Shell, folder: &str, target_dir: &std::path::Path) -> Result<()> {
    let _inside = sh.push_dir(folder);
    cmd!(sh, "cargo test -q --locked --target-dir {target_dir}")
        .envs([("RUSTC_WORKSPACE_WRAPPER", "clippy-driver"), ("CLIPPY_ARGS", "-Dwarnings")])
        .checked()
}
