//! Installs the tools that a task lacks. Written for Debian and Ubuntu on x86-64.

pub mod apt;
pub mod rust;

use crate::shell::{self, Run};
use anyhow::Result;
use std::fs::{self, File};
use std::path::PathBuf;
use xshell::{Shell, cmd};

/// Keeps other processes from installing the same thing, until the file is dropped.
pub fn lock(name: &str) -> Result<File> {
    fs::create_dir_all(shell::cache())?;
    let file = File::create(shell::cache().join(format!("{name}.lock")))?;
    file.lock()?;
    Ok(file)
}

/// Makes a virtual environment with those packages, and returns its folder of programs.
pub fn python_packages(sh: &Shell, name: &str, packages: &[&str]) -> Result<PathBuf> {
    let venv = shell::cache().join(format!("{name}-venv"));
    if !venv.join("bin/pip").exists() {
        cmd!(sh, "python3 -m venv {venv}").checked()?;
    }
    cmd!(sh, "{venv}/bin/pip install -q --no-compile {packages...}").checked()?;
    Ok(venv.join("bin"))
}
