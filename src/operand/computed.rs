//! Operands that a head works out on demand, such as the ids of names. They are reached through
//! a pointer, so a program that has none links no code for them.

use core::fmt;
use core::panic::RefUnwindSafe;

type IdAt<'a> = dyn Fn(usize) -> i64 + Sync + RefUnwindSafe + 'a;
type FillFrom<'a, T> = dyn Fn(usize, &mut [T]) + Sync + RefUnwindSafe + 'a;

/// The id at each index.
pub(crate) struct ComputedIds<'a>(pub(crate) &'a IdAt<'a>);

/// Fills a slice with the values from an index on.
pub(crate) struct ComputedValues<'a, T>(pub(crate) &'a FillFrom<'a, T>);

impl ComputedIds<'_> {
    #[cold]
    pub(crate) fn get(&self, index: usize) -> i64 {
        self.0(index)
    }
}

impl<T> ComputedValues<'_, T> {
    #[cold]
    pub(crate) fn fill(&self, start: usize, out: &mut [T]) {
        self.0(start, out);
    }
}

impl fmt::Debug for ComputedIds<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ComputedIds")
    }
}

impl<T> fmt::Debug for ComputedValues<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ComputedValues")
    }
}
