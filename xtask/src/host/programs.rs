//! Examples, benchmarks and small crates that check themselves.

use crate::install::apt;
use crate::parse::reports;
use crate::shell::{self, Run};
use crate::test_program::OPTIMIZED;
use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

pub fn examples(sh: &Shell) -> Result<()> {
    let digits = cmd!(sh, "cargo run -q {OPTIMIZED...} --example digits").read()?;
    println!("{digits}");
    ensure!(reports::figure::<f64>(&digits, "test accuracy:")? >= 0.95, "the accuracy is under 0.95");
    cmd!(sh, "cargo run -q {OPTIMIZED...} --example accuracy 1001").checked()
}

pub fn instructions(sh: &Shell) -> Result<()> {
    apt::programs(sh, &[("valgrind", "valgrind")])?;
    cmd!(sh, "cargo bench -q {OPTIMIZED...} --bench instructions").checked()
}

pub fn defmt(sh: &Shell) -> Result<()> {
    let target = shell::target_dir();
    cmd!(sh, "cargo run -q --locked --manifest-path tests/defmt/Cargo.toml --target-dir {target}").checked()
}

pub fn candle(sh: &Shell) -> Result<()> {
    super::lint_and_test(sh, "bindings/candle", &shell::target_dir().join("candle"))
}
