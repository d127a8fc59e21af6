//! A row that one step holds. It stays in registers from its first pass to its last.

use super::by_row::Classes;
use super::formula::{Inputs, Pass, Row, RowFormula};
use super::slices::Slices;
use crate::error::InRange;
use crate::math::{Place, Values};
use crate::operand::{Real, Sink};
use crate::simd::Step;

/// Evaluates `formula` on a row of `V::MIN_LEN..=V::LANES` classes.
#[inline(always)]
pub(super) fn run_one<T: Real, V: Step<T>, F: RowFormula<T>>(zero: V, formula: &F, row: Slices<'_, T>) -> T {
    let place = Place::new(zero, 0, row.len);
    let target = if F::INPUTS >= Inputs::Targets { place.load(row.targets) } else { zero };
    let classes = Classes {
        logit: place.load(row.logits()),
        target,
        extra: place.read(row.extra),
        kept: false,
        place,
        start: 0,
        own: row.own,
    };
    formula.evaluate(&mut OneStep { row, classes })
}

struct OneStep<'a, T, V> {
    row: Slices<'a, T>,
    classes: Classes<V>,
}

impl<T: Real, V: Step<T>> Row<T> for OneStep<'_, T, V> {
    type Stat = T;
    type Each = V;
    type Class = Classes<V>;

    #[inline(always)]
    fn classes(&self) -> usize {
        self.row.len
    }

    #[inline(always)]
    fn factor(&self) -> T {
        self.row.factor()
    }

    #[inline(always)]
    fn entry(&self, values: Values<'_, T>, first: usize) -> T {
        values.get(self.row.index - first)
    }

    #[inline(always)]
    fn spread(&self, stat: T) -> V {
        self.classes.logit.splat(stat)
    }

    #[inline(always)]
    fn wants_output(&self) -> bool {
        self.row.out.is_some()
    }

    #[inline(always)]
    fn own_logit(&mut self) -> T {
        self.row.logits().element(self.row.own)
    }

    #[inline(always)]
    fn own_target(&mut self) -> T {
        self.row.targets.element(self.row.own)
    }

    #[inline(always)]
    fn top(&mut self) -> T {
        inlined!(self.maxima(|classes| [classes.logit]))[0]
    }

    #[inline(always)]
    fn maxima<const N: usize>(&mut self, step: impl Fn(Classes<V>) -> [V; N]) -> [T; N] {
        let (values, mut found) = (step(self.classes), [T::ZERO; N]);
        for k in 0..N {
            found[k] = V::max_of(values[k].narrow_max(values[k].splat(-T::INFINITY).narrow_sum()));
        }
        found
    }

    #[inline(always)]
    fn pass<const N: usize>(&mut self, pass: Pass, step: impl Fn(Classes<V>) -> (V, [V; N])) -> [T; N] {
        let (classes, mut sums) = (self.classes, [T::ZERO; N]);
        let (value, terms) = classes.logit.pass(
            #[inline(always)]
            || step(classes),
        );
        match (pass, &mut self.row.out) {
            (Pass::Keep, _) => (self.classes.logit, self.classes.kept) = (value, true),
            (Pass::Write, Some(Sink { out, accumulate, .. })) => {
                let value = Sink::combine(*accumulate, classes.place, out, value);
                classes.place.store(out, value);
            }
            _ => {}
        }
        for k in 0..N {
            sums[k] = terms[k].keep_last(self.row.len).sum_lanes();
        }
        sums
    }
}
