//! Runs calls and keeps the deepest stack.

use crate::frames;
use core::fmt::{self, Write};
use core::hint::black_box;
use firmware::{board, print_error, println};
use losskit::{Error, Result};

/// `call!(meter, function(arguments))` meters a call on hidden arguments. Write `Ok function(..)`
/// for one that cannot fail, and `name => function(..)` to report it under another name.
///
/// It goes through a hidden pointer, so that none of the function's frame joins the caller's.
/// The compiler's name for the function is printed, as evidence of the call.
macro_rules! call {
    (@any $argument:expr) => { _ };
    (@run $meter:ident, $name:expr, $function:expr, ($($argument:expr),*), $refusal:expr) => {{
        $meter.call($name, |called| {
            let function = $function;
            *called = core::any::type_name_of_val(&function);
            let function: fn($(call!(@any $argument)),*) -> _ = function;
            let result = core::hint::black_box(function)($(core::hint::black_box($argument)),*);
            (firmware::board::stack_pointer().addr(), $refusal(result))
        })
    }};
    ($meter:ident, Ok $($path:ident)::+($($argument:expr),*)) => {
        call!(@run $meter, stringify!($($path)::+), $($path)::+, ($($argument),*), |_| None)
    };
    ($meter:ident, $name:ident => $($path:ident)::+($($argument:expr),*)) => {
        call!(@run $meter, $name, $($path)::+, ($($argument),*), Result::err)
    };
    ($meter:ident, $($path:ident)::+($($argument:expr),*)) => {
        call!(@run $meter, stringify!($($path)::+), $($path)::+, ($($argument),*), Result::err)
    };
}
pub(crate) use call;

/// `each!(meter, Type: first(arguments), second(arguments))` meters functions that cannot fail.
macro_rules! each {
    ($meter:ident, $type:ty: $($function:ident($($argument:expr),*)),+) => {{$(
        let name = concat!(stringify!($type), "::", stringify!($function));
        call!(@run $meter, name, <$type>::$function, ($($argument),*), |_| None);
    )+}};
}
pub(crate) use each;

/// `build!(meter, Type: new(arguments).option(value))` meters a constructor and each of its options,
/// and gives the value with all of them.
macro_rules! build {
    ($meter:ident, $type:ty: $new:ident($($first:expr),*) $(.$option:ident($($argument:expr),*))*) => {{
        let new = || <$type>::$new($($first),*);
        $crate::meter::each!($meter, $type: $new($($first),*) $(, $option(new() $(, $argument)*))*);
        new()$(.$option($($argument),*))*
    }};
}
pub(crate) use build;

pub type Calls = fn(&mut Meter) -> Result<()>;

#[derive(Default)]
pub struct Meter {
    /// Bytes and name, since the last report.
    deepest: (usize, &'static str),
    /// Whether this round only prints the frames of the deepest call of the last.
    tracing: bool,
    /// The calls of this round so far, and the position of the deepest among them.
    calls: usize,
    position: usize,
    refused: bool,
}

impl Meter {
    /// `call` names the function, and returns the stack pointer that it called with and any error. An
    /// error fails the run, because a refused call does not reach its full depth.
    pub fn call(
        &mut self,
        name: &'static str,
        call: impl FnOnce(&mut &'static str) -> (usize, Option<Error>),
    ) {
        let (mut call, mut called) = (Some(call), "");
        self.measure(name, &mut || call.take().map_or((0, None), |call| call(&mut called)));
        self.announce(called);
    }

    /// The output is what `tools/check_whole_api.py` reads.
    #[inline(never)]
    fn announce(&self, function: &str) {
        if !self.tracing {
            println!("called {function}");
        }
    }

    #[inline(never)]
    fn measure(&mut self, name: &'static str, call: &mut dyn FnMut() -> (usize, Option<Error>)) {
        let mut outcome = (0, None);
        self.calls += 1;
        if self.tracing {
            if self.calls != self.position {
                call();
                return;
            }
            frames::record(&mut || outcome = call());
            for (bytes, code) in frames::deepest(outcome.0) {
                println!("frame {} {}", Decimal(bytes), Decimal(code));
            }
            return;
        }
        let floor = board::stack_floor(&mut || outcome = call());
        let bytes = outcome.0.saturating_sub(floor);
        if let Some(error) = &outcome.1 {
            println!("{name} was refused");
            print_error(error);
        }
        if option_env!("EVERY_CALL").is_some() {
            println!("  {name}: {}", Decimal(bytes));
        }
        if bytes > self.deepest.0 {
            (self.deepest, self.position) = ((bytes, name), self.calls);
        }
        self.refused |= outcome.1.is_some();
    }

    /// Prints the deepest stack of `calls`, with its frames, and returns whether it is within `ceiling`.
    pub fn report(&mut self, title: &str, ceiling: usize, calls: Calls) -> Result<bool> {
        (self.calls, self.tracing) = (0, false);
        calls(self)?;
        let (bytes, name) = core::mem::take(&mut self.deepest);
        let verdict = if bytes <= ceiling { "at most" } else { "MORE THAN" };
        println!("{title:14}{} bytes of stack ({name}), {verdict} {}", Decimal(bytes), Decimal(ceiling));
        (self.calls, self.tracing) = (0, true);
        calls(self)?;
        self.tracing = false;
        Ok(bytes <= ceiling)
    }

    /// Whether no call was refused, and a frame of known size reads correctly.
    pub fn is_sound(&mut self) -> bool {
        fn frame_of_512_bytes() {
            black_box(&mut [0_u32; 128]);
        }
        call!(self, Ok frame_of_512_bytes());
        (512..560).contains(&self.deepest.0) && !self.refused
    }
}

/// Prints an integer without the index check that `core` has in doing so.
struct Decimal(usize);

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 >= 10 {
            Self(self.0 / 10).fmt(f)?;
        }
        f.write_char(char::from(b'0' + (self.0 % 10) as u8))
    }
}
