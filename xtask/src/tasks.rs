//! Every task, with the line that `cargo xtask` prints for it.

use crate::task::{Action, Task};
use crate::{c, ci, cross, host};
use anyhow::Result;
use xshell::Shell;

const fn task(name: &'static str, action: fn(&Shell) -> Result<()>, about: &'static str) -> Task {
    Task { name, about, action: Action::Plain(action) }
}

const fn with(
    name: &'static str,
    arguments: &'static str,
    action: fn(&Shell, &[&str]) -> Result<()>,
    about: &'static str,
) -> Task {
    Task { name, about, action: Action::With(arguments, action) }
}

const fn steps(name: &'static str, steps: &'static [Task], about: &'static str) -> Task {
    Task { name, about, action: Action::Steps(steps) }
}

pub const ALL: &[Task] = &[
    with("ci", "[TASK...]", ci::run, "All that must pass before a change lands, or those tasks, timed"),
    task("format", host::lints::format, "rustfmt, on every crate"),
    task("lints", host::lints::clippy_and_rustdoc, "Clippy and rustdoc, without a warning"),
    task("features", host::lints::features, "Each feature compiles alone"),
    task("rust_version", host::lints::rust_version, "The library compiles with its `rust-version`"),
    task("python", host::lints::python, "ruff and mypy"),
    task("xtask", host::lints::xtask, "Clippy and the unit tests of these tasks"),
    task("tests", host::tests::all, "The library's tests and doctests, with all features"),
    with("optimized_tests", "[TEST...]", host::tests::optimized, "The core and conformance tests, optimized"),
    task("old_x86", host::tests::old_x86, "Older x86 CPUs select the right backend"),
    task("training_files", host::tests::training_files, "safetensors and TensorBoard read our files"),
    task("examples", host::programs::examples, "The examples `digits` and `accuracy` give good results"),
    task("instructions", host::programs::instructions, "The hot paths keep their budgets on AVX2"),
    task("defmt", host::programs::defmt, "Every form of error decodes through defmt"),
    task("candle", host::programs::candle, "Clippy and the tests of the candle binding"),
    with("api", "[--update]", host::api::check, "The API keeps the release's, and matches api/"),
    task("compat", host::compat::rust, "The first release's Rust program and files still work"),
    task("package", host::package::check, "The crate packs without a warning, and runs the README's example"),
    task("build_cost", host::build_cost::check, "The LLVM IR of a release build keeps its ceilings"),
    with("fuzz", "[SECONDS [NAME...]]", host::fuzz::run, "Fuzzes each target; briefly without arguments"),
    with("wasm", "[TARGET...]", cross::wasm::check, "The training loop runs under Node"),
    steps("cross", CROSS, "The library on other CPUs, in emulators"),
    task("c_lints", c::lint, "The C header is fresh; Clippy and the Rust tests of the binding"),
    task("c_compat", host::compat::c, "The first release's C program still works"),
    task("mpi", c::mpi, "Two MPI ranks merge to the results of one process"),
    steps("c_library", C_LIBRARY, "The C library, as it is installed"),
    steps("c_programs", C_PROGRAMS, "C programs on Cortex-M4F, Cortex-M0 and RV32IMC"),
    steps("linking", LINKING, "The ways of docs/linking.md that need a cross compiler"),
];

const CROSS: &[Task] = &[
    task("values", cross::firmware::values, "Known values on each CPU"),
    task("digits", cross::firmware::digits, "A classifier trains on the Cortex-M4F"),
    task("instructions", cross::firmware::instructions, "Instruction budgets of the microcontrollers"),
    task("flash", cross::firmware::flash, "Flash that the calls add to a program"),
    task("coverage", cross::whole_api::coverage, "`whole_api` calls every public function of the core"),
    task("no_panic", cross::whole_api::no_panic, "None of those can panic"),
    task("stack", cross::whole_api::stack, "Their stack budgets; EVERY_CALL=1 prints each call's"),
    task("c_main", c::programs::main, "The C firmware of docs/embedded.md"),
    steps("c_programs", C_PROGRAMS, "The task `c_programs`"),
    task("linking", c::linking::targets, "The first step of the task `linking`"),
    task("neon", cross::neon::check, "Tests and instruction budgets on AArch64"),
    task("avx2", cross::firmware::avx2, "AVX2 without `std`"),
    task("x87", cross::x87, "The library refuses to compile for x87"),
    task("lint", cross::firmware::lint, "Clippy, on the firmware"),
];

const C_LIBRARY: &[Task] = &[
    task("hosted", c::hosted::with_std, "With `std`: the suite, pkg-config, CMake and `install` itself"),
    task("freestanding", c::hosted::without_std, "Without `std`, in a prefix that was moved"),
    task("cortex_m4", c::cortex_m4::check, "On the Cortex-M4F: the suite, no panic path, flash"),
];

const C_PROGRAMS: &[Task] = &[
    task("flat", c::programs::flat, "Instructions, stack and flash of the flat calls"),
    task("integer", c::integer::check, "Budgets of the integer kernels, which link no floats"),
    task("learning", c::learning::check, "The figures of docs/learning.md"),
    task("saved", c::programs::saved, "Flash and stack of saving and loading"),
    task("suite", c::programs::suite, "The C test suite and example"),
];

const LINKING: &[Task] = &[
    task("targets", c::linking::targets, "CMake derives the Rust target from the C flags"),
    task("cortex_m", c::linking::cortex_m, "Cortex-M4 with soft-float calls, M33 and M55"),
    task("fetched", c::linking::fetched, "RV32IMAFC, through FetchContent"),
    task("armv7", c::linking::armv7, "32-bit Arm Linux"),
    task("unworked", c::linking::unworked, "Cargo's own archive links as `install` advises"),
];
