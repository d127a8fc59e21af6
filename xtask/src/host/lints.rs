//! Formatters, linters, and builds that need only compile.

use crate::install;
use crate::shell::{self, Run};
use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

/// No feature of losskit. With `wide/std` that dependency is not checked again, and our code is the same.
pub const CORE_ONLY: [&str; 3] = ["--no-default-features", "--features", "wide/std"];

pub fn format(sh: &Shell) -> Result<()> {
    let mut formatted = true;
    for manifest in cmd!(sh, "git ls-files *Cargo.toml").read()?.lines() {
        formatted &= cmd!(sh, "cargo fmt --check --manifest-path {manifest}").checked().is_ok();
    }
    ensure!(formatted, "rustfmt would change the code above");
    Ok(())
}

pub fn clippy_and_rustdoc(sh: &Shell) -> Result<()> {
    cmd!(sh, "cargo clippy -q --locked --all-features --all-targets -- -D warnings").checked()?;
    cmd!(sh, "cargo doc -q --no-deps --all-features").env("RUSTDOCFLAGS", "-D warnings").checked()
}

/// Other tasks build `defmt`, `half`, `std` and `train` alone. `ci` fails on any warning.
pub fn features(sh: &Shell) -> Result<()> {
    cmd!(sh, "cargo clippy -q -p losskit {CORE_ONLY...} -- -D warnings").checked()?;
    for feature in ["ndarray", "serde", "rayon"] {
        cmd!(sh, "cargo check -q -p losskit {CORE_ONLY...} --features {feature}").checked()?;
    }
    Ok(())
}

pub fn rust_version(sh: &Shell) -> Result<()> {
    let version = super::describe(sh, "losskit")?.rust_version()?;
    install::rust::switch_to(sh, &version)?;
    // Apart, since two compilers in one folder undo each other's work.
    sh.set_var("CARGO_TARGET_DIR", shell::target_dir().join("rust-version"));
    sh.set_var("RUSTFLAGS", "-Dwarnings");
    cmd!(sh, "cargo check -q --locked --all-features").checked()?;
    cmd!(sh, "cargo check -q --locked -p losskit {CORE_ONLY...}").checked()?;
    println!("losskit compiles with Rust {version}");
    Ok(())
}

pub fn python(sh: &Shell) -> Result<()> {
    let bin = install::python_packages(sh, "lint", &["ruff==0.17.8", "mypy==2.5.0", "numpy==2.4.6"])?;
    let (tools, peers) = (shell::files(sh, "tools", "py")?, shell::files(sh, "benches/peers", "py")?);
    cmd!(sh, "{bin}/ruff check . .ci/merge-tests").checked()?;
    cmd!(sh, "{bin}/mypy --disallow-untyped-defs --ignore-missing-imports {tools...} .ci/merge-tests")
        .checked()?;
    cmd!(sh, "{bin}/mypy --config-file benches/peers/mypy.ini {peers...}").checked()
}

pub fn xtask(sh: &Shell) -> Result<()> {
    cmd!(sh, "cargo clippy -q --locked -p xtask --all-targets -- -D warnings").checked()?;
    cmd!(sh, "cargo test -q --locked -p xtask").checked()
}
