//! One row at a time without vectors, for microcontrollers.

use super::batch::{Batch, Work};
use super::formula::{Class, Inputs, Pass, Row, RowFormula, Scaling, raise};
use super::slices::Slices;
use crate::error::{Assured, InRange};
use crate::math::{RUN, Values, is_ordinary, rarely, two_sum};
use crate::operand::{Grad, Real};
use core::hint::black_box;
use core::ops::Range;

/// Evaluates `formula` on one row in plain slices.
#[inline(always)]
pub(super) fn run_one<T: Real, F: RowFormula<T>>(formula: &F, row: Slices<'_, T>) -> T {
    let (index, own, factor) = (row.index, row.own, row.factor());
    formula.evaluate(&mut Scalar {
        elements: row,
        inputs: F::INPUTS,
        index,
        own,
        factor,
        kept: false,
        max: None,
        uses_own: false,
    })
}

/// Evaluates `formula` on the rows of `work`, in a small stack frame.
#[inline(always)]
pub(super) fn run<T: Real, F: RowFormula<T>>(formula: &F, batch: &Batch<'_, T>, work: &mut Work<'_, '_, T>) {
    for index in work.rows.clone() {
        let result = run_row(formula, batch, work, index);
        work.set_result(index, result);
    }
}

/// Evaluates `formula` on one of the rows of `work`, and returns the result.
#[inline(always)]
pub(crate) fn run_row<T: Real, F: RowFormula<T>>(
    formula: &F,
    batch: &Batch<'_, T>,
    work: &mut Work<'_, '_, T>,
    index: usize,
) -> T {
    let Some(own) = work.admit(batch, index) else { return T::NAN };
    let factor = work.weight(index) * work.scale;
    let elements = &mut OneByOne::new(batch, work.out.as_deref_mut(), index);
    formula.evaluate(&mut Scalar {
        elements,
        inputs: F::INPUTS,
        index,
        own,
        factor,
        kept: false,
        max: None,
        uses_own: false,
    })
}

/// Reaches the elements of one row.
trait Elements<T: Real> {
    /// Whether an element costs so little to reach that a tuned loop shows.
    const IS_PLAIN: bool = false;

    fn len(&self) -> usize;
    fn wants_output(&self) -> bool;
    /// The output, if the row's values can be kept there.
    fn room(&mut self) -> Option<&mut [T]>;
    fn logit(&self, class: usize) -> T;
    fn target(&self, class: usize) -> T;
    fn top(&self) -> T;

    /// Calls `step` with each class in `span`, its three operands, and whether the first is what was
    /// `kept` and not the logit. Does with the result what `pass` says.
    fn visit(
        &mut self,
        span: Range<usize>,
        pass: Pass,
        kept: bool,
        inputs: Inputs,
        step: impl FnMut(usize, [T; 3], bool) -> T,
    );
}

