//! The C library on the Cortex-M4F: its symbols, the suite, the absence of panics, and its flash.

use super::board::Board;
use super::cores::M4F;
use super::{EXAMPLE, library_flags, symbols};
use crate::ceiling::at_most;
use crate::parse::binutils;
use crate::shell::Run;
use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};
use xshell::{Cmd, Shell, cmd};

const FLASH_CEILINGS: [(&str, u64); 8] = [
    ("losskit_weighted_sum", 2000),
    ("losskit_sparse_softmax_cross_entropy", 4700),
    ("losskit_softmax_to_int8", 9100),
    ("losskit_optimizer_update", 10800),
    ("losskit_loss_softmax_cross_entropy", 25400),
    ("losskit_loss_softmax_cross_entropy_ex", 38700),
    ("losskit_head_evaluate", 41400),
    ("losskit_head_evaluate_ex", 51300),
];

const GCC: &str = "arm-none-eabi-gcc";
const SMALL: [&str; 2] = ["-Os", "-Wl,--gc-sections"];
const STARTUP: [&str; 3] =
    ["--specs=rdimon.specs", "bindings/c/tests/cortex_m4.c", "-Wl,-u,vectors,--section-start=.vectors=0"];

pub fn check(sh: &Shell) -> Result<()> {
    let board = Board::new(sh, M4F)?;
    let prefix = board.prefix();
    let flags = &[M4F.cpu, &SMALL, &STARTUP].concat();
    symbols::exports_only_the_header(sh, &prefix.join("lib/liblosskit.a"))?;
    symbols::replaces_nothing(sh, M4F.target, prefix, GCC, flags)?;

    let mut suite = super::suite(sh)?;
    suite.extend(["-std=c99", "-Wall", "-Wextra", "-Werror"].map(PathBuf::from));
    for arguments in [suite, vec![EXAMPLE.into()], vec!["bindings/c/tests/stack.c".into()]] {
        let library = library_flags(prefix);
        cmd!(sh, "{GCC} {flags...} {arguments...} {library...} -o {prefix}/program").checked()?;
        cmd!(sh, "timeout 60 qemu-system-arm -M mps2-an386 -nographic -semihosting -kernel {prefix}/program")
            .checked()?;
    }

    let declared = symbols::declared(sh)?;
    let declared: Vec<_> = declared.iter().map(String::as_str).collect();
    cannot_panic(sh, prefix, &declared)?;
    for (function, ceiling) in FLASH_CEILINGS {
        let size = inspect(sh, prefix, &[function], &["size"])?;
        at_most(ceiling, binutils::flash_bytes(&size)?, &format!("flash of {function}"))?;
    }
    only_ex_links_layouts(sh, prefix, &declared)
}

/// Links those functions alone into `part`. A call to `abort` is left undefined.
fn link<'s>(sh: &'s Shell, prefix: &Path, functions: &[&str]) -> Cmd<'s> {
    let (cpu, entry, library) = (M4F.cpu, functions[0], library_flags(prefix));
    let roots = functions.iter().map(|name| format!("-Wl,-u,{name}"));
    cmd!(
        sh,
        "{GCC} {cpu...} {SMALL...} -nostartfiles -Wl,-e,{entry} {roots...} {library...} -o {prefix}/part"
    )
    .arg("-Wl,--wrap=abort")
}

/// What one of the binutils, with its options, says of those functions alone.
fn inspect(sh: &Shell, prefix: &Path, functions: &[&str], tool: &[&str]) -> Result<String> {
    link(sh, prefix, functions).arg("-Wl,--defsym,__wrap_abort=0").checked()?;
    Ok(sh.cmd(M4F.tool(tool[0])).args(&tool[1..]).arg(prefix.join("part")).read()?)
}

/// The panic handler calls `abort`, so a link without that symbol has no panic path.
fn cannot_panic(sh: &Shell, prefix: &Path, declared: &[&str]) -> Result<()> {
    // Built for size, `core` keeps a bounds check in its printing of integers.
    let functions: Vec<_> =
        declared.iter().copied().filter(|name| *name != "losskit_error_message").collect();
    link(sh, prefix, &functions).transcript().context("a function can panic")?;
    let planted = prefix.join("aborts.c");
    sh.write_file(&planted, "void abort(void); void aborts(void) { abort(); }\n")?;
    let complaint = link(sh, prefix, &["aborts"]).arg(planted).refusal()?;
    ensure!(complaint.contains("__wrap_abort"), "the link does not notice abort: {complaint}");
    Ok(())
}

fn only_ex_links_layouts(sh: &Shell, prefix: &Path, declared: &[&str]) -> Result<()> {
    let links_layouts = |functions: &[&str]| -> Result<bool> {
        Ok(inspect(sh, prefix, functions, &["nm", "-C"])?.contains("losskit_c::strided"))
    };
    ensure!(links_layouts(&["losskit_head_loss_ex"])?, "the link does not notice layouts");
    let plain: Vec<_> = declared.iter().copied().filter(|name| !name.ends_with("_ex")).collect();
    ensure!(!links_layouts(&plain)?, "a function without _ex links layouts");
    Ok(())
}
