//! Runs the training loop under Node.

use crate::install::rust;
use crate::shell::Run;
use anyhow::Result;
use xshell::{Shell, cmd};

/// The targets are `wasm32-unknown-unknown`, the default, and `wasm32-wasip1`, which also writes files.
pub fn check(sh: &Shell, targets: &[&str]) -> Result<()> {
    super::prepare(sh)?;
    let (cross, work) = (super::target_dir(), sh.create_temp_dir()?);
    let module = work.path().join("train.wasm");
    for target in if targets.is_empty() { &["wasm32-unknown-unknown"] } else { targets } {
        let mut files = None;
        if *target == "wasm32-wasip1" {
            rust::add_wasi(sh)?;
            files = Some(sh.create_dir(work.path().join("files"))?);
        }
        cmd!(sh, "cargo build -q --locked --features train --target {target}").checked()?;
        let built = cross.join(target).join("debug");
        cmd!(
            sh,
            "rustc -L {built}/deps -L {cross}/debug/deps --extern losskit={built}/liblosskit.rlib -o {module}"
        )
        .args(["--edition", "2024", "-Dwarnings", "--target", target, "tools/wasm/train.rs"])
        .checked()?;
        cmd!(sh, "node --no-warnings tools/wasm/run.mjs {module} {files...}").checked()?;
        println!("the training loop runs on {target}");
    }
    Ok(())
}