/// Plain slices get a loop for each way of reading and storing, since a test costs a tenth of a step.
impl<T: Real> Elements<T> for Slices<'_, T> {
    const IS_PLAIN: bool = true;

    #[inline(always)]
    fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    fn wants_output(&self) -> bool {
        self.out.is_some()
    }

    #[inline(always)]
    fn room(&mut self) -> Option<&mut [T]> {
        self.out.as_mut().filter(|sink| !sink.accumulate).map(|sink| &mut *sink.out)
    }

    #[inline(always)]
    fn logit(&self, class: usize) -> T {
        self.logits().element(class)
    }

    #[inline(always)]
    fn target(&self, class: usize) -> T {
        self.targets.element(class)
    }

    /// Unrolled by hand, since the compiler's unrolling is larger and slower.
    #[inline(always)]
    fn top(&self) -> T {
        let (mut max, mut logits) = (-T::INFINITY, self.logits());
        loop {
            (max, logits) = match *logits {
                [a, b, c, d, ref rest @ ..] => (max.at_least(a).at_least(b).at_least(c).at_least(d), rest),
                [a, ref rest @ ..] => (max.at_least(a), rest),
                [] => return max,
            };
        }
    }

    #[inline(always)]
    fn visit(
        &mut self,
        span: Range<usize>,
        pass: Pass,
        kept: bool,
        inputs: Inputs,
        mut step: impl FnMut(usize, [T; 3], bool) -> T,
    ) {
        let targets = if inputs >= Inputs::Targets { Some(self.targets.part(span.clone())) } else { None };
        let (extra, first) = (self.extra, span.start);
        let apart = self.logits.get().map(|logits| logits.part(span.clone()));
        let accumulate = self.out.as_ref().is_some_and(|sink| sink.accumulate);
        let out = self.out.as_mut().map(|sink| sink.out.part_mut(span));
        match (apart, out) {
            (_, Some(out)) if kept => each(
                out,
                first,
                targets,
                #[inline(always)]
                |class, slot, y| *slot = step(class, [*slot, y, extra.get(class)], true),
            ),
            (Some(logits), Some(out)) if pass == Pass::Keep && !accumulate => {
                each(
                    logits.iter().zip(out),
                    first,
                    targets,
                    #[inline(always)]
                    |class, (&x, slot), y| *slot = step(class, [x, y, extra.get(class)], false),
                );
            }
            (None, Some(out)) if pass == Pass::Keep => {
                each(
                    out,
                    first,
                    targets,
                    #[inline(always)]
                    |class, slot, y| *slot = step(class, [*slot, y, extra.get(class)], false),
                );
            }
            (apart, Some(out)) if pass == Pass::Write => each(
                out,
                first,
                targets,
                #[inline(always)]
                |class, slot, y| {
                    let x = apart.map_or(*slot, |logits| logits.element(class - first));
                    let value = step(class, [x, y, extra.get(class)], false);
                    *slot = if accumulate { value + *slot } else { value };
                },
            ),
            (apart, out) => each(
                apart.or(out.as_deref()).assured(),
                first,
                targets,
                #[inline(always)]
                |class, &x, y| {
                    step(class, [x, y, extra.get(class)], false);
                },
            ),
        }
    }
}

/// Calls `visit` with each item's class, counted from `first`, and its target or else 0.
#[inline(always)]
fn each<T: Real, I: IntoIterator>(
    items: I,
    first: usize,
    targets: Option<&[T]>,
    mut visit: impl FnMut(usize, I::Item, T),
) {
    let mut class = first;
    if let Some(targets) = targets {
        for (item, &target) in items.into_iter().zip(targets) {
            visit(class, item, target);
            class += 1;
        }
    } else {
        for item in items {
            visit(class, item, T::ZERO);
            class += 1;
        }
    }
}

/// Any other row. Each element is fetched and stored on its own, which needs no buffer.
struct OneByOne<'a, 'g, T> {
    batch: &'a Batch<'a, T>,
    out: Option<&'a mut Grad<'g, T>>,
    /// The index of its first element.
    start: usize,
}

impl<'a, 'g, T: Real> OneByOne<'a, 'g, T> {
    #[inline(always)]
    fn new(batch: &'a Batch<'a, T>, out: Option<&'a mut Grad<'g, T>>, row: usize) -> Self {
        Self { batch, out, start: batch.geometry.start(row) }
    }

    #[inline(always)]
    fn index(&self, class: usize) -> usize {
        self.start + class * self.batch.geometry.step()
    }

    /// What the output holds: a logit in a call in place, or what a pass has kept.
    #[inline(never)]
    fn held(&self, class: usize) -> T {
        self.out.as_ref().map(|out| out.get(self.index(class))).assured()
    }
}

impl<T: Real> Elements<T> for &mut OneByOne<'_, '_, T> {
    #[inline(always)]
    fn len(&self) -> usize {
        self.batch.geometry.classes
    }

    #[inline(always)]
    fn wants_output(&self) -> bool {
        self.out.is_some()
    }

