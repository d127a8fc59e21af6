//! The folders and the environment in which tasks run programs.

use anyhow::{Context, Result, bail, ensure};
use std::env;
use std::path::{Path, PathBuf};
use xshell::{Cmd, Shell, cmd};

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("this crate lies in the checkout")
}

pub fn new() -> Result<Shell> {
    let sh = Shell::new()?;
    sh.change_dir(root());
    Ok(sh)
}

/// Where Cargo builds the workspace.
pub fn target_dir() -> PathBuf {
    root().join(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

/// Where tools are installed that the system lacks.
pub fn cache() -> PathBuf {
    let home = || env::home_dir().unwrap_or_default().join(".cache");
    env::var_os("XDG_CACHE_HOME").map_or_else(home, PathBuf::from).join("losskit")
}

/// Removes the variables that match from this process, since a `Shell` can only add some.
pub fn unset(matches: impl Fn(&str) -> bool) {
    for (name, _) in env::vars_os().filter(|(name, _)| name.to_str().is_some_and(&matches)) {
        // SAFETY: Only `ci` starts a thread, and its tasks run in other processes.
        unsafe { env::remove_var(name) };
    }
}

/// `cargo run` describes this crate and its toolchain in variables that would mislead other builds.
pub fn forget_cargo_run() {
    unset(|name| name == "CARGO" || name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"));
}

/// Hides the user's `CARGO_PROFILE_…` settings from a command.
pub fn without_profile(command: Cmd) -> Cmd {
    let names = env::vars_os().map(|(name, _)| name);
    names.filter(|name| name.to_string_lossy().starts_with("CARGO_PROFILE_")).fold(command, Cmd::env_remove)
}

/// A variable's value, unless it is unset or empty.
pub fn setting(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

pub fn prepend_path(sh: &Shell, folder: &Path) -> Result<()> {
    sh.set_var("PATH", format!("{}:{}", folder.display(), sh.var("PATH")?));
    Ok(())
}

pub fn which(sh: &Shell, program: &str) -> Result<PathBuf> {
    env::split_paths(&sh.var("PATH")?)
        .map(|folder| folder.join(program))
        .find(|path| path.is_file())
        .with_context(|| format!("{program} is not on PATH"))
}

/// The files in a folder that have an extension, in order.
pub fn files(sh: &Shell, folder: &str, extension: &str) -> Result<Vec<PathBuf>> {
    let mut files = sh.read_dir(folder)?;
    files.retain(|file| file.extension().is_some_and(|own| own == extension));
    Ok(files)
}

pub fn host_tuple(sh: &Shell) -> Result<String> {
    Ok(cmd!(sh, "rustc --print host-tuple").read()?)
}

/// Makes a repository in `folder` whose `main` is the last commit, and returns its URL. The checkout
/// itself may be shallow or detached.
pub fn publish_head(sh: &Shell, folder: &Path) -> Result<String> {
    let (root, copy) = (root(), folder.join("losskit.git"));
    cmd!(sh, "git init -q --bare --initial-branch main {copy}").checked()?;
    cmd!(sh, "git -C {copy} fetch -q --depth 1 --update-shallow file://{root} HEAD:main").checked()?;
    Ok(format!("file://{}", copy.display()))
}

/// Ways to run a command. None echoes it, and a transcript is its standard output, then its errors.
pub trait Run: Sized {
    /// Whether it succeeded, and its transcript.
    fn attempt(self) -> Result<(bool, String)>;
    /// The transcript of a command that must succeed.
    fn transcript(self) -> Result<String>;
    /// The transcript of a command that must fail.
    fn refusal(self) -> Result<String>;
    /// Runs a command that must succeed, and lets its output through.
    fn checked(self) -> Result<()>;
}

impl Run for Cmd<'_> {
    fn attempt(self) -> Result<(bool, String)> {
        let output = self.ignore_status().output()?;
        Ok((
            output.status.success(),
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into(),
        ))
    }

    fn transcript(self) -> Result<String> {
        let command = self.to_string();
        let (succeeded, text) = self.attempt()?;
        ensure!(succeeded, "`{command}` fails:\n{text}");
        Ok(text)
    }

    fn refusal(self) -> Result<String> {
        let command = self.to_string();
        match self.attempt()? {
            (true, _) => bail!("`{command}` succeeds, and should not"),
            (false, text) => Ok(text),
        }
    }

    fn checked(self) -> Result<()> {
        Ok(self.quiet().run()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wrong_exit_status_is_an_error() -> Result<()> {
        let sh = new()?;
        assert_eq!(cmd!(sh, "sh -c 'echo b >&2; echo a; false'").refusal()?, "a\nb\n");
        assert!(cmd!(sh, "true").refusal().is_err());
        assert!(cmd!(sh, "false").transcript().is_err());
        assert!(cmd!(sh, "false").checked().is_err());
        Ok(())
    }
}
