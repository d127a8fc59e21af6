//! The shorter checks of C programs on microcontrollers.

use super::board::Board;
use super::cores::{BUDGETED, M0, M4F};
use crate::ceiling::at_most;
use crate::shell::Run;
use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

/// The commands are those of docs/embedded.md.
pub fn main(sh: &Shell) -> Result<()> {
    let board = Board::new(sh, M4F)?;
    let elf = board.prefix().join("main.elf");
    M4F.gcc(sh)
        .args([
            "-std=c99",
            "-Os",
            "-Wall",
            "-Werror",
            "-Wl,--gc-sections,-u,vectors,--section-start=.vectors=0",
        ])
        .arg("examples/firmware/c/main.c")
        .args(super::library_flags(board.prefix()))
        .arg("-o")
        .arg(&elf)
        .checked()?;
    cmd!(sh, "timeout 20 qemu-system-arm -M mps2-an386 -nographic -semihosting -kernel {elf}").checked()
}

pub fn flat(sh: &Shell) -> Result<()> {
    let board = Board::new(sh, M4F)?;
    for (ceiling, functions) in [
        (4096, &["losskit_classifier_loss"][..]),
        (6144, &["losskit_classifier_evaluate", "losskit_classifier_metrics"]),
    ] {
        board.link_alone(functions, &[])?;
        at_most(ceiling, board.flash_bytes()?, &format!("flash of {}", functions.join(" and ")))?;
    }
    board.run(&["examples/firmware/c/flat.c"])
}

pub fn saved(sh: &Shell) -> Result<()> {
    for core in BUDGETED {
        let board = Board::new(sh, core)?;
        board.link_alone(&["losskit_save", "losskit_load"], &[])?;
        at_most(9000, board.flash_bytes()?, "flash of losskit_save and losskit_load")?;
        let floats = board.soft_float_routines()?;
        ensure!(floats.is_empty(), "saving links {floats:?}");
        board.run(&["examples/firmware/c/saved.c"])?;
        if core == M0 {
            board.link_alone(&["losskit_weighted_sum"], &[])?;
            ensure!(!board.soft_float_routines()?.is_empty(), "the link does not notice float arithmetic");
        }
    }
    Ok(())
}

pub fn suite(sh: &Shell) -> Result<()> {
    for core in BUDGETED {
        let board = Board::new(sh, core)?;
        board.run(&super::suite(sh)?)?;
        board.run(&[super::EXAMPLE])?;
    }
    Ok(())
}
