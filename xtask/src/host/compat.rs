//! Builds the programs that were written against the first release with the present library, and runs them.

use crate::c;
use crate::shell::{self, Run};
use anyhow::Result;
use xshell::{Shell, cmd};

pub fn rust(sh: &Shell) -> Result<()> {
    // The crate's own versions and folder, so that its compiled dependencies serve again.
    sh.copy_file("Cargo.lock", "tests/compat/rust")?;
    sh.change_dir("tests/compat");
    let (target, work) = (shell::target_dir(), sh.create_temp_dir()?);
    let written = work.path().join("stored").display().to_string();
    for arguments in [&[][..], &["read", "stored"], &["write", &written], &["read", &written]] {
        cmd!(sh, "cargo run -q --manifest-path rust/Cargo.toml --target-dir {target} -- {arguments...}")
            .checked()?;
    }
    Ok(())
}

pub fn c(sh: &Shell) -> Result<()> {
    let folder = c::install_for_host(sh)?;
    let (work, original) = (folder.path(), shell::root().join("tests/compat/c/compat.c"));
    // The original finds the release's header beside it, and so stands for a program that is not
    // recompiled. The copy finds the present one.
    sh.copy_file(&original, work)?;
    for source in [original, work.join("compat.c")] {
        let library = c::library_flags(work);
        cmd!(sh, "cc -std=c99 -Wall -Wextra {source} {library...} -Wl,-rpath,{work}/lib -o {work}/compat")
            .checked()?;
        cmd!(sh, "{work}/compat").checked()?;
    }
    Ok(())
}
