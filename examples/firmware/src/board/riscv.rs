//! RV32IMC on QEMU's `virt` board.

use core::arch::{asm, global_asm};

global_asm!(".section .init, \"ax\"", ".globl _start", "_start: li sp, 0x80100000", "tail {}", sym crate::run);

/// The instructions that `task` executes, and a constant few around it.
#[inline(never)]
pub fn instructions(task: &mut dyn FnMut()) -> u32 {
    let retired = || {
        let count: u32;
        // SAFETY: reads a counter, which machine mode may.
        unsafe { asm!("csrr {}, minstret", out(reg) count) };
        count
    };
    let start = retired();
    core::hint::black_box(task)();
    retired().wrapping_sub(start)
}
