//! Checks the C interface as `bindings/c/install` leaves it.

mod board;
mod cmake_package;
mod cores;
pub mod cortex_m4;
pub mod hosted;
mod installer;
pub mod integer;
pub mod learning;
pub mod linking;
pub mod programs;
mod symbols;

use crate::install::apt;
use crate::parse::source;
use crate::shell::{self, Run};
use crate::{cross, host};
use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};
use xshell::{Shell, TempDir, cmd};

const CBINDGEN_VERSION: &str = "0.29.4";
const EXAMPLE: &str = "bindings/c/example/example.c";
/// Fails if `sqrtf` or `fmodf` is not the C library's.
const OWN_LIBM: &str = "bindings/c/tests/own_libm.c";

/// The files of the C test suite.
fn suite(sh: &Shell) -> Result<Vec<PathBuf>> {
    let mut suite = vec![];
    for file in shell::files(sh, "bindings/c/tests", "c")? {
        if source::defines_c_test(&sh.read_file(&file)?) {
            suite.push(file);
        }
    }
    Ok(suite)
}

/// The compiler's arguments for the library that is installed in `prefix`.
pub fn library_flags(prefix: &Path) -> [String; 4] {
    let prefix = prefix.display();
    [format!("-I{prefix}/include"), format!("-L{prefix}/lib"), "-llosskit".into(), "-lm".into()]
}

/// Level 3, which users get, takes minutes to compile; set the variable to check that build. Debug
/// assertions make the suite also meet overflow checks and those of `core` on pointers.
fn unoptimized(sh: &Shell) {
    if shell::setting("CARGO_PROFILE_RELEASE_OPT_LEVEL").is_none() {
        sh.set_var("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0");
        sh.set_var("CARGO_PROFILE_RELEASE_DEBUG_ASSERTIONS", "true");
    }
}

/// Installs the build that `c_library hosted` makes, so that they share it. Returns the prefix.
pub fn install_for_host(sh: &Shell) -> Result<TempDir> {
    sh.set_var("CARGO_TARGET_DIR", cross::target_dir());
    unoptimized(sh);
    let prefix = sh.create_temp_dir()?;
    cmd!(sh, "bindings/c/install").arg(prefix.path()).ignore_stdout().checked()?;
    Ok(prefix)
}

pub fn mpi(sh: &Shell) -> Result<()> {
    // With `ip`, the example can keep its launcher off the machine's network.
    apt::packages(sh, &["gcc", "libopenmpi-dev", "openmpi-bin", "iproute2"])?;
    let prefix = install_for_host(sh)?;
    cmd!(sh, "examples/mpi/run").arg(prefix.path()).checked()
}

pub fn lint(sh: &Shell) -> Result<()> {
    header_is_fresh(sh)?;
    // Beside losskit's own tests, whose dependencies serve again.
    host::lint_and_test(sh, "bindings/c", &shell::target_dir())
}

fn header_is_fresh(sh: &Shell) -> Result<()> {
    let _inside = sh.push_dir("bindings/c");
    let folder = shell::cache().join("cbindgen");
    shell::prepend_path(sh, &folder.join("bin"))?;
    if cmd!(sh, "cbindgen --version").read().ok() != Some(format!("cbindgen {CBINDGEN_VERSION}")) {
        cmd!(sh, "cargo install -q --locked --debug --root {folder} cbindgen@{CBINDGEN_VERSION}")
            .args(["--config", "profile.dev.debug=false"])
            .checked()?;
    }
    let fresh = cmd!(sh, "cbindgen --quiet").output()?.stdout;
    cmd!(sh, "diff include/losskit.h -")
        .stdin(fresh)
        .checked()
        .context("stale header: run `cbindgen -o include/losskit.h` in bindings/c")
}

/// A program that evaluates no head must not link the code for one.
fn links_only_what_it_calls(sh: &Shell, example: &Path) -> Result<()> {
    let symbols = cmd!(sh, "nm {example}").read()?;
    ensure!(!symbols.contains("losskit_head_evaluate"), "{} links unused functions", example.display());
    Ok(())
}
