//! Text for people.

use crate::memory::call;
use crate::status::*;
use core::ffi::c_char;
use core::fmt::{self, Write};

/// The version of this header, as `10000 * major + 100 * minor + patch`, for use in `#if`.
pub const LOSSKIT_VERSION_NUMBER: u32 = 101;

/// The version of the library that is linked, such as "0.1.0". A static string.
#[unsafe(no_mangle)]
pub extern "C" fn losskit_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// What a status means. A static string, for any value.
#[unsafe(no_mangle)]
pub extern "C" fn losskit_status_message(status: Status) -> *const c_char {
    let message = match status {
        LOSSKIT_OK => c"success",
        LOSSKIT_ERROR_NULL => c"a required pointer is NULL",
        LOSSKIT_ERROR_MISALIGNED => c"a pointer is not aligned for its type",
        LOSSKIT_ERROR_OVERLAP => c"an output overlaps another argument",
        LOSSKIT_ERROR_OVERFLOW => c"a size does not fit in the address space",
        LOSSKIT_ERROR_LENGTH => c"a buffer has the wrong length",
        LOSSKIT_ERROR_SHAPE => c"a tensor has the wrong shape",
        LOSSKIT_ERROR_LABEL => c"a label is out of range, missing or of the wrong kind",
        LOSSKIT_ERROR_OPTION => c"an option has a value that it cannot take",
        LOSSKIT_ERROR_UNSUPPORTED => c"this function or version cannot work on these arguments",
        LOSSKIT_ERROR_STATE => c"state was not initialized for this use",
        LOSSKIT_ERROR_UNDEFINED => c"the metric is undefined for the examples so far",
        LOSSKIT_ERROR_NOT_SAVED => c"no slot holds an intact copy",
        LOSSKIT_ERROR_MISMATCH => c"the saved copy has another version, tag or parts",
        LOSSKIT_ERROR_STORAGE => c"the storage failed",
        _ => c"unknown status",
    };
    message.as_ptr()
}

/// Describes the refusal that filled `detail`, such as "grad: length is 5, expected 6". The text
/// always ends in NUL; if it had to be cut to `len` bytes, the status is `LOSSKIT_ERROR_LENGTH`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_error_message(
    detail: *const ErrorDetail,
    text: *mut c_char,
    len: usize,
) -> Status {
    unsafe {
        call(core::ptr::null_mut(), |memory| {
            let fault = memory.fault(&"detail", detail)?;
            let text = memory.output(&"text", text.cast::<u8>(), len)?;
            text.fill(0);
            let too_short = Fault::text(LOSSKIT_ERROR_LENGTH, "text", "is too short");
            let (_nul, room) = text.split_last_mut().ok_or(too_short)?;
            write!(Cursor(room.iter_mut()), "{fault}").map_err(|_| too_short)
        })
    }
}

struct Cursor<'a>(core::slice::IterMut<'a, u8>);

impl Write for Cursor<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        text.bytes().try_for_each(|byte| self.0.next().map(|slot| *slot = byte).ok_or(fmt::Error))
    }
}
