//! Builds several test targets as one program, which compiles much faster, and runs such programs.

use crate::parse;
use crate::shell::Run;
use anyhow::{Context, Result};
use std::path::PathBuf;
use xshell::{Cmd, Shell, cmd};

/// Cargo's arguments to compile losskit as a release would, on dependencies that are built already.
pub const OPTIMIZED: [&str; 4] = ["--profile", "dev", "--config", ".ci/optimized.toml"];

/// One codegen unit takes the least CPU time.
pub fn merged(sh: &Shell, targets: &[impl AsRef<std::ffi::OsStr>], options: &[&str]) -> Result<PathBuf> {
    let crate_root = cmd!(sh, ".ci/merge-tests {targets...}").read()?;
    let messages = cmd!(sh, "cargo rustc -q --locked -p losskit-tests --test merged {options...}")
        .args(["--message-format", "json-render-diagnostics", "--", "-Ccodegen-units=1"])
        .env("MERGED_TESTS", crate_root)
        .read()?;
    parse::cargo::test_executable(&messages)
}

/// Shows a test program's summary, or all its output if it fails or runs no test.
pub fn summarize(program: Cmd) -> Result<()> {
    let output = program.transcript()?;
    println!("{}", parse::reports::test_summary(&output).with_context(|| output.clone())?);
    Ok(())
}
