//! Freestanding x86-64 under `runners/bochs`.

use core::arch::{asm, global_asm};

const CONSOLE: u16 = 0xE9;
const SHUTDOWN: u16 = 0x8900;

// On this target `core` expects the C library and an unwinder to define these.
global_asm!(
    ".section .init, \"ax\"",
    ".globl _start, memcpy, memmove, memset, memcmp, bcmp, rust_eh_personality",
    "_start: call {start}",
    "rust_eh_personality: ud2",
    "memmove: cmp rdi, rsi; jbe memcpy",
    "  mov rax, rdi; mov rcx, rdx; lea rsi, [rsi + rdx - 1]; lea rdi, [rdi + rdx - 1]",
    "  std; rep movsb; cld; ret",
    "memcpy: mov rax, rdi; mov rcx, rdx; rep movsb; ret",
    "memset: mov r8, rdi; mov eax, esi; mov rcx, rdx; rep stosb; mov rax, r8; ret",
    "memcmp: bcmp: mov rcx, rdx; xor eax, eax; repe cmpsb; seta al; sbb eax, 0; ret",
    ".text",
    start = sym start,
);

extern "C" fn start() -> ! {
    write("\nBEGIN\n");
    crate::run()
}

fn send(port: u16, text: &str) {
    for byte in text.bytes() {
        // SAFETY: Bochs listens on both ports, and neither touches memory.
        unsafe { asm!("out dx, al", in("dx") port, in("al") byte) };
    }
}

pub(crate) fn write(text: &str) {
    send(CONSOLE, text);
}

pub(crate) fn exit(passed: bool) -> ! {
    write(if passed { "END passed\n" } else { "END failed\n" });
    loop {
        send(SHUTDOWN, "Shutdown");
    }
}
