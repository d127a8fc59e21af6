//! Runs calls and keeps the deepest stack.

use core::hint::black_box;
use firmware::{board, println};
use losskit::Result;

/// In bytes. `f64` doubles every buffer and value, and is emulated on top.
const BUDGET: usize = if cfg!(feature = "double") { 2048 } else { 1024 };

pub struct Meter {
    calls: u32,
    deepest: (usize, &'static str),
    /// The most that calls under the latest name took, so that each name is reported once.
    latest: (usize, &'static str),
    passed: bool,
}

impl Meter {
    pub fn new() -> Self {
        Self { calls: 0, deepest: (0, ""), latest: (0, ""), passed: true }
    }

    /// Counts the closure's own frame too, and so the arguments and the result. A refused call
    /// fails the run, since it would not have reached its full depth.
    pub fn call<R>(&mut self, name: &'static str, mut call: impl FnMut() -> Result<R>) {
        let mut refusal = None;
        let bytes = board::stack_bytes(&mut || refusal = black_box(&call()).as_ref().err().copied());
        self.record(name, bytes, &refusal);
    }

    #[inline(never)]
    fn record(&mut self, name: &'static str, bytes: usize, refusal: &Option<losskit::Error>) {
        if let Some(error) = refusal {
            println!("{name}: {error}");
        }
        if name != self.latest.1 {
            self.report_excess();
            self.latest = (0, name);
        }
        self.calls += 1;
        self.latest.0 = self.latest.0.max(bytes);
        self.deepest = self.deepest.max(self.latest);
        self.passed &= refusal.is_none() && bytes <= BUDGET;
    }

    fn report_excess(&self) {
        if let (bytes, name) = self.latest
            && bytes > BUDGET
        {
            println!("{name}: {bytes} bytes of stack");
        }
    }

    pub fn report(&self) -> bool {
        self.report_excess();
        let (bytes, name) = self.deepest;
        println!("deepest of {} calls: {bytes} bytes of stack, at most {BUDGET} ({name})", self.calls);
        self.passed && self.sees_a_known_frame()
    }

    fn sees_a_known_frame(&self) -> bool {
        (512..600).contains(&board::stack_bytes(&mut || _ = black_box(&mut [0_u32; 128])))
    }
}

/// `call!(meter, function(arguments))` hides each argument and meters the call. Write
/// `call!(meter, Ok function(..))` for one that cannot fail.
macro_rules! call {
    ($meter:ident, Ok $($path:ident)::+($($argument:expr),*)) => {
        $meter.call(stringify!($($path)::+), || Ok($($path)::+($(core::hint::black_box($argument)),*)))
    };
    ($meter:ident, $($path:ident)::+($($argument:expr),*)) => {
        $meter.call(stringify!($($path)::+), || $($path)::+($(core::hint::black_box($argument)),*))
    };
}
pub(crate) use call;
