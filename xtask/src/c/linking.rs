//! Links the C library in the ways of docs/linking.md that need a cross compiler, and runs the results.

use super::board::BOARD_C;
use super::cores::{Core, M4_SOFTFP, M4F, M33, M55, RV32IMAFC};
use super::{EXAMPLE, OWN_LIBM};
use crate::cross;
use crate::install::{apt, rust};
use crate::parse::binutils::supplied_by;
use crate::shell::{self, Run};
use anyhow::{Context, Result, ensure};
use std::path::Path;
use xshell::{Cmd, Shell, cmd};

/// CMake's name for a system, and its C compiler.
type Toolchain<'a> = (&'a str, &'a str);
const ARM: Toolchain = ("Generic", "arm-none-eabi-gcc");
const RISCV: Toolchain = ("Generic", "riscv64-unknown-elf-gcc");

/// The command that configures the test project into `work`, under a toolchain file.
fn configure<'s>(sh: &'s Shell, work: &Path, (system, compiler): Toolchain, flags: &str) -> Result<Cmd<'s>> {
    let settings = [
        ("CMAKE_SYSTEM_NAME", system),
        ("CMAKE_C_COMPILER", &shell::which(sh, compiler)?.display().to_string()),
        ("CMAKE_C_FLAGS_INIT", flags),
        ("CMAKE_TRY_COMPILE_TARGET_TYPE", "STATIC_LIBRARY"),
    ];
    let file = work.join("toolchain.cmake");
    sh.write_file(&file, settings.map(|(name, value)| format!("set({name} \"{value}\")\n")).concat())?;
    Ok(cmd!(sh, "cmake -S bindings/c/tests/cmake -B {work} -DCMAKE_TOOLCHAIN_FILE={file}"))
}

fn derives(answer: &str, configure: Cmd) -> Result<()> {
    let log = configure.transcript()?;
    let expected = format!("-- losskit: Rust target {answer}");
    ensure!(log.lines().any(|line| line == expected), "CMake should derive {answer}:\n{log}");
    Ok(())
}

fn build(sh: &Shell, work: &Path) -> Result<()> {
    cmd!(sh, "cmake --build {work}").transcript()?;
    // The test project does not ask for --gc-sections itself.
    super::links_only_what_it_calls(sh, &work.join("example"))
}

pub fn targets(sh: &Shell) -> Result<()> {
    cross::prepare(sh)?;
    let options = "-DOPTIONS=$<$<COMPILE_LANGUAGE:C>:-mcpu=cortex-m7>;-mfloat-abi=hard";
    for (answer, toolchain, flags, argument) in [
        ("thumbv6m-none-eabi", ARM, "-mcpu=cortex-m0plus -flto", None),
        ("thumbv7m-none-eabi", ARM, "-mcpu=cortex-m3", None),
        ("thumbv7em-none-eabi", ARM, "-mcpu=cortex-m4", None),
        ("thumbv7em-none-eabihf", ARM, "", Some(options)),
        ("thumbv8m.base-none-eabi", ARM, "-mcpu=cortex-m23", None),
        (
            "thumbv8m.main-none-eabi, for cortex-m33",
            ARM,
            "-march=armv8-m.main+fp+dsp -mfloat-abi=softfp",
            None,
        ),
        ("riscv32imc-unknown-none-elf", RISCV, "-march=rv32imac -mabi=ilp32", None),
        ("aarch64-unknown-linux-gnu", ("Linux", "aarch64-linux-gnu-gcc"), "", None),
        ("armv7r-none-eabi", ARM, "-mcpu=cortex-r5", Some("-DLOSSKIT_TARGET=armv7r-none-eabi")),
    ] {
        let work = sh.create_temp_dir()?;
        derives(answer, configure(sh, work.path(), toolchain, flags)?.args(argument))?;
    }
    for (message, toolchain, flags, argument) in [
        ("knows no Rust target", ARM, "", None),
        ("knows no Rust target", RISCV, "-march=rv32imafdc -mabi=ilp32d", None),
        ("is neither", ARM, "", Some("-DLOSSKIT_TARGET=wasm32-unknown-unknown")),
    ] {
        let work = sh.create_temp_dir()?;
        let log = configure(sh, work.path(), toolchain, flags)?.args(argument).refusal()?;
        let unwrapped = log.split_whitespace().collect::<Vec<_>>().join(" ");
        ensure!(unwrapped.contains(message), "CMake should say `{message}`:\n{log}");
    }
    println!("CMake derives the Rust target, or says that it cannot");
    Ok(())
}

