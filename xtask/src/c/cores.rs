//! The microcontrollers for which C is compiled, and the boards on which QEMU runs them.

use crate::shell::Run;
use anyhow::Result;
use std::path::Path;
use xshell::{Cmd, Shell, cmd};

/// The cores that have budgets.
pub const BUDGETED: [Core; 3] = [M4F, M0, RV32IMC];

pub const M4F: Core = Core {
    name: "m4f",
    target: "thumbv7em-none-eabihf",
    rust_cpu: None,
    cpu: &["-mcpu=cortex-m4", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"],
    machine: Machine::Arm { qemu: &["mps2-an386"], mhz: 25, vectors: 0, code: 0x8000, ram: 0x2000_0000 },
};
pub const M0: Core = Core {
    name: "m0",
    target: "thumbv6m-none-eabi",
    rust_cpu: None,
    cpu: &["-mcpu=cortex-m0", "-mfloat-abi=soft"],
    machine: Machine::Arm {
        // As much as an RP2040 has, since the tests and their data would not fit a micro:bit.
        qemu: &[
            "microbit",
            "-global",
            "nrf51-soc.sram-size=0x40000",
            "-global",
            "nrf51-soc.flash-size=0x200000",
        ],
        mhz: 16,
        vectors: 0,
        code: 0x8000,
        ram: 0x2000_0000,
    },
};
pub const RV32IMC: Core = Core {
    name: "rv32imc",
    target: "riscv32imc-unknown-none-elf",
    rust_cpu: None,
    cpu: &["-march=rv32imc", "-mabi=ilp32"],
    machine: Machine::RiscV,
};
pub const M4_SOFTFP: Core = Core {
    name: "m4-softfp",
    target: "thumbv7em-none-eabi",
    rust_cpu: Some("cortex-m4"),
    cpu: &["-mcpu=cortex-m4", "-mfloat-abi=softfp", "-mfpu=fpv4-sp-d16"],
    ..M4F
};
pub const M33: Core = Core {
    name: "m33",
    target: "thumbv8m.main-none-eabihf",
    rust_cpu: None,
    cpu: &["-mcpu=cortex-m33", "-mfloat-abi=hard", "-mfpu=fpv5-sp-d16"],
    machine: Machine::Arm {
        qemu: &["mps2-an505"],
        mhz: 20,
        vectors: 0x1000_0000,
        code: 0x1000_8000,
        ram: 0x3800_0000,
    },
};
pub const M55: Core = Core {
    name: "m55",
    cpu: &["-mcpu=cortex-m55", "-mfloat-abi=hard"],
    // QEMU ends the heap with the memory at 0, so the data lies there and the code in the SRAM.
    machine: Machine::Arm { qemu: &["mps3-an547"], mhz: 32, vectors: 0, code: 0x100_0000, ram: 0x1000 },
    ..M33
};
pub const RV32IMAFC: Core = Core {
    name: "rv32imafc",
    target: "riscv32imafc-unknown-none-elf",
    cpu: &["-march=rv32imafc", "-mabi=ilp32f"],
    ..RV32IMC
};

#[derive(Clone, Copy, PartialEq)]
pub struct Core {
    pub name: &'static str,
    pub target: &'static str,
    /// The `target-cpu` that CMake must choose, where the target alone would leave the FPU unused.
    pub rust_cpu: Option<&'static str>,
    /// GCC's flags.
    pub cpu: &'static [&'static str],
    pub machine: Machine,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Machine {
    /// QEMU's name for the board with further options, its clock, and three addresses.
    Arm {
        qemu: &'static [&'static str],
        mhz: u32,
        vectors: u32,
        code: u32,
        ram: u32,
    },
    RiscV,
}

impl Core {
    /// The name of `gcc`, `nm` or the like for this core.
    pub fn tool(&self, name: &str) -> String {
        match self.machine {
            Machine::Arm { .. } => format!("arm-none-eabi-{name}"),
            Machine::RiscV => format!("riscv64-unknown-elf-{name}"),
        }
    }

    pub fn libc(&self) -> &'static str {
        match self.machine {
            Machine::Arm { .. } => "--specs=rdimon.specs",
            Machine::RiscV => "--specs=picolibc.specs",
        }
    }

    pub fn gcc<'s>(&self, sh: &'s Shell) -> Cmd<'s> {
        sh.cmd(self.tool("gcc")).args(self.cpu).arg(self.libc())
    }

    /// The flags that `board.c` and the board's memory need.
    pub fn board_flags(&self) -> Vec<String> {
        match self.machine {
            Machine::Arm { mhz, vectors, code, ram, .. } => vec![
                format!("-DBOARD_MHZ={mhz}"),
                format!("-DBOARD_STACK={:#x}", ram + 0x4000),
                format!("-Wl,-u,vectors,--section-start=.vectors={vectors:#x}"),
                format!("-Wl,-Ttext-segment={code:#x},-Tdata={ram:#x}"),
            ],
            Machine::RiscV => vec![
                "--oslib=semihost".into(),
                "--crt0=semihost".into(),
                "-Wl,--defsym=__flash=0x80000000,--defsym=__flash_size=2M".into(),
                "-Wl,--defsym=__ram=0x80200000,--defsym=__ram_size=2M".into(),
            ],
        }
    }

    /// Runs a program that must succeed, and returns what it printed. The clock counts instructions.
    pub fn emulate(&self, sh: &Shell, program: &Path) -> Result<String> {
        let qemu = match self.machine {
            Machine::Arm { qemu, .. } => cmd!(sh, "timeout 300 qemu-system-arm -M {qemu...} -icount shift=8"),
            Machine::RiscV => cmd!(sh, "timeout 300 qemu-system-riscv32 -M virt -bios none -icount shift=0"),
        };
        qemu.args(["-nographic", "-semihosting", "-kernel"]).arg(program).transcript()
    }
}
