//! One row at a time, with vectors along it.

use super::formula::{Class, Inputs, Pass, Row, RowFormula, raise};
use super::slices::Slices;
use crate::error::InRange;
use crate::math::{Input, Output, Place, RUN, Total, Values};
use crate::operand::Real;
use crate::simd::{Cache, Step};
use core::ops::Range;

/// Lends the elements of the current row as plain slices, a span at a time. A span has at most
/// [`RUN`] steps, and the last one a partial step more.
pub(super) trait Storage<T> {
    const HAS_NEIGHBOURS: bool = false;

    fn len(&self) -> usize;
    fn wants_output(&self) -> bool;
    /// Whether a pass can keep a value for each class.
    fn has_room(&self) -> bool;
    fn logit(&mut self, class: usize) -> T;
    fn target(&mut self, class: usize) -> T;
    /// `pass` is `Read` if there is nowhere to store. `kept` says that the logits have been replaced.
    fn open(&mut self, span: Range<usize>, pass: Pass, kept: bool, inputs: Inputs) -> Piece<'_, T>;
    /// Called once a span has been written.
    fn close(&mut self, _span: Range<usize>) {}
}

/// One span of a row.
pub(super) struct Piece<'a, T> {
    pub(super) logits: Input<'a, T>,
    /// None for a pass that reads none.
    pub(super) targets: &'a [T],
    pub(super) extra: Values<'a, T>,
    pub(super) out: Output<'a, T>,
    pub(super) accumulate: bool,
}

pub(super) struct ByRow<'a, T, V, S> {
    zero: V,
    storage: &'a mut S,
    inputs: Inputs,
    /// The row's number in its batch.
    index: usize,
    own: usize,
    factor: T,
    kept: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Classes<V> {
    pub(super) logit: V,
    pub(super) target: V,
    pub(super) extra: V,
    pub(super) kept: bool,
    pub(super) place: Place<V>,
    /// The first class of the span.
    pub(super) start: usize,
    /// The row's own class, counted from the start of the span. It wraps if it comes before.
    pub(super) own: usize,
}

impl<T: Real, V: Step<T>> Class<T, V> for Classes<V> {
    #[inline(always)]
    fn logit(self) -> V {
        self.logit
    }

    #[inline(always)]
    fn is_kept(self) -> bool {
        self.kept
    }

    #[inline(always)]
    fn target(self) -> V {
        self.target
    }

    #[inline(always)]
    fn extra(self) -> V {
        self.extra
    }

    #[inline(always)]
    fn entry(self, values: Values<'_, T>) -> V {
        self.place.read(values.slice(self.start..values.stored().len()))
    }

    #[inline(always)]
    fn past_own(self) -> V {
        let start = self.place.window.start(V::LANES).wrapping_sub(self.own).cast_signed() as i64;
        // A narrower integer is quicker to convert.
        let start = T::from_small_integer(start.clamp(-1 << 30, 1 << 30) as i32);
        self.logit.offsets(self.place.window) + self.logit.splat(start)
    }

    #[inline(always)]
    fn if_own(self, own: V, other: V) -> V {
        self.place.select_at(self.own, own, other)
    }
}

impl<T: Real> Piece<'_, T> {
    #[inline(always)]
    fn classes<V: Step<T>>(
        &self,
        place: Place<V>,
        inputs: Inputs,
        [start, own]: [usize; 2],
        kept: bool,
    ) -> Classes<V> {
        let logit = place.input(self.logits, self.out.contents());
        let target = if inputs >= Inputs::Targets { place.load(self.targets) } else { logit };
        Classes { logit, target, extra: place.read(self.extra), kept, place, start, own }
    }

    /// What to store for this value.
    #[inline(always)]
    fn combine<V: Step<T>>(&self, place: Place<V>, value: V) -> V {
        if self.accumulate { value + place.load(self.out.contents()) } else { value }
    }
}

