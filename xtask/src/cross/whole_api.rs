//! Proves that the core cannot panic, and measures its stack, with a firmware that calls all of it.

use super::firmware::{Firmware, enter};
use crate::parse::reports;
use crate::shell::{self, Run};
use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

const LEVELS: [&str; 2] = ["3", "s"];

fn whole_api(level: &str) -> Firmware<'_> {
    Firmware::on_m4("whole_api", level, "no-panic")
}

/// The proof holds only for what is called, so every public function of the core must be.
pub fn coverage(sh: &Shell) -> Result<()> {
    enter(sh)?;
    // Whether the run keeps its budgets is for `stack` to say.
    let (_, calls) = whole_api("s").emulator(sh)?.attempt()?;
    cmd!(sh, "python3").arg(shell::root().join("tools/check_whole_api.py")).stdin(calls).checked()
}

pub fn no_panic(sh: &Shell) -> Result<()> {
    enter(sh)?;
    for level in LEVELS {
        Firmware::on_m4("whole_api", level, "no-panic,double").build(sh).checked()?;
        whole_api(level).build(sh).checked()?;
        println!("no panic path in f32 or f64 at opt-level {level}");
    }
    let log = Firmware::on_m4("flash", "s", "planted-panic").build(sh).refusal()?;
    let complaint = "undefined symbol: panic_is_reachable";
    ensure!(log.contains(complaint), "a planted panic fails for another reason:\n{log}");
    println!("with a planted panic: {complaint}");
    Ok(())
}

pub fn stack(sh: &Shell) -> Result<()> {
    enter(sh)?;
    for level in LEVELS {
        println!("opt-level {level}");
        let firmware = whole_api(level);
        let (passed, output) = firmware.emulator(sh)?.attempt()?;
        for line in output.lines().filter(|line| !line.starts_with("called ")) {
            match reports::stack_frame(line) {
                Some((bytes, address)) => println!("{bytes:>18} {}", function_at(sh, &firmware, address)?),
                None => println!("{line}"),
            }
        }
        ensure!(passed, "whole_api fails at opt-level {level}");
    }
    Ok(())
}

fn function_at(sh: &Shell, firmware: &Firmware, address: u64) -> Result<String> {
    let (elf, address) = (firmware.elf(), format!("{address:x}"));
    let place = cmd!(sh, "arm-none-eabi-addr2line -Cfe {elf} {address}").read()?;
    Ok(place.lines().next().unwrap_or_default().replace("losskit::", ""))
}
