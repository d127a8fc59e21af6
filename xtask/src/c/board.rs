//! Builds C programs for a core against the installed library, measures them and runs them.

use super::cores::{Core, Machine};
use crate::cross;
use crate::parse::binutils;
use crate::shell::{self, Run};
use anyhow::Result;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use xshell::{Cmd, Shell, TempDir, cmd};

pub const BOARD_C: &str = "examples/firmware/c/board/board.c";

/// A core with its library. It holds one program at a time, which the measuring methods describe.
pub struct Board<'s> {
    sh: &'s Shell,
    pub core: Core,
    prefix: TempDir,
}

impl<'s> Board<'s> {
    pub fn new(sh: &'s Shell, core: Core) -> Result<Self> {
        cross::prepare(sh)?;
        let prefix = sh.create_temp_dir()?;
        let install = cmd!(sh, "bindings/c/install --target").arg(core.target).arg(prefix.path());
        shell::without_profile(install).ignore_stdout().checked()?;
        println!("{}", core.name);
        Ok(Self { sh, core, prefix })
    }

    /// Where the library is installed. The folder is on the include path, and goes with the board.
    pub fn prefix(&self) -> &Path {
        self.prefix.path()
    }

    fn elf(&self) -> PathBuf {
        self.prefix().join("program.elf")
    }

    fn link(&self, gcc: Cmd) -> Result<()> {
        gcc.args(["-std=c99", "-Os", "-Wall", "-Wextra", "-Werror", "-ffunction-sections", "-fdata-sections"])
            .args(["-Iexamples/firmware/c/board", &format!("-I{}", self.prefix().display())])
            .args(super::library_flags(self.prefix()))
            .args(["-Wl,--gc-sections", "-o"])
            .arg(self.elf())
            .checked()
    }

    /// Compiles GCC's arguments with the board's code, runs the result, and returns what it printed.
    pub fn output_of(&self, arguments: &[impl AsRef<OsStr>]) -> Result<String> {
        self.link(self.core.gcc(self.sh).args(arguments).args(self.core.board_flags()).arg(BOARD_C))?;
        self.core.emulate(self.sh, &self.elf())
    }

    pub fn run(&self, arguments: &[impl AsRef<OsStr>]) -> Result<()> {
        print!("{}", self.output_of(arguments)?);
        Ok(())
    }

    /// Links what those functions need and nothing else, from the library and GCC's further arguments.
    pub fn link_alone(&self, functions: &[impl AsRef<str>], arguments: &[&str]) -> Result<()> {
        let gcc =
            self.core.gcc(self.sh).args(["-nostartfiles", &format!("-Wl,-e,{}", functions[0].as_ref())]);
        let roots = functions.iter().map(|name| format!("-Wl,--require-defined={}", name.as_ref()));
        let room = (self.core.machine == Machine::RiscV).then_some("-Wl,--defsym=__flash_size=2M");
        self.link(gcc.args(roots).args(room).args(arguments))
    }

    /// What one of the binutils says of the program.
    pub fn inspect(&self, tool: &str, options: &[&str]) -> Result<String> {
        Ok(self.sh.cmd(self.core.tool(tool)).args(options).arg(self.elf()).read()?)
    }

    pub fn flash_bytes(&self) -> Result<u64> {
        binutils::flash_bytes(&self.inspect("size", &[])?)
    }

    pub fn static_bytes(&self) -> Result<u64> {
        binutils::static_bytes(&self.inspect("size", &["-A"])?)
    }

    /// The routines in the program that emulate floats.
    pub fn soft_float_routines(&self) -> Result<Vec<String>> {
        let symbols = self.inspect("nm", &["--demangle", "--defined-only"])?;
        Ok(crate::parse::floats::soft_routines(&symbols).into_iter().map(String::from).collect())
    }
}
