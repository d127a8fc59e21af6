//! The console and exit status of a debugger or emulator.

use semihosting::io::{Write, stdout};

pub(crate) fn write(text: &str) {
    let _ = stdout().and_then(|mut console| console.write_all(text.as_bytes()));
}

pub(crate) fn exit(passed: bool) -> ! {
    semihosting::process::exit(i32::from(!passed))
}
