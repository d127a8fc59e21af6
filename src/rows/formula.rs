//! What a row operation is, and what it may ask of a row.

use crate::math::Values;
use crate::operand::Real;
use crate::simd::Lanes;

/// The mathematics of an operation on each row, and nothing else.
pub(crate) trait RowFormula<T: Real>: Sync {
    const INPUTS: Inputs = Inputs::Logits;
    /// Whether a few short rows get vector code of their own, which doubles the time to compile a formula.
    #[cfg(simd)]
    const TUNES_SMALL_CALLS: bool = true;
    /// Whether it takes the exponentials `e = exp(logit - max)` in one pass, and its output is a [`Scaling`] of
    /// what that pass keeps. Long rows then run through [`summed`](Self::summed) and [`finish`](Self::finish).
    #[cfg(simd)]
    const IS_PIPELINED: bool = false;

    /// Returns the row's result, such as its loss. If the operation has a value for each class, such
    /// as a gradient, the last pass writes that, times [`Row::factor`]. Must be `#[inline(always)]`.
    fn evaluate<R: Row<T>>(&self, row: &mut R) -> R::Stat;

    #[cfg(simd)]
    #[inline(always)]
    fn summed(&self) -> Summed<T> {
        crate::error::impossible(Summed::All)
    }

    /// The row's result, and its output. Must be `#[inline(always)]`.
    #[cfg(simd)]
    #[inline(always)]
    fn finish<S: Lanes<T>>(&self, row: Statistics<S>) -> (S, Scaling<S>) {
        crate::error::impossible((row.max, Scaling { factor: row.max, offset: row.max, own: None }))
    }
}

/// What the pass of a [pipelined](RowFormula::IS_PIPELINED) formula sums. It keeps `e`, unless it says otherwise.
#[cfg(simd)]
#[derive(Clone, Copy)]
pub(crate) enum Summed<T> {
    All,
    /// All but the row's own class.
    Others,
    /// Those, and this mass times `(max - logit) / 2` over all classes. The mass is not zero.
    OthersAndCost(T),
    /// All, and those below the maximum. It keeps `logit - max`.
    Excess,
}

/// What is known of a row after that pass, or of one in each lane.
#[cfg(simd)]
pub(crate) struct Statistics<T> {
    /// Finite, or NaN for a row that has no softmax.
    pub(crate) max: T,
    pub(crate) own_logit: T,
    /// As [`Row::factor`].
    pub(crate) factor: T,
    /// The second is -0 if there is only one.
    pub(crate) sums: [T; 2],
}

/// Which operands with one value per class a formula reads. Each includes those before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Inputs {
    Logits,
    Targets,
    Extra,
}

/// What a pass does with the first result of its closure.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Pass {
    Read,
    Keep,
    Write,
}

/// `kept · factor + offset` for each class, but `own` for the row's own.
#[derive(Clone, Copy)]
pub(crate) struct Scaling<S> {
    pub(crate) factor: S,
    pub(crate) offset: S,
    pub(crate) own: Option<S>,
}

/// The classes that a pass is at.
pub(crate) trait Class<T: Real, V: Lanes<T>>: Copy {
    /// The logit, unless the row [is kept](Self::is_kept).
    fn logit(self) -> V;
    /// Whether `logit` is instead what an earlier pass has [kept](Row::keep).
    fn is_kept(self) -> bool;
    /// The dense label, or whatever else the operation pairs with each logit.
    fn target(self) -> V;
    fn extra(self) -> V;
    /// Its entry in a list with one for each class.
    fn entry(self, values: Values<'_, T>) -> V;
    /// The class less the row's own. Its sign is right, and it is exact up to 2²⁴.
    fn past_own(self) -> V;
    /// `own` for the class that the row's id names, and `other` for the rest.
    fn if_own(self, own: V, other: V) -> V;
}

/// One row, or one in each lane. A row without an id has class 0 as its own.
pub(crate) trait Row<T: Real> {
    /// A number for the row as a whole.
    type Stat: Lanes<T>;
    /// A number for each of the classes that a pass is at.
    type Each: Lanes<T>;
    type Class: Class<T, Self::Each>;

    fn classes(&self) -> usize;
    /// The row's weight times the scale of the gradient. A row of weight zero gets zeros regardless.
    fn factor(&self) -> Self::Stat;
    /// The row's entry in a list with one for each row from `first` on.
    fn entry(&self, values: Values<'_, T>, first: usize) -> Self::Stat;
    fn spread(&self, stat: Self::Stat) -> Self::Each;
    fn wants_output(&self) -> bool;

    /// The logit of the row's own class. Ask before a pass keeps or writes anything.
    fn own_logit(&mut self) -> Self::Stat;
    fn own_target(&mut self) -> Self::Stat;
    /// The largest logit, not counting NaN; `-inf` if there is none.
    fn top(&mut self) -> Self::Stat;

    /// A hint, which changes no result: the passes to come take `exp(logit - max)`.
    #[inline(always)]
    fn expect_exponentials(&mut self, _max: Self::Stat) {}
    /// As [`top`](Self::top), for each of the values that `step` gives.
    fn maxima<const N: usize>(&mut self, step: impl Fn(Self::Class) -> [Self::Each; N]) -> [Self::Stat; N];

    fn pass<const N: usize>(
        &mut self,
        pass: Pass,
        step: impl Fn(Self::Class) -> (Self::Each, [Self::Each; N]),
    ) -> [Self::Stat; N];

    /// Writes a linear function of what was kept, if that is there and the layout has a faster way
    /// than [`write`](Self::write). Returns whether it did.
    fn scale_kept(&mut self, _scaling: Scaling<Self::Stat>) -> bool {
        false
    }

    /// The sum of each of the terms that `step` gives. The error does not grow with the classes.
    #[inline(always)]
    fn sums<const N: usize>(&mut self, step: impl Fn(Self::Class) -> [Self::Each; N]) -> [Self::Stat; N] {
        self.pass(
            Pass::Read,
            #[inline(always)]
            |class| (class.logit(), step(class)),
        )
    }

    /// As [`sums`](Self::sums). If there is room, the first result of `step` replaces the logit, for
    /// the pass that writes.
    #[inline(always)]
    fn keep<const N: usize>(
        &mut self,
        step: impl Fn(Self::Class) -> (Self::Each, [Self::Each; N]),
    ) -> [Self::Stat; N] {
        self.pass(Pass::Keep, step)
    }

    /// Writes what `step` gives, if an output is wanted.
    #[inline(always)]
    fn write(&mut self, step: impl Fn(Self::Class) -> Self::Each) {
        if self.wants_output() {
            self.pass(
                Pass::Write,
                #[inline(always)]
                |class| (step(class), []),
            );
        }
    }

    /// [`write`](Self::write) and [`sums`](Self::sums) in one pass.
    #[inline(always)]
    fn write_and_sum<const N: usize>(
        &mut self,
        step: impl Fn(Self::Class) -> (Self::Each, [Self::Each; N]),
    ) -> [Self::Stat; N] {
        self.pass(Pass::Write, step)
    }
}

/// Raises each of the maxima of a pass by its value, unless that is NaN.
#[inline(always)]
pub(super) fn raise<T: Real, V: Lanes<T>, const N: usize>(maxima: &mut [V; N], values: [V; N]) {
    for k in 0..N {
        maxima[k] = maxima[k].at_least(values[k]);
    }
}