    #[inline(never)]
    fn room(&mut self) -> Option<&mut [T]> {
        let (row, is_contiguous) = (self.start..self.start + self.len(), self.batch.geometry.step() == 1);
        self.out.as_mut().filter(|out| is_contiguous && !out.accumulate)?.contiguous(row)
    }

    #[inline(never)]
    fn logit(&self, class: usize) -> T {
        if self.batch.logits.is_in_grad() {
            self.held(class)
        } else {
            self.batch.logits.get(self.index(class))
        }
    }

    #[inline(never)]
    fn target(&self, class: usize) -> T {
        self.batch.targets.map(|targets| targets.get(self.index(class))).assured()
    }

    #[inline(always)]
    fn top(&self) -> T {
        (0..self.len()).fold(-T::INFINITY, |max, class| max.at_least(self.logit(class)))
    }

    #[inline(always)]
    fn visit(
        &mut self,
        span: Range<usize>,
        pass: Pass,
        kept: bool,
        inputs: Inputs,
        mut step: impl FnMut(usize, [T; 3], bool) -> T,
    ) {
        let stores = pass == Pass::Write || (pass == Pass::Keep && self.room().is_some());
        for class in span {
            let (index, x) = (self.index(class), if kept { self.held(class) } else { self.logit(class) });
            let y = if inputs >= Inputs::Targets { self.target(class) } else { T::ZERO };
            let extra = self
                .batch
                .extra
                .filter(|_| inputs >= Inputs::Extra)
                .map_or(T::ZERO, |extra| extra.get(index));
            let value = step(class, [x, y, extra], kept);
            if let (true, Some(out)) = (stores, &mut self.out) {
                out.set(index, value);
            }
        }
    }
}

struct Scalar<T, E> {
    elements: E,
    inputs: Inputs,
    /// The row's number in its batch.
    index: usize,
    own: usize,
    factor: T,
    kept: bool,
    /// What the formula has told of itself, which the compiler knows.
    max: Option<T>,
    uses_own: bool,
}

#[derive(Clone, Copy)]
struct OneClass<T> {
    /// The logit, the target and the extra operand.
    values: [T; 3],
    kept: bool,
    class: usize,
    own: usize,
}

impl<T: Real> Class<T, T> for OneClass<T> {
    #[inline(always)]
    fn logit(self) -> T {
        self.values[0]
    }

    #[inline(always)]
    fn is_kept(self) -> bool {
        self.kept
    }

    #[inline(always)]
    fn target(self) -> T {
        self.values[1]
    }

    #[inline(always)]
    fn extra(self) -> T {
        self.values[2]
    }

    #[inline(always)]
    fn entry(self, values: Values<'_, T>) -> T {
        values.get(self.class)
    }

    #[inline(always)]
    fn past_own(self) -> T {
        let distance = T::from_len(self.class.abs_diff(self.own));
        if self.class < self.own { -distance } else { distance }
    }

    #[inline(always)]
    fn if_own(self, own: T, other: T) -> T {
        if self.class == self.own { own } else { other }
    }
}

impl<T: Real, E: Elements<T>> Row<T> for Scalar<T, E> {
    type Stat = T;
    type Each = T;
    type Class = OneClass<T>;

    #[inline(always)]
    fn classes(&self) -> usize {
        self.elements.len()
    }

    #[inline(always)]
    fn factor(&self) -> T {
        self.factor
    }

    #[inline(always)]
    fn entry(&self, values: Values<'_, T>, first: usize) -> T {
        values.get(self.index - first)
    }

    #[inline(always)]
    fn spread(&self, stat: T) -> T {
        stat
    }

    #[inline(always)]
    fn wants_output(&self) -> bool {
        self.elements.wants_output()
    }

    #[inline(always)]
    fn own_logit(&mut self) -> T {
        debug_assert!(!self.kept);
        self.uses_own = true;
        self.elements.logit(self.own)
    }

    #[inline(always)]
    fn own_target(&mut self) -> T {
        self.elements.target(self.own)
    }

