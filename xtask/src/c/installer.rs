//! Checks `bindings/c/install` on a machine that lacks things.

use crate::shell::{self, Run};
use anyhow::{Result, ensure};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use xshell::{Cmd, Shell, cmd};

/// Fills a folder with all that `install` may use: Rust, its linker, and POSIX utilities from BusyBox.
pub fn few_tools(sh: &Shell, folder: PathBuf) -> Result<PathBuf> {
    sh.create_dir(&folder)?;
    for tool in ["cargo", "rustc", "cc", "ld"] {
        symlink(shell::which(sh, tool)?, folder.join(tool))?;
    }
    for tool in ["sh", "cat", "cp", "dd", "dirname", "ln", "mkdir", "mv", "rm", "sed", "tr", "wc"] {
        symlink(shell::which(sh, "busybox")?, folder.join(tool))?;
    }
    Ok(folder)
}

/// The command that installs into `prefix` with nothing but `tools` on PATH.
pub fn with_only<'s>(sh: &'s Shell, tools: &Path, prefix: &Path) -> Cmd<'s> {
    cmd!(sh, "{tools}/sh bindings/c/install {prefix}").env("PATH", tools)
}

pub fn finds_what_it_lacks(sh: &Shell, scratch: &Path, prefix: &Path) -> Result<()> {
    let (unused, host) = (scratch.join("unused"), shell::host_tuple(sh)?);
    let refuses_early = |message: &str, install: Cmd| {
        let output = install.env("CARGO_TARGET_DIR", &unused).refusal()?;
        ensure!(
            output.contains(&format!("install: {message}")),
            "install does not say `{message}` but: {output}"
        );
        ensure!(!unused.join(&host).exists(), "install builds before it says `{message}`");
        Ok(())
    };
    let tools = few_tools(sh, scratch.join("fewer"))?;
    for (tool, message) in [("cc", "Rust cannot build"), ("dd", "not on PATH: dd")] {
        std::fs::remove_file(tools.join(tool))?;
        refuses_early(message, with_only(sh, &tools, prefix))?;
    }
    refuses_early("true cannot rewrite", cmd!(sh, "bindings/c/install {prefix}").env("OBJCOPY", "true"))?;
    refuses_early("cannot write to", cmd!(sh, "bindings/c/install {prefix}/include/losskit.h"))
}
