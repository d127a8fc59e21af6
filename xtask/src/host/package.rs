//! Packages the crate. Then a new crate outside the checkout runs the README's example twice: depending
//! on the unpacked package, and on the last commit through a git URL.

use crate::ceiling::at_most;
use crate::parse::{cargo, source};
use crate::shell::{self, Run};
use anyhow::{Result, ensure};
use std::path::Path;
use xshell::{Shell, cmd};

const CEILING_KIB: u64 = 544;

pub fn check(sh: &Shell) -> Result<()> {
    // As in this checkout, so that its compiled dependencies serve again.
    sh.set_var("CARGO_TARGET_DIR", shell::target_dir());
    sh.set_var("CARGO_PROFILE_DEV_DEBUG", "false");
    let folder = sh.create_temp_dir()?;
    let work = folder.path();
    let unpacked = sh.create_dir(work.join("unpacked"))?;
    pack_and_unpack(sh, work, &unpacked)?;
    let repository = shell::publish_head(sh, work)?;

    let readme = sh.read_file(unpacked.join("README.md"))?;
    let run_example = |name: &str, dependency: &[&str]| -> Result<String> {
        let project = work.join(name);
        cmd!(sh, "cargo new -q --vcs none {project}").checked()?;
        let _inside = sh.push_dir(project);
        sh.write_file("src/main.rs", source::first_example(&readme)?)?;
        cmd!(sh, "cargo add -q {dependency...}").checked()?;
        let output = cmd!(sh, "cargo run -q").read()?;
        println!("{name}: {output}");
        Ok(output)
    };
    let from_package = run_example("from-package", &["--path", "../unpacked"])?;
    let from_git = run_example("from-git", &["--git", &repository, "losskit"])?;
    let loss = from_package.strip_prefix("loss ");
    ensure!(
        loss.is_some_and(|loss| loss.starts_with(|c: char| c.is_ascii_digit())),
        "the example printed no loss"
    );
    ensure!(from_git == from_package, "the two differ");
    Ok(())
}

fn pack_and_unpack(sh: &Shell, work: &Path, unpacked: &Path) -> Result<()> {
    // The example's build is the verification.
    let log = cmd!(sh, "cargo package --locked --allow-dirty --no-verify --color never")
        .arg("--target-dir")
        .arg(work)
        .transcript()?;
    ensure!(!log.lines().any(|line| line.starts_with("warning")), "cargo package warns:\n{log}");
    let version = super::describe(sh, "losskit")?.version()?;
    let archive = work.join(format!("package/losskit-{version}.crate"));
    at_most(CEILING_KIB, archive.metadata()?.len().div_ceil(1024), "KiB in the package")?;
    let listing = cmd!(sh, "tar -tzf {archive}").read()?;
    let stray = cargo::stray_files(&listing);
    ensure!(stray.is_empty(), "{stray:?} are packed, and are not source, licence or documentation");
    cmd!(sh, "tar -xzf {archive} -C {unpacked} --strip-components 1").checked()
}
