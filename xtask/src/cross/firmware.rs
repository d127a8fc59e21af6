//! The programs of examples/firmware.

use crate::ceiling::at_most;
use crate::install::rust::BARE_TARGETS;
use crate::parse::binutils;
use crate::shell::Run;
use anyhow::{Result, ensure};
use std::path::PathBuf;
use xshell::{Cmd, Shell, cmd};

const M4: &str = "thumbv7em-none-eabihf";
const X86: &str = "x86_64-unknown-linux-gnu";

/// One build of a program.
pub struct Firmware<'a> {
    program: &'a str,
    target: &'a str,
    /// The `opt-level`; 0 is the dev profile.
    level: &'a str,
    options: Vec<&'a str>,
}

impl<'a> Firmware<'a> {
    fn new(program: &'a str, target: &'a str, level: &'a str) -> Self {
        Self { program, target, level, options: if level == "0" { vec![] } else { vec!["--release"] } }
    }

    pub fn on_m4(program: &'a str, level: &'a str, features: &'a str) -> Self {
        let mut firmware = Self::new(program, M4, level);
        firmware.options.extend(["--features", features]);
        firmware
    }

    fn with_options<'s>(&self, cargo: Cmd<'s>) -> Cmd<'s> {
        cargo
            .args(["-q", "--locked", "--target", self.target, "--bin", self.program])
            .args(&self.options)
            .env("CARGO_PROFILE_RELEASE_OPT_LEVEL", self.level)
    }

    pub fn build<'s>(&self, sh: &'s Shell) -> Cmd<'s> {
        self.with_options(cmd!(sh, "cargo build"))
    }

    /// Builds the program, and returns the command that runs it. A fault would hang the emulator.
    pub fn emulator<'s>(&self, sh: &'s Shell) -> Result<Cmd<'s>> {
        self.build(sh).checked()?;
        Ok(self.with_options(cmd!(sh, "timeout 600 cargo run")))
    }

    /// Where the last optimized build of the program lies.
    pub fn elf(&self) -> PathBuf {
        super::target_dir().join(self.target).join("release").join(self.program)
    }

    fn flash_bytes(&self, sh: &Shell) -> Result<u64> {
        self.build(sh).checked()?;
        binutils::flash_bytes(&cmd!(sh, "arm-none-eabi-size").arg(self.elf()).read()?)
    }
}

/// Cargo finds the firmware's runners and flags only from inside its folder.
pub fn enter(sh: &Shell) -> Result<()> {
    super::prepare(sh)?;
    sh.change_dir("examples/firmware");
    Ok(())
}

pub fn values(sh: &Shell) -> Result<()> {
    enter(sh)?;
    // Optimizing the vector backends would take minutes.
    let unoptimized = [("wasm32-unknown-unknown", "0"), (X86, "0")];
    for (target, level) in BARE_TARGETS.map(|target| (target, "3")).into_iter().chain(unoptimized) {
        println!("{target}");
        Firmware::new("known_values", target, level).emulator(sh)?.checked()?;
    }
    Ok(())
}

pub fn digits(sh: &Shell) -> Result<()> {
    enter(sh)?;
    Firmware::new("digits", M4, "3").emulator(sh)?.checked()
}

pub fn instructions(sh: &Shell) -> Result<()> {
    enter(sh)?;
    for (target, level) in BARE_TARGETS.map(|target| (target, "3")).into_iter().chain([(M4, "s")]) {
        println!("{target}, opt-level {level}");
        Firmware::new("instructions", target, level).emulator(sh)?.checked()?;
    }
    Ok(())
}

pub fn flash(sh: &Shell) -> Result<()> {
    enter(sh)?;
    for (ceiling, title, level, program, features) in [
        (4096, "the kernels", "3", "flash", "no-panic"),
        (4096, "the kernels", "s", "flash", "no-panic"),
        (8192, "a loss on a packed matrix", "s", "flash_loss", "no-panic"),
        (24576, "a loss on any operands", "s", "flash_loss", "no-panic,general"),
    ] {
        let with = Firmware::on_m4(program, level, features).flash_bytes(sh)?;
        let without = Firmware::on_m4(program, level, "no-panic,baseline").flash_bytes(sh)?;
        ensure!(with > without, "the baseline of {title} is no smaller than the program");
        at_most(ceiling, with - without, &format!("opt-level {level}, flash of {title}"))?;
    }
    Ok(())
}

/// Without `std`, these two features alone must select AVX2. The flags follow those of the firmware.
pub fn avx2(sh: &Shell) -> Result<()> {
    enter(sh)?;
    let flags = format!("target.{X86}.rustflags=['-Ctarget-cpu=x86-64', '-Ctarget-feature=+avx2,+fma']");
    let mut firmware = Firmware::new("known_values", X86, "0");
    firmware.options.extend(["--config", &flags]);
    let output = firmware.emulator(sh)?.transcript()?;
    print!("{output}");
    ensure!(output.lines().any(|line| line.starts_with("backend avx2:")), "AVX2 is not selected");
    Ok(())
}

pub fn lint(sh: &Shell) -> Result<()> {
    enter(sh)?;
    // The release profile has the build scripts and macros already.
    cmd!(sh, "cargo clippy -q --locked --release -- -D warnings").checked()
}
