//! The tests and the instruction budgets on AArch64.

use crate::parse::{floats, reports};
use crate::shell::Run;
use crate::test_program::{self, OPTIMIZED, summarize};
use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

pub fn check(sh: &Shell) -> Result<()> {
    super::prepare(sh)?;
    sh.set_var("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER", "aarch64-linux-gnu-gcc");
    sh.set_var("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER", "qemu-aarch64");
    sh.set_var("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUSTFLAGS", "--cfg=without_criterion");
    sh.set_var("QEMU_LD_PREFIX", "/usr/aarch64-linux-gnu");
    let options = [&["--target", "aarch64-unknown-linux-gnu", "--features", "half"], &OPTIMIZED[..]].concat();
    let program = test_program::merged(sh, &["core", "conformance", "edge"], &options)?;
    summarize(cmd!(sh, "qemu-aarch64 {program}").env("EXPECTED_BACKEND", "neon"))?;

    // The log lists the code that ran, under the names of its functions.
    let work = sh.create_temp_dir()?;
    let log = work.path().join("log");
    let traced =
        cmd!(sh, "qemu-aarch64 -d in_asm -D {log} {program} --test-threads=1 edge::int8_output_saturates");
    reports::test_summary(&traced.transcript()?)?;
    let count = floats::neon_multiplications(&sh.read_file(log)?);
    println!("NEON multiplications reached by the int8 softmax: {count}");
    ensure!(count > 0, "the int8 softmax does not use NEON");

    // With the tests selected too, the library's dependencies keep their features, and its build serves again.
    cmd!(sh, "cargo bench -q --locked -p losskit-tests -p losskit-benches --bench instructions {options...}")
        .checked()
}
