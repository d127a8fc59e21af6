//! The tables of the integer kernels. The macros in `cbindgen.toml` build the same bytes.

use crate::lent::{Arguments, Job, call};
use crate::memory::Plain;
use crate::status::*;
use crate::tensor::{LOSSKIT_DTYPE_I8, LOSSKIT_DTYPE_I16, LOSSKIT_DTYPE_U8};
use losskit::kernel::integer::{self, Quantized};

/// The exponentials for integer logits of one type, scale and zero point. `losskit_exp_table_init` fills
/// one at run time, and `LOSSKIT_EXP_TABLE` defines one at compile time.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ExpTable {
    mark: u32,
    opaque: [u32; 258],
}

/// The sigmoid of every int8 or uint8 logit of one scale and zero point. `losskit_sigmoid_table_init`
/// fills one at run time, and `LOSSKIT_SIGMOID_TABLE` defines one at compile time.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SigmoidTable {
    mark: u32,
    opaque: [u8; 256],
}

// SAFETY: `repr(C)` structs of numbers.
unsafe impl Plain for ExpTable {}
unsafe impl Plain for SigmoidTable {}

/// A type of logits.
pub(crate) trait Logit: Quantized + Plain {
    const DTYPE: u32;
}

impl Logit for i8 {
    const DTYPE: u32 = LOSSKIT_DTYPE_I8;
}

impl Logit for u8 {
    const DTYPE: u32 = LOSSKIT_DTYPE_U8;
}

impl Logit for i16 {
    const DTYPE: u32 = LOSSKIT_DTYPE_I16;
}

/// A mark of four bytes, and then the core's table for logits of type `Q`.
///
/// # Safety
/// It is `repr(C)` and laid out so, and every bit pattern is a `Core`.
pub(crate) unsafe trait Table<Q>: Plain {
    type Core;
    /// Tells a table from other memory. Its bytes are "lk", the layout and the type of the logits.
    const MARK: u32;

    fn rebuild(core: &mut Self::Core, scale: f32, zero_point: i32) -> losskit::Result<()>;
}

// SAFETY: the core's table is `repr(C)`, of 258 words.
unsafe impl<Q: Logit> Table<Q> for ExpTable {
    type Core = integer::ExpTable<Q>;
    const MARK: u32 = 0x6c6b_0100 + Q::DTYPE;

    #[inline(always)]
    fn rebuild(core: &mut Self::Core, scale: f32, zero_point: i32) -> losskit::Result<()> {
        core.rebuild(scale, zero_point)
    }
}

// SAFETY: the core's table is `repr(C)`, of 256 bytes.
unsafe impl<Q: Logit> Table<Q> for SigmoidTable {
    type Core = integer::SigmoidTable<Q>;
    const MARK: u32 = 0x6c6b_0200 + Q::DTYPE;

    #[inline(always)]
    fn rebuild(core: &mut Self::Core, scale: f32, zero_point: i32) -> losskit::Result<()> {
        core.rebuild(scale, zero_point)
    }
}

#[repr(C)]
struct Marked<T> {
    mark: u32,
    core: T,
}

#[inline(always)]
fn marked<Q, T: Table<Q>>(table: *const T) -> *mut Marked<T::Core> {
    const { assert!(size_of::<Marked<T::Core>>() == size_of::<T>()) };
    const { assert!(align_of::<Marked<T::Core>>() == align_of::<T>()) };
    table.cast_mut().cast()
}

/// The core's table, if `table` was built for `Q`.
///
/// # Safety
/// It is an input that has passed its check.
#[inline(always)]
pub(crate) unsafe fn open<'a, Q, T: Table<Q>>(table: *const T) -> Result<&'a T::Core> {
    let table = unsafe { &*marked::<Q, T>(table) };
    if table.mark == T::MARK {
        return Ok(&table.core);
    }
    Err(Fault::text(LOSSKIT_ERROR_STATE, "table", "was not built for this type of logits"))
}

struct Build<T> {
    table: *mut T,
    dtype: u32,
    scale: f32,
    zero_point: i32,
}

impl<T> Build<T> {
    #[inline(always)]
    unsafe fn for_type<Q>(&self) -> Result<()>
    where
        T: Table<Q>,
    {
        let table = unsafe { &mut *marked::<Q, T>(self.table) };
        T::rebuild(&mut table.core, self.scale, self.zero_point)?;
        table.mark = T::MARK;
        Ok(())
    }
}

impl Job for Build<ExpTable> {
    const NAMES: &[&str] = &["table"];

    #[inline(always)]
    fn arguments(&self) -> impl Arguments {
        ().output(self.table, 1)
    }

    #[inline(always)]
    unsafe fn run(&self) -> Result<()> {
        match self.dtype {
            LOSSKIT_DTYPE_I8 => unsafe { self.for_type::<i8>() },
            LOSSKIT_DTYPE_U8 => unsafe { self.for_type::<u8>() },
            LOSSKIT_DTYPE_I16 => unsafe { self.for_type::<i16>() },
            other => Err(Fault::option("dtype", other, "LOSSKIT_DTYPE_I8, _U8 or _I16")),
        }
    }
}

impl Job for Build<SigmoidTable> {
    const NAMES: &[&str] = &["table"];

    #[inline(always)]
    fn arguments(&self) -> impl Arguments {
        ().output(self.table, 1)
    }

    #[inline(always)]
    unsafe fn run(&self) -> Result<()> {
        match self.dtype {
            LOSSKIT_DTYPE_I8 => unsafe { self.for_type::<i8>() },
            LOSSKIT_DTYPE_U8 => unsafe { self.for_type::<u8>() },
            other => Err(Fault::option("dtype", other, "LOSSKIT_DTYPE_I8 or _U8")),
        }
    }
}

/// Fills `table` for logits that stand for `scale * (q - zero_point)`, with no float arithmetic. `dtype`
/// is `LOSSKIT_DTYPE_I8`, `_U8` or `_I16`. `scale` is above 0 and below 256, or below 1 for int16.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_exp_table_init(
    table: *mut ExpTable,
    dtype: u32,
    scale: f32,
    zero_point: i32,
    error: *mut ErrorDetail,
) -> Status {
    unsafe { call(&Build { table, dtype, scale, zero_point }, error) }
}

/// As `losskit_exp_table_init`, for `LOSSKIT_DTYPE_I8` or `_U8`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_sigmoid_table_init(
    table: *mut SigmoidTable,
    dtype: u32,
    scale: f32,
    zero_point: i32,
    error: *mut ErrorDetail,
) -> Status {
    unsafe { call(&Build { table, dtype, scale, zero_point }, error) }
}
