//! Prints the figures of docs/learning.md, and fails if one is over its ceiling.

use super::board::Board;
use super::cores::{Core, M0, M4F, RV32IMC};
use crate::ceiling::at_most;
use crate::parse::reports;
use anyhow::{Result, ensure};
use xshell::Shell;

/// Instructions of a step, in floats and in integers.
const STEP_CEILINGS: [(Core, u64, u64); 3] =
    [(M4F, 13_000, 20_000), (M0, 400_000, 26_000), (RV32IMC, 380_000, 18_000)];
const JOB: [&str; 6] = ["job_import", "job_step", "job_forward", "job_export", "job_save", "job_load"];

const FLOATS: &str = "-DIN_FLOATS";
const INTEGERS: &str = "-DIN_INTEGERS";

pub fn check(sh: &Shell) -> Result<()> {
    let table = sh.read_file("examples/data/digits.csv")?;
    let initializers: String = table.lines().skip(1).map(|row| format!("{{{row}}},\n")).collect();
    for (core, in_floats, in_integers) in STEP_CEILINGS {
        let board = Board::new(sh, core)?;
        sh.write_file(board.prefix().join("digits.inc"), &initializers)?;
        board.run(&["examples/firmware/c/layer_costs.c"])?;
        let mut correct: Vec<u64> = vec![];
        for (title, kind, ceiling) in [("floats", FLOATS, in_floats), ("integers", INTEGERS, in_integers)] {
            println!("{}, in {title}", core.name);
            measure_job(&board, kind, ceiling)?;
            let scores = board.output_of(&[kind, "examples/firmware/c/adapt.c"])?;
            print!("{scores}");
            correct.push(reports::figure(&scores, "shifted, adapted")?);
        }
        // A point is 3.6 of the 359.
        at_most(3, correct[0].abs_diff(correct[1]), "digits between the two")?;
    }
    Ok(())
}

fn measure_job(board: &Board, kind: &str, step_ceiling: u64) -> Result<()> {
    let job = [kind, "examples/firmware/c/learning_job.c"];
    let costs = board.output_of(&[&job[..], &["examples/firmware/c/learning_costs.c"]].concat())?;
    let (instructions, stack) = reports::two_numbers(&costs)?;
    at_most(step_ceiling, instructions, "instructions of a step")?;

    // Without an FPU, the floats bring their emulation.
    let has_fpu = board.core == M4F;
    let emulates = !has_fpu && kind == FLOATS;
    board.link_alone(&JOB[..4], &job)?;
    at_most(
        if emulates { 20480 } else { 12288 },
        board.flash_bytes()?,
        "flash to import, step, predict and export",
    )?;

    board.link_alone(&JOB, &job)?;
    println!("flash with saving and loading too: {}", board.flash_bytes()?);
    at_most(4096, board.static_bytes()? + stack, &format!("RAM for all six, with {stack} of stack"))?;
    let routines = board.soft_float_routines()?;
    ensure!(
        has_fpu || routines.is_empty() != emulates,
        "with {kind}, the job's float routines are {routines:?}"
    );
    Ok(())
}
