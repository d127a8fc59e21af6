//! What the programs in `bin/` need from a board: a way in, a console and a way out.
#![no_std]

#[cfg_attr(target_arch = "arm", path = "board/arm.rs")]
#[cfg_attr(target_arch = "riscv32", path = "board/riscv.rs")]
#[cfg_attr(target_arch = "wasm32", path = "board/wasm.rs")]
#[cfg_attr(target_arch = "x86_64", path = "board/x86.rs")]
pub mod board;

#[cfg(target_os = "none")]
#[path = "board/semihosted.rs"]
mod host;
#[cfg(not(target_os = "none"))]
use board as host;

use core::fmt;

/// Makes `$main`, a `fn() -> losskit::Result<bool>` that says whether all went well, the program.
#[macro_export]
macro_rules! program {
    ($main:path) => {
        #[unsafe(no_mangle)]
        fn firmware_main() -> losskit::Result<bool> {
            $main()
        }
    };
}

/// Prints a line on the host.
#[macro_export]
macro_rules! println {
    ($($argument:tt)*) => { $crate::print_line(format_args!($($argument)*)) };
}

/// What [`println!`] calls.
pub fn print_line(line: fmt::Arguments<'_>) {
    struct Console;
    impl fmt::Write for Console {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            host::write(text);
            Ok(())
        }
    }
    let _ = fmt::write(&mut Console, format_args!("{line}\n"));
}

extern "C" fn run() -> ! {
    unsafe extern "Rust" {
        safe fn firmware_main() -> losskit::Result<bool>;
    }
    host::exit(firmware_main().inspect_err(print_error) == Ok(true))
}

/// Only the operand's name under `no-panic`, because `core` checks an index to print an integer.
pub fn print_error(error: &losskit::Error) {
    if cfg!(feature = "no-panic") {
        println!("error: {}", error.operand());
    } else {
        println!("error: {error}");
    }
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo<'_>) -> ! {
    unsafe extern "C" {
        /// Defined nowhere, so the link succeeds only if this handler is unreachable.
        safe fn panic_is_reachable() -> !;
    }
    if cfg!(feature = "no-panic") {
        panic_is_reachable()
    }
    println!("{info}");
    host::exit(false)
}
