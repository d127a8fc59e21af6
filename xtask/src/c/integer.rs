//! Holds the integer kernels to their budgets from C on each core, and proves that they link no floats.

use super::board::Board;
use super::cores::{BUDGETED, M4F, RV32IMC};
use crate::ceiling::at_most;
use crate::parse::floats;
use crate::shell::Run;
use anyhow::{Result, ensure};
use xshell::Shell;

const KERNELS: [&str; 5] =
    ["softmax", "log_softmax", "sigmoid", "sparse_softmax_cross_entropy", "sigmoid_cross_entropy"];

pub fn check(sh: &Shell) -> Result<()> {
    let mut functions = vec!["losskit_exp_table_init".to_owned(), "losskit_sigmoid_table_init".to_owned()];
    for kernel in KERNELS {
        functions.extend(["int8", "uint8", "int16"].map(|number| format!("losskit_{kernel}_{number}")));
    }
    for core in BUDGETED {
        let board = Board::new(sh, core)?;
        board.run(&["examples/firmware/c/integer.c"])?;
        for function in &functions {
            board.link_alone(&[function], &[])?;
            let ceiling = if function.contains("sparse") { 2432 } else { 2048 };
            at_most(ceiling, board.flash_bytes()?, &format!("flash of {function}"))?;
        }
        board.link_alone(&functions, &[])?;
        let floats = float_arithmetic(&board)?;
        ensure!(floats.is_empty(), "the integer kernels link {floats:?}");
        board.link_alone(&["losskit_softmax_to_int8"], &[])?;
        ensure!(!float_arithmetic(&board)?.is_empty(), "the floats of losskit_softmax_to_int8 go unnoticed");
        println!("no float arithmetic is linked");
        if core == RV32IMC {
            bad_tables_do_not_compile(sh, &board)?;
        }
    }
    Ok(())
}

fn float_arithmetic(board: &Board) -> Result<Vec<String>> {
    let mut found = board.soft_float_routines()?;
    if board.core == M4F {
        found.extend(
            floats::fpu_instructions(&board.inspect("objdump", &["-d"])?).into_iter().map(String::from),
        );
    }
    Ok(found)
}

fn bad_tables_do_not_compile(sh: &Shell, board: &Board) -> Result<()> {
    let compile = |table: &str| {
        let gcc =
            board.core.gcc(sh).args(["-fsyntax-only", "-xc", "-", "-I"]).arg(board.prefix().join("include"));
        gcc.stdin(format!("#include <losskit.h>\n{table};\n"))
    };
    compile("LOSSKIT_EXP_TABLE(t, LOSSKIT_DTYPE_I16, 0.5, 128)").transcript()?;
    for table in [
        "LOSSKIT_EXP_TABLE(t, LOSSKIT_DTYPE_I16, 1, 0)",
        "LOSSKIT_EXP_TABLE(t, LOSSKIT_DTYPE_I8, 0.5, 128)",
        "LOSSKIT_SIGMOID_TABLE(t, LOSSKIT_DTYPE_I16, 0.5, 0)",
    ] {
        ensure!(!compile(table).attempt()?.0, "{table} compiles");
    }
    Ok(())
}