fn through_cmake(sh: &Shell, core: Core, arguments: &[String]) -> Result<()> {
    println!("{}", core.name);
    rust::add_target(sh, core.target, "core", "3")?;
    let folder = sh.create_temp_dir()?;
    let (work, root) = (folder.path(), shell::root().display());
    let flags = format!("{} {} -Os {}", core.cpu.join(" "), core.libc(), core.board_flags().join(" "));
    let suite: Vec<_> = super::suite(sh)?.iter().map(|file| file.display().to_string()).collect();
    let cmake = configure(sh, work, ("Generic", &core.tool("gcc")), &flags)?
        .args([format!("-DBOARD={root}/{BOARD_C}"), format!("-DSUITE={}", suite.join(";"))])
        .args(arguments);
    derives(&core.rust_cpu.map_or(core.target.into(), |cpu| format!("{}, for {cpu}", core.target)), cmake)?;
    build(sh, work)?;
    for program in ["suite", "example"] {
        print!("{}", core.emulate(sh, &work.join(program))?);
    }
    // Software arithmetic would give the same results, many times slower.
    let archive = cmd!(sh, "find {work} -name liblosskit.a").read()?;
    let needed = sh.cmd(core.tool("nm")).args(["-u", &archive]).read()?;
    ensure!(
        !needed.contains("__aeabi_fmul") && !needed.contains("__mulsf3"),
        "the library does not use the FPU"
    );
    Ok(())
}

pub fn cortex_m(sh: &Shell) -> Result<()> {
    cross::prepare(sh)?;
    [M4_SOFTFP, M33, M55].into_iter().try_for_each(|core| through_cmake(sh, core, &[]))
}

pub fn fetched(sh: &Shell) -> Result<()> {
    cross::prepare(sh)?;
    let folder = sh.create_temp_dir()?;
    through_cmake(sh, RV32IMAFC, &[format!("-DREPOSITORY={}", shell::publish_head(sh, folder.path())?)])
}

pub fn armv7(sh: &Shell) -> Result<()> {
    cross::prepare(sh)?;
    apt::packages(sh, &["gcc-arm-linux-gnueabihf", "libc6-dev-armhf-cross"])?;
    let (target, gcc) = ("armv7-unknown-linux-gnueabihf", "arm-linux-gnueabihf-gcc");
    // Optimizing would prove nothing more about linking.
    rust::add_target(sh, target, "std,panic_abort", "0")?;
    let level = "CARGO_PROFILE_RELEASE_OPT_LEVEL";
    sh.set_var(level, shell::setting(level).unwrap_or("0".into()));
    sh.set_var("QEMU_LD_PREFIX", "/usr/arm-linux-gnueabihf");
    let folder = sh.create_temp_dir()?;
    let (prefix, work) = (folder.path(), folder.path().join("cmake"));
    cmd!(sh, "bindings/c/install --target {target} {prefix}").checked()?;
    let (suite, library) = (super::suite(sh)?, super::library_flags(prefix));
    cmd!(sh, "{gcc} {suite...} {library...} -Wl,-rpath,{prefix}/lib -o {prefix}/suite").checked()?;
    cmd!(sh, "qemu-arm {prefix}/suite").checked()?;
    configure(sh, &work, ("Linux", gcc), "")?.transcript()?;
    build(sh, &work)?;
    cmd!(sh, "qemu-arm {work}/example").checked()
}

/// Follows the advice that `install` gives when it cannot rework an archive.
pub fn unworked(sh: &Shell) -> Result<()> {
    cross::prepare(sh)?;
    let (target, folder) = (M4F.target, sh.create_temp_dir()?);
    let (work, elf) = (folder.path(), folder.path().join("program"));
    let advice =
        cmd!(sh, "bindings/c/install --target {target} {work}/unused").env("OBJCOPY", "true").refusal()?;
    let cargo =
        advice.lines().find(|line| line.starts_with("  cargo ")).context("install advises no command")?;
    cmd!(sh, "sh -c {cargo}' --quiet'").env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "s").checked()?;

    let search = format!("-L{}/{target}/release", cross::target_dir().display());
    let link = |arguments: [&str; 3]| {
        M4F.gcc(sh)
            .args(M4F.board_flags())
            .args([BOARD_C, "-Ibindings/c/include", "-fno-builtin", "-Wl,--gc-sections,-y,fmodf", &search])
            .args(arguments)
            .arg("-o")
            .arg(&elf)
    };
    let (_, trace) = link([OWN_LIBM, "-llosskit_c", "-lm"]).attempt()?;
    ensure!(supplied_by("liblosskit_c", &trace).contains(&"fmodf"), "the trace misses Rust's fmodf");
    let trace = link([OWN_LIBM, "-lm", "-llosskit_c"]).transcript()?;
    ensure!(
        supplied_by("libm.a", &trace).contains(&"fmodf"),
        "the archive replaces the math library before it"
    );
    link([EXAMPLE, "-lm", "-llosskit_c"]).transcript()?;
    print!("{}", M4F.emulate(sh, &elf)?);
    println!("Cargo's own archive links as install advises");
    Ok(())
}