    #[inline(always)]
    fn top(&mut self) -> T {
        self.elements.top()
    }

    #[inline(always)]
    fn expect_exponentials(&mut self, max: T) {
        self.max = Some(max);
    }

    #[inline(always)]
    fn maxima<const N: usize>(&mut self, step: impl Fn(OneClass<T>) -> [T; N]) -> [T; N] {
        let (own, mut maxima) = (self.own, [-T::INFINITY; N]);
        self.elements.visit(
            0..self.classes(),
            Pass::Read,
            false,
            self.inputs,
            #[inline(always)]
            |class, values, kept| {
                raise(&mut maxima, step(OneClass { values, kept, class, own }));
                T::ZERO
            },
        );
        maxima
    }

    // Unoptimized, a formula's passes would add up to one large frame.
    #[cfg_attr(all(simd, unoptimized), inline(never))]
    #[cfg_attr(not(all(simd, unoptimized)), inline(always))]
    fn pass<const N: usize>(&mut self, pass: Pass, step: impl Fn(OneClass<T>) -> (T, [T; N])) -> [T; N] {
        debug_assert!(!self.kept || pass == Pass::Write);
        let (len, own, kept) = (self.classes(), self.own, pass == Pass::Write && self.kept);
        self.kept |= pass == Pass::Keep && self.elements.room().is_some();
        let (max, uses_own) = (self.max.filter(|_| E::IS_PLAIN && pass == Pass::Keep), self.uses_own);
        // A long row is summed in runs, and what banking one loses starts the next.
        let (mut start, mut sums, mut banked) = (0, [T::ZERO; N], None);
        while start < len {
            let end = if N == 0 { len } else { len.min(start + RUN) };
            self.elements.visit(
                start..end,
                pass,
                kept,
                self.inputs,
                #[inline(always)]
                |class, values, kept| {
                    let class = OneClass { values, kept, class, own };
                    // A second copy of the step takes the exceptions, so the first has no masks.
                    if max.is_some_and(|max| !is_ordinary(values[0] - max) || uses_own && class.class == own)
                    {
                        rarely();
                        let value = accumulate(&mut sums, step(class));
                        // Keeps the compiler from merging the additions of the copies again.
                        sums = black_box(sums);
                        return value;
                    }
                    accumulate(&mut sums, step(class))
                },
            );
            if N == 0 || len <= RUN {
                break;
            }
            (sums, start) = (bank(&mut banked, sums, end == len), end);
        }
        sums
    }

    #[inline(always)]
    fn scale_kept(&mut self, Scaling { factor, offset, own }: Scaling<T>) -> bool {
        let (true, Some(kept)) = (self.kept, self.elements.room()) else { return false };
        kept.iter_mut().for_each(|value| *value = value.mul_add(factor, offset));
        if let Some(value) = own {
            kept.set(self.own, value);
        }
        true
    }
}

#[inline(always)]
fn accumulate<T: Real, const N: usize>(sums: &mut [T; N], (value, terms): (T, [T; N])) -> T {
    // Written out, since a build for size would keep the loop, and so the sums out of registers.
    macro_rules! add {
        ($($k:literal)*) => {$(
            if let (Some(sum), Some(&term)) = (sums.get_mut($k), terms.get($k)) {
                *sum = *sum + term;
            }
        )*};
    }
    const { assert!(N <= 6) };
    add!(0 1 2 3 4 5);
    value
}

/// Adds the sums of a run to `banked`. Returns what the rounding lost, or after the last run the totals.
#[cold]
#[inline(never)]
fn bank<T: Real, const N: usize>(banked: &mut Option<[T; N]>, mut run: [T; N], is_last: bool) -> [T; N] {
    for (banked, run) in banked.get_or_insert([T::ZERO; N]).iter_mut().zip(&mut run) {
        let (sum, lost) = two_sum(*banked, *run);
        (*banked, *run) = (sum, if is_last { sum } else { lost.only_if(lost.is_finite()) });
    }
    run
}
