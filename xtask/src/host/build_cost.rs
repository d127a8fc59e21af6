//! Counts the lines of LLVM IR that a release build hands to the optimizer, for the library and for the
//! README's example in a crate of its own. Unlike a time, the count is the same in every run.

use crate::ceiling::at_most;
use crate::parse::{llvm_ir, source};
use crate::shell::{self, Run};
use crate::test_program::OPTIMIZED;
use anyhow::Result;
use std::fs::File;
use std::io::BufReader;
use std::path::Path;
use xshell::{Shell, cmd};

// At most a tenth above the counts of Rust 1.95 on x86-64.
const LIBRARY_CEILING: u64 = 3_050_000;
const EXAMPLE_CEILING: u64 = 1350;

/// Forced inlining is the only work done, since it is what multiplies the vector code.
const UNOPTIMIZED: [&str; 4] = [
    "-Ccodegen-units=1",
    "-Cno-prepopulate-passes",
    "-Cpasses=always-inline globaldce",
    "-Csymbol-mangling-version=v0",
];

pub fn check(sh: &Shell) -> Result<()> {
    let built = shell::target_dir().join("debug");
    let out = sh.create_dir(shell::target_dir().join("build-cost"))?;
    // With `linker-plugin-lto` the library holds bitcode, so no machine code is generated.
    let flags = [&UNOPTIMIZED[..], &["-Clinker-plugin-lto", "--emit"]].concat();
    cmd!(
        sh,
        "cargo rustc -q --locked -p losskit --lib {OPTIMIZED...} -- {flags...} llvm-ir={out}/library.ll"
    )
    .env("CARGO_INCREMENTAL", "0")
    .checked()?;
    cmd!(sh, "rustc - --edition 2024 -L {built}/deps --extern losskit={built}/liblosskit.rlib")
        .args(["-Copt-level=3", &format!("--emit=llvm-ir={}/example.ll", out.display())])
        .args(UNOPTIMIZED)
        .stdin(source::first_example(&sh.read_file("README.md")?)?)
        .checked()?;
    hold(sh, &out, "library", LIBRARY_CEILING).and(hold(sh, &out, "example", EXAMPLE_CEILING))
}

fn hold(sh: &Shell, out: &Path, name: &str, ceiling: u64) -> Result<()> {
    let functions = llvm_ir::function_lengths(BufReader::new(File::open(out.join(format!("{name}.ll")))?))?;
    let total = functions.iter().map(|(lines, _)| lines).sum();
    let verdict = at_most(ceiling, total, &format!("lines of LLVM IR in the {name}"));
    if verdict.is_err() {
        let largest: String =
            functions.iter().take(10).map(|(lines, name)| format!("{lines} {name}\n")).collect();
        println!("Its largest functions:\n{}", cmd!(sh, "c++filt").stdin(largest).read()?);
    }
    verdict
}
