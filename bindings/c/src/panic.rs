//! What a library without `std` must define to link.

extern "C" fn stop() -> ! {
    unsafe extern "C" {
        safe fn abort() -> !;
    }
    abort()
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    stop()
}

// Under an operating system `core` is built to unwind, and names this function although nothing
// calls it. In assembly it can be hidden, so that it replaces no other library's.
#[cfg(not(target_os = "none"))]
core::arch::global_asm!(
    ".weak rust_eh_personality",
    ".hidden rust_eh_personality",
    ".set rust_eh_personality, {stop}",
    stop = sym stop,
);