impl<'a, T: Real, V: Step<T>, S: Storage<T>> ByRow<'a, T, V, S> {
    #[inline(always)]
    pub(super) fn new(
        zero: V,
        storage: &'a mut S,
        inputs: Inputs,
        index: usize,
        own: usize,
        factor: T,
    ) -> Self {
        debug_assert!(own < storage.len() && storage.len() >= V::MIN_LEN);
        Self { zero, storage, inputs, index, own, factor, kept: false }
    }

    /// The span that starts here. The last takes what the others leave, so none is too short to load.
    #[inline(always)]
    fn span(&self, start: usize) -> Range<usize> {
        let (len, longest) = (self.storage.len(), RUN * V::LANES);
        start..if len - start < longest + V::LANES { len } else { start + longest }
    }

    #[inline(always)]
    fn maxima_of<const N: usize>(&mut self, inputs: Inputs, step: impl Fn(Classes<V>) -> [V; N]) -> [T; N] {
        let (zero, mut start, mut maxima) = (self.zero, 0, [self.zero.splat(-T::INFINITY); N]);
        while start < self.storage.len() {
            let (span, own) = (self.span(start), self.own.wrapping_sub(start));
            let (len, piece) = (span.len(), self.storage.open(span, Pass::Read, false, inputs));
            // Seeing a value twice does no harm, so the tail needs no mask.
            if len % V::LANES > 0 {
                raise(&mut maxima, step(piece.classes(Place::tail(zero, len), inputs, [start, own], false)));
            }
            for index in 0..len / V::LANES {
                raise(
                    &mut maxima,
                    step(piece.classes(Place::step(zero, index), inputs, [start, own], false)),
                );
            }
            start += len;
        }
        let mut found = [T::ZERO; N];
        for k in 0..N {
            found[k] = maxima[k].max_lane();
        }
        found
    }

    #[inline(always)]
    fn sums_of<const N: usize>(&mut self, asked: Pass, step: impl Fn(Classes<V>) -> (V, [V; N])) -> [T; N] {
        let pass = match asked {
            Pass::Keep if !self.storage.has_room() => Pass::Read,
            Pass::Write if !self.storage.wants_output() => Pass::Read,
            other => other,
        };
        let (zero, kept, ahead) = (self.zero, asked == Pass::Write && self.kept, self.storage.len());
        let (inputs, mut start, mut totals) = (self.inputs, 0, [Total::ZERO; N]);
        while start < self.storage.len() {
            let (span, own) = (self.span(start), self.own.wrapping_sub(start));
            let (len, rest) = (span.len(), span.len() % V::LANES);
            let mut piece = self.storage.open(span.clone(), pass, kept, inputs);

            // The tail overlaps its neighbour. It is computed first and stored last, so that it sees
            // untouched memory and writes the same bits again, even in place.
            let (tail_place, mut tail) = (Place::tail(zero, len), None);
            let mut sums = [zero.narrow_sum(); N];
            if rest > 0 {
                let (value, terms) = step(piece.classes(tail_place, inputs, [start, own], kept));
                for k in 0..N {
                    sums[k] = terms[k].keep_last(rest).narrow_sum();
                }
                tail = Some(piece.combine(tail_place, value));
            }
            for index in 0..len / V::LANES {
                let place = Place::step(zero, index);
                if const { S::HAS_NEIGHBOURS } && asked == Pass::Keep {
                    // This pass leaves memory idle, so it fetches the next row, if that follows.
                    place.prefetch(piece.logits.or(piece.out.contents()), ahead, Cache::Second);
                    place.prefetch(piece.out.contents(), ahead, Cache::Second);
                }
                let (value, terms) = step(piece.classes(place, inputs, [start, own], kept));
                if asked != Pass::Read {
                    let value = piece.combine(place, value);
                    place.output(&mut piece.out, value);
                }
                for k in 0..N {
                    sums[k] = sums[k] + terms[k].narrow_sum();
                }
            }
            if let Some(value) = tail.filter(|_| asked != Pass::Read) {
                tail_place.output(&mut piece.out, value);
            }

            for k in 0..N {
                let sum = V::sum_of(sums[k]);
                totals[k] = if start == 0 { Total::of(sum) } else { totals[k].add_unguarded(sum) };
            }
            if pass == Pass::Write {
                self.storage.close(span);
            }
            start += len;
        }
        self.kept |= pass == Pass::Keep;
        let mut found = [T::ZERO; N];
        for k in 0..N {
            // What the last addition lost is less than half a unit in the last place.
            found[k] = totals[k].sum;
        }
        found
    }
}

