//! Finds the frames that are on the stack where a call is deepest.
//!
//! SysTick interrupts the call every few instructions and follows the frame pointers, which Rust
//! always keeps on Cortex-M.

use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use firmware::board;

const SYSTICK_CONTROL: *mut u32 = 0xE000_E010 as *mut u32;
const SYSTICK_RELOAD: *mut u32 = 0xE000_E014 as *mut u32;
/// Enabled, interrupting, and on the processor's clock.
const RUNNING: u32 = 0b111;
/// About three instructions.
const TICKS: u32 = 80;
/// What the CPU pushes on an interrupt, the FPU's registers included.
const PUSHED: usize = 104;

static LOWEST: AtomicUsize = AtomicUsize::new(0);
static HIGHEST: AtomicUsize = AtomicUsize::new(0);
static FRAMES: [[AtomicUsize; 2]; 32] = [const { [AtomicUsize::new(0), AtomicUsize::new(0)] }; 32];

/// Runs `task`, and records its frames for [`deepest`].
#[inline(never)]
pub fn record(task: &mut dyn FnMut()) {
    LOWEST.store(usize::MAX, Relaxed);
    HIGHEST.store(board::stack_pointer().addr(), Relaxed);
    // SAFETY: nothing else in this program uses SysTick.
    unsafe {
        SYSTICK_RELOAD.write_volatile(TICKS);
        SYSTICK_CONTROL.write_volatile(RUNNING);
        core::hint::black_box(task)();
        SYSTICK_CONTROL.write_volatile(0);
    }
}

/// For each frame below the stack address `top`, outermost first: its bytes, and an address in its
/// function.
pub fn deepest(top: usize) -> impl Iterator<Item = (usize, usize)> {
    let frames = FRAMES.iter().rev().map(|[bottom, code]| (bottom.load(Relaxed), code.load(Relaxed)));
    frames
        .filter(move |&(bottom, _)| (1..top).contains(&bottom))
        .scan(top, |top, (bottom, code)| Some((core::mem::replace(top, bottom) - bottom, code)))
}

/// A frame pointer leads to the caller's and to the return address, which end the frame.
unsafe extern "C" fn sample(pushed: *const usize, mut frame: *const usize) {
    // SAFETY: the CPU has pushed the program counter and the status, whose bit 9 tells of padding.
    let (mut code, status) = unsafe { (*pushed.add(6), *pushed.add(7)) };
    let mut bottom = pushed.addr() + PUSHED + 4 * (status >> 9 & 1);
    if bottom > LOWEST.load(Relaxed) {
        return;
    }
    LOWEST.store(bottom, Relaxed);
    for slot in &FRAMES {
        let inside = frame.addr() < HIGHEST.load(Relaxed);
        slot[0].store(if inside { bottom } else { 0 }, Relaxed);
        slot[1].store(code, Relaxed);
        if inside {
            // SAFETY: as above. Two bytes before a return address is the call.
            (bottom, code, frame) = unsafe { (frame.add(2).addr(), *frame.add(1) - 2, *frame.cast()) };
        }
    }
}

// The timer stands still in the handler, so that the program gets its turn.
core::arch::global_asm!(
    ".section .text.SysTick, \"ax\"",
    ".globl SysTick",
    ".thumb_func",
    "SysTick:",
    "mov r0, sp",
    "mov r1, r7",
    "push {{r4, lr}}",
    "ldr r4, =0xE000E010",
    "movs r2, #0",
    "str r2, [r4]",
    "str r2, [r4, #8]",
    "mov r2, #0x2000000", // withdraws a tick that came meanwhile
    "str r2, [r4, #0xCF4]",
    "bl {sample}",
    "movs r2, #{running}",
    "str r2, [r4]",
    "pop {{r4, pc}}",
    ".ltorg",
    sample = sym sample,
    running = const RUNNING,
);
