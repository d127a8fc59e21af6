//! Cortex-M4F on QEMU's MPS2 board, and Cortex-M0 on its micro:bit.

use core::arch::asm;
use core::hint::black_box;

#[cortex_m_rt::entry]
fn reset() -> ! {
    crate::run()
}

/// The instructions that `task` executes, up to 600,000, and a constant few around it.
#[inline(never)]
pub fn instructions(task: &mut dyn FnMut()) -> u32 {
    const SYSTICK: *mut u32 = 0xE000_E010 as *mut u32;
    const TICKS: u32 = 0xFF_FFFF;
    /// Under `-icount shift=10` an instruction takes 1,024 ns.
    const TICKS_PER_1000: u64 = 1024 * if cfg!(target_abi = "eabihf") { 25 } else { 16 };

    // SAFETY: these are SysTick's control, reload and value registers, and nothing else uses them.
    let ticks = unsafe {
        let [control, reload, value] = [SYSTICK, SYSTICK.add(1), SYSTICK.add(2)];
        reload.write_volatile(TICKS);
        value.write_volatile(0);
        control.write_volatile(0b101);
        while value.read_volatile() == 0 {}
        let start = value.read_volatile();
        black_box(task)();
        start.wrapping_sub(value.read_volatile()) & TICKS
    };
    ((u64::from(ticks) * 1000 + TICKS_PER_1000 / 2) / TICKS_PER_1000) as u32
}

#[inline(always)]
pub fn stack_pointer() -> *mut u32 {
    let pointer;
    // SAFETY: reads a register.
    unsafe { asm!("mov {}, sp", out(reg) pointer) };
    pointer
}

/// The lowest stack address that `task` writes to, within 6 KB, found by painting the stack.
#[inline(never)]
pub fn stack_floor(task: &mut dyn FnMut()) -> usize {
    const WORDS: usize = 3072;
    const PAINT: u32 = 0xC5AC_CE55;
    let (top, mut depth) = (stack_pointer(), 0);
    // SAFETY: no interrupt is enabled, so the memory below the stack pointer is free. The loops
    // call nothing, and so leave it alone themselves.
    unsafe {
        while depth < WORDS {
            depth += 1;
            top.sub(depth).write_volatile(PAINT);
        }
        black_box(task)();
        while depth > 0 && top.sub(depth).read_volatile() == PAINT {
            depth -= 1;
        }
        // A task that went past the paint may have gone any distance.
        if depth == WORDS { 0 } else { top.sub(depth).addr() }
    }
}