impl<T: Real, V: Step<T>, S: Storage<T>> Row<T> for ByRow<'_, T, V, S> {
    type Stat = T;
    type Each = V;
    type Class = Classes<V>;

    #[inline(always)]
    fn classes(&self) -> usize {
        self.storage.len()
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
    fn spread(&self, stat: T) -> V {
        self.zero.splat(stat)
    }

    #[inline(always)]
    fn wants_output(&self) -> bool {
        self.storage.wants_output()
    }

    #[inline(always)]
    fn own_logit(&mut self) -> T {
        debug_assert!(!self.kept);
        self.storage.logit(self.own)
    }

    #[inline(always)]
    fn own_target(&mut self) -> T {
        self.storage.target(self.own)
    }

    #[inline(always)]
    fn top(&mut self) -> T {
        let [top] = self.zero.pass(
            #[inline(always)]
            || {
                self.maxima_of(
                    Inputs::Logits,
                    #[inline(always)]
                    |class| [class.logit],
                )
            },
        );
        top
    }

    #[inline(always)]
    fn maxima<const N: usize>(&mut self, step: impl Fn(Classes<V>) -> [V; N]) -> [T; N] {
        self.zero.pass(
            #[inline(always)]
            || self.maxima_of(self.inputs, step),
        )
    }

    #[inline(always)]
    fn pass<const N: usize>(&mut self, pass: Pass, step: impl Fn(Classes<V>) -> (V, [V; N])) -> [T; N] {
        debug_assert!(!self.kept || pass == Pass::Write);
        self.zero.pass(
            #[inline(always)]
            || self.sums_of(pass, step),
        )
    }
}

/// Evaluates `formula` on one row in plain slices.
#[inline(always)]
pub(super) fn run_one<T: Real, V: Step<T>, F: RowFormula<T>>(
    zero: V,
    formula: &F,
    mut row: Slices<'_, T>,
) -> T {
    let (index, own, factor) = (row.index, row.own, row.factor());
    formula.evaluate(&mut ByRow::new(zero, &mut row, F::INPUTS, index, own, factor))
}

impl<T: Real> Storage<T> for Slices<'_, T> {
    #[inline(always)]
    fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    fn wants_output(&self) -> bool {
        self.out.is_some()
    }

    #[inline(always)]
    fn has_room(&self) -> bool {
        self.out.as_ref().is_some_and(|sink| !sink.accumulate)
    }

    #[inline(always)]
    fn logit(&mut self, class: usize) -> T {
        self.logits().element(class)
    }

    #[inline(always)]
    fn target(&mut self, class: usize) -> T {
        self.targets.element(class)
    }

    #[inline(always)]
    fn open(&mut self, span: Range<usize>, pass: Pass, kept: bool, inputs: Inputs) -> Piece<'_, T> {
        let targets = if inputs >= Inputs::Targets { self.targets.part(span.clone()) } else { &[] };
        let extra = self.extra.slice(span.clone());
        if pass == Pass::Read {
            let logits = Input::apart(self.logits().part(span));
            return Piece { logits, targets, extra, out: Output::new(None), accumulate: false };
        }
        let logits = if kept { Input::IN_PLACE } else { self.logits.slice(span.clone()) };
        let accumulate = pass == Pass::Write && !self.has_room();
        let out = Output::new(self.out.as_mut().map(|sink| sink.out.part_mut(span)));
        Piece { logits, targets, extra, out, accumulate }
    }
}
