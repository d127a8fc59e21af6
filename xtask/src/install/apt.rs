//! System packages.

use super::lock;
use crate::shell::{self, Run};
use anyhow::Result;
use std::path::Path;
use xshell::{Cmd, Shell, cmd};

fn apt_get(sh: &Shell) -> Result<Cmd<'_>> {
    let noninteractive = ["DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"];
    let is_root = cmd!(sh, "id -u").read()? == "0";
    Ok(if is_root { cmd!(sh, "env") } else { cmd!(sh, "sudo env") }.args(noninteractive))
}

fn install(sh: &Shell, packages: &[&str]) -> Result<()> {
    if !packages.is_empty() {
        let _lock = lock("apt")?;
        apt_get(sh)?.arg("update").checked()?;
        apt_get(sh)?
            .args(["install", "--no-remove", "--no-install-recommends"])
            .args(packages)
            .transcript()?;
    }
    Ok(())
}

/// Installs those of the packages that are missing.
pub fn packages(sh: &Shell, packages: &[&str]) -> Result<()> {
    let format = "${db:Status-Status} ${Package}\n";
    let (_, known) = cmd!(sh, "dpkg-query -Wf {format} {packages...}").attempt()?;
    let is_missing = |package: &&str| !known.lines().any(|line| line == format!("installed {package}"));
    install(sh, &packages.iter().copied().filter(is_missing).collect::<Vec<_>>())
}

/// For each pair of a program and its package, installs the package unless the program is on PATH.
pub fn programs(sh: &Shell, pairs: &[(&str, &str)]) -> Result<()> {
    let missing = pairs.iter().filter(|(program, _)| shell::which(sh, program).is_err());
    install(sh, &missing.map(|(_, package)| *package).collect::<Vec<_>>())
}

/// Unpacks packages into a folder, without installing them.
pub fn unpack(sh: &Shell, packages: &[&str], folder: &Path) -> Result<()> {
    let downloads = sh.create_temp_dir()?;
    let _inside = sh.push_dir(downloads.path());
    cmd!(sh, "apt-get download -qq {packages...}").transcript()?;
    for package in sh.read_dir(".")? {
        cmd!(sh, "dpkg -x {package} {folder}").checked()?;
    }
    Ok(())
}

/// Puts QEMU's Arm and RISC-V boards on PATH.
pub fn qemu_boards(sh: &Shell) -> Result<()> {
    let folder = shell::cache().join("qemu");
    shell::prepend_path(sh, &folder.join("usr/bin"))?;
    let _lock = lock("qemu")?;
    let boards = [("qemu-system-arm", "qemu-system-arm"), ("qemu-system-riscv32", "qemu-system-misc")];
    if programs(sh, &boards).is_ok() {
        return Ok(());
    }
    // They conflict with a backported qemu-utils. Unpacked, they run all the same.
    let libraries =
        ["libcapstone4", "libfdt1", "libibverbs1", "librdmacm1", "libpmem1", "libslirp0", "libvdeplug2"];
    packages(sh, &libraries)?;
    unpack(sh, &boards.map(|(_, package)| package), &folder)
}
