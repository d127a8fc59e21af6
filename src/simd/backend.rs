//! Which backend runs, and the one place that enters it.

use core::fmt;

/// An instruction set that the kernels can run on.
///
/// With `std` on x86-64 the widest one that the CPU has is picked at run time. Everywhere else it
/// is fixed by the target. Results differ between backends only within the error bounds.
///
/// ```
/// println!("backend: {}", losskit::Backend::current());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Backend {
    /// One lane, for CPUs without SIMD.
    Scalar,
    /// x86's 128-bit vectors.
    Sse2,
    /// Arm's 128-bit vectors, on AArch64.
    Neon,
    /// WebAssembly's 128-bit vectors.
    Simd128,
    /// AVX2 with FMA: Haswell, Zen and later.
    Avx2,
    /// AVX-512: Ice Lake, Zen 4 and later.
    Avx512,
}

impl Backend {
    /// The backend that calls on this thread use.
    pub fn current() -> Self {
        Engine::current().backend()
    }

    /// Its name in lower case, such as `"avx2"`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Scalar => "scalar",
            Self::Sse2 => "sse2",
            Self::Neon => "neon",
            Self::Simd128 => "simd128",
            Self::Avx2 => "avx2",
            Self::Avx512 => "avx512",
        }
    }

    /// Every backend that this CPU and build can run, the default first.
    ///
    /// ```
    /// use losskit::Backend;
    /// assert_eq!(Backend::available().next(), Some(Backend::current()));
    /// ```
    #[cfg(feature = "std")]
    pub fn available() -> impl Iterator<Item = Self> {
        Engine::available().map(Engine::backend)
    }

    /// Runs `task` with this thread's calls on this backend, to compare or reproduce results.
    /// `None`, without running it, if the backend is not [available](Self::available).
    ///
    /// ```
    /// use losskit::{Backend, kernel};
    /// assert_eq!(Backend::Scalar.run(|| kernel::sum(&[1.0, 2.0])), Some(3.0));
    /// ```
    #[cfg(feature = "std")]
    pub fn run<R>(self, task: impl FnOnce() -> R) -> Option<R> {
        Engine::available().find(|engine| engine.backend() == self).map(|engine| engine.run(task))
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A backend with the proof that it can run.
#[derive(Clone, Copy)]
pub(crate) enum Engine {
    Scalar,
    #[cfg(simd)]
    Portable,
    #[cfg(avx)]
    Avx2(fearless_simd::Avx2),
    #[cfg(avx)]
    Avx512(fearless_simd::Avx512),
}

#[cfg(feature = "std")]
std::thread_local! {
    static CHOSEN: core::cell::Cell<Option<Engine>> = const { core::cell::Cell::new(None) };
}

impl Engine {
    #[inline]
    pub(crate) fn current() -> Self {
        #[cfg(feature = "std")]
        return CHOSEN.get().unwrap_or_else(Self::choose);
        #[cfg(not(feature = "std"))]
        Self::widest()
    }

    #[cfg(feature = "std")]
    #[cold]
    fn choose() -> Self {
        CHOSEN.set(Some(Self::widest()));
        Self::widest()
    }

    #[inline]
    fn widest() -> Self {
        #[cfg(avx)]
        {
            use fearless_simd::Level;
            let level = Level::try_detect().unwrap_or(Level::baseline());
            if let Some(engine) = level.as_avx512().map(Self::Avx512).or(level.as_avx2().map(Self::Avx2)) {
                return engine;
            }
        }
        #[cfg(simd)]
        return Self::Portable;
        #[cfg(not(simd))]
        Self::Scalar
    }

    /// The next narrower backend, with this one's register size in bytes.
    #[inline(always)]
    fn narrower(self) -> Option<(Self, usize)> {
        match self {
            Self::Scalar => None,
            #[cfg(simd)]
            Self::Portable => Some((Self::Scalar, size_of::<<f32 as super::Element>::Portable>())),
            #[cfg(avx)]
            Self::Avx2(_) => Some((Self::Portable, 32)),
            #[cfg(avx)]
            Self::Avx512(proof) => {
                fearless_simd::Level::Avx512(proof).as_avx2().map(|avx2| (Self::Avx2(avx2), 64))
            }
        }
    }

    /// The current backend, narrowed until `len` values of `T` fill a register.
    #[inline(always)]
    pub(crate) fn fitting<T>(len: usize) -> Self {
        let mut engine = Self::current();
        while let Some((narrower, bytes)) = engine.narrower()
            && len < bytes / size_of::<T>()
        {
            engine = narrower;
        }
        engine
    }

    #[cfg(feature = "std")]
    fn available() -> impl Iterator<Item = Self> {
        core::iter::successors(Some(Self::widest()), |engine| Some(engine.narrower()?.0))
    }

    #[cfg(feature = "std")]
    pub(crate) fn run<R>(self, task: impl FnOnce() -> R) -> R {
        struct Restore(Option<Engine>);
        impl Drop for Restore {
            fn drop(&mut self) {
                CHOSEN.set(self.0);
            }
        }
        let _restore = Restore(CHOSEN.replace(Some(self)));
        task()
    }

    fn backend(self) -> Backend {
        match self {
            Self::Scalar => Backend::Scalar,
            #[cfg(simd)]
            Self::Portable if cfg!(wide_avx2) => Backend::Avx2,
            #[cfg(simd)]
            Self::Portable if cfg!(target_feature = "sse2") => Backend::Sse2,
            #[cfg(simd)]
            Self::Portable if cfg!(target_arch = "aarch64") => Backend::Neon,
            #[cfg(simd)]
            Self::Portable => Backend::Simd128,
            #[cfg(avx)]
            Self::Avx2(_) => Backend::Avx2,
            #[cfg(avx)]
            Self::Avx512(_) => Backend::Avx512,
        }
    }
}

/// `dispatch!(T, len, function(arguments))` calls `function(zero, arguments)`, where `zero` is a
/// [`Step`](super::Step) of the widest backend with `MIN_LEN <= len`. Short slices thus need no
/// padding, and a longer one ends with a step that overlaps the one before. A step has
/// `registers = 2` or `4`; by default four, but two on AVX-512, which halves its code.
macro_rules! dispatch {
    ($t:ty, $len:expr, $function:ident $arguments:tt) => {
        $crate::simd::dispatch!($t, $len, [4, 2], $function $arguments)
    };
    ($t:ty, $len:expr, registers = $n:literal, $function:ident $arguments:tt) => {
        $crate::simd::dispatch!($t, $len, [$n, $n], $function $arguments)
    };
    ($t:ty, $len:expr, [$n:literal, $widest:literal], $function:ident($($argument:expr),* $(,)?)) => {{
        #[cfg(simd)]
        use $crate::simd::{Element, Group, Register};
        match $crate::simd::Engine::fitting::<$t>($len) {
            $crate::simd::Engine::Scalar => $crate::simd::own_frame(
                #[inline(always)]
                || $function(<$t>::default(), $($argument),*),
            ),
            #[cfg(simd)]
            $crate::simd::Engine::Portable => $crate::simd::own_frame(
                #[inline(always)]
                || $function(Group::<_, $n>::of(<$t as Element>::Portable::zero(())), $($argument),*),
            ),
            #[cfg(avx)]
            $crate::simd::Engine::Avx2(proof) => fearless_simd::Simd::vectorize(
                proof,
                #[inline(always)]
                || $function(Group::<_, $n>::of(<$t as Element>::Avx2::zero(proof)), $($argument),*),
            ),
            #[cfg(avx)]
            $crate::simd::Engine::Avx512(proof) => fearless_simd::Simd::vectorize(
                proof,
                #[inline(always)]
                || $function(Group::<_, $widest>::of(<$t as Element>::Avx512::zero(proof)), $($argument),*),
            ),
        }
    }};
}
pub(crate) use dispatch;

/// Where there are several backends, keeps the stack that one needs out of the calls of the others.
#[cfg_attr(simd, inline(never))]
#[cfg_attr(not(simd), inline(always))]
pub(crate) fn own_frame<R>(task: impl FnOnce() -> R) -> R {
    task()
}

/// Runs a plain loop over `len` elements, for the compiler to vectorize with AVX2 if the backend has
/// that. The closure must be `#[inline(always)]`.
#[inline(always)]
pub(crate) fn vectorized<R>(len: usize, task: impl FnOnce() -> R) -> R {
    #[cfg(avx)]
    if len >= super::WIDEST
        && let Engine::Avx2(proof) = Engine::fitting::<f32>(8)
    {
        return fearless_simd::Simd::vectorize(proof, task);
    }
    let _ = len;
    task()
}

/// Runs both tasks on this thread's backend; with the `rayon` feature, perhaps at the same time.
#[cfg(hosted)]
pub(crate) fn join<R: Send>(first: impl FnOnce() -> R + Send, second: impl FnOnce() -> R + Send) -> (R, R) {
    #[cfg(feature = "rayon")]
    {
        let engine = Engine::current();
        rayon::join(|| engine.run(first), || engine.run(second))
    }
    #[cfg(not(feature = "rayon"))]
    (first(), second())
}
