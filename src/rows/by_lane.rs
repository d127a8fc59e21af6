//! One row per lane: every lane does useful work, and none is reduced sideways.

use super::batch::{Batch, Work};
use super::by_row::raise;
use super::formula::{Class, Inputs, Pass, Row, RowFormula};
use super::tiles::{Group, Page, gather, scatter};
use crate::error::{InRange, impossible};
use crate::math::{Array, Buffer, Place, Values, copy, two_sum};
use crate::operand::Real;
use crate::simd::{Step, WIDEST, dispatch};
use core::ops::Range;

const MAX_LANES: usize = 2 * WIDEST;

/// Classes summed plainly, before their sum joins that of the tile.
const RUN: usize = 8;

/// Evaluates `formula`, which has no extra operand, on the rows of `work`.
#[inline(never)]
pub(crate) fn run<T: Real, F: RowFormula<T>>(formula: &F, batch: &Batch<'_, T>, work: &mut Work<'_, '_, T>) {
    #[inline(always)]
    fn groups<T: Real, V: Step<T>, F: RowFormula<T>>(zero: V, formula: &F, tiles: &mut Tiles<'_, '_, '_, T>) {
        if const { V::LANES == 1 || matches!(F::INPUTS, Inputs::Extra) } {
            return impossible(());
        }
        let (Range { start, end }, mut ids) = (tiles.work.rows.clone(), Buffer::<i64, MAX_LANES>::new());
        let (classes, mut first) = (tiles.batch.geometry.classes, start);
        while first < end {
            tiles.rows = first..end.min(first + V::LANES);
            let offsets = first - start..tiles.rows.end - start;
            let weight = load_lanes(zero, tiles.work.weights.slice(offsets.clone()));
            let mut own = zero;
            if let Some(source) = tiles.batch.ids {
                let mut lanes = [T::ZERO; MAX_LANES];
                for (lane, &id) in lanes.iter_mut().zip(source.slice(tiles.rows.clone(), &mut ids)) {
                    *lane = T::from_small_integer(if (id as u64) < classes as u64 { id as i32 } else { -1 });
                }
                own = Place::step(zero, 0).load(&lanes);
            }
            let mut row = ByLane { zero, tiles, inputs: F::INPUTS, own, weight, kept: false };
            if row.is_one_tile() {
                row.tiles.fetch(0..classes, V::LANES, F::INPUTS);
            }
            let result = V::select(own.less(zero), zero.splat(T::NAN), formula.evaluate(&mut row));
            if let Some(results) = &mut tiles.work.results {
                store_lanes(result, results.part_mut(offsets));
            }
            first += V::LANES;
        }
    }
    let tiles = &mut Tiles { batch, work, rows: 0..0, pages: [const { Page::<T>::new() }; 3] };
    dispatch!(T, WIDEST, groups(formula, tiles));
}

/// One value for each of the first lanes, and zeros in the others.
#[inline(always)]
fn load_lanes<T: Real, V: Step<T>>(zero: V, values: Values<'_, T>) -> V {
    let (stored, place) = (values.stored(), Place::step(zero, 0));
    if !(1..V::LANES).contains(&stored.len()) {
        return place.read(values);
    }
    let mut lanes = [T::ZERO; MAX_LANES];
    copy(stored, lanes.part_mut(0..stored.len()));
    place.load(&lanes)
}

/// The reverse of [`load_lanes`].
#[inline(always)]
fn store_lanes<T: Real, V: Step<T>>(value: V, out: &mut [T]) {
    if out.len() == V::LANES {
        return Place::step(value, 0).store(out, value);
    }
    let mut lanes = [T::ZERO; MAX_LANES];
    Place::step(value, 0).store(&mut lanes, value);
    copy(lanes.part(0..out.len()), out);
}

/// What does not depend on the formula or the backend.
struct Tiles<'a, 'w, 'g, T: Real> {
    batch: &'a Batch<'a, T>,
    work: &'a mut Work<'w, 'g, T>,
    /// Those in the lanes.
    rows: Range<usize>,
    /// The tiles of the logits and the targets, and a spare page for moving them.
    pages: [Page<T>; 3],
}

impl<T: Real> Tiles<'_, '_, '_, T> {
    #[inline(never)]
    fn fetch(&mut self, classes: Range<usize>, lanes: usize, inputs: Inputs) {
        let group = Group { geometry: &self.batch.geometry, rows: self.rows.clone(), classes };
        let ([logits, targets, spare], len) = (&mut self.pages, group.tile_len(lanes));
        match self.work.out.as_deref().filter(|_| self.batch.logits.is_in_grad()) {
            Some(out) => gather(&group, &out.contents(), logits.take(len), spare),
            None => gather(&group, self.batch.logits, logits.take(len), spare),
        }
        if let Some(source) = self.batch.targets.filter(|_| inputs >= Inputs::Targets) {
            gather(&group, source, targets.take(len), spare);
        }
    }

    /// Sends what has replaced the logits to the output.
    #[inline(never)]
    fn flush(&mut self, classes: Range<usize>, lanes: usize) {
        let group = Group { geometry: &self.batch.geometry, rows: self.rows.clone(), classes };
        // Later rows of this work will be written anyway, but in place they are yet to be read.
        let last = if self.batch.logits.is_in_grad() { self.rows.end } else { self.work.rows.end };
        if let (Some(out), [logits, _, spare]) = (&mut self.work.out, &mut self.pages) {
            scatter(&group, logits.take(group.tile_len(lanes)), out, last * group.geometry.classes, spare);
        }
    }
}

struct ByLane<'r, 'a, 'w, 'g, T: Real, V> {
    zero: V,
    tiles: &'r mut Tiles<'a, 'w, 'g, T>,
    inputs: Inputs,
    /// Each row's own class; negative if its id is out of range.
    own: V,
    weight: V,
    kept: bool,
}

#[derive(Clone, Copy)]
struct Column<V> {
    logit: V,
    target: V,
    past_own: V,
    kept: bool,
}

impl<T: Real, V: Step<T>> Class<T, V> for Column<V> {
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
        impossible(self.logit)
    }

    #[inline(always)]
    fn past_own(self) -> V {
        self.past_own
    }

    #[inline(always)]
    fn if_own(self, own: V, other: V) -> V {
        V::select(self.past_own.equal(own.constant(0.0)), own, other)
    }
}

impl<T: Real, V: Step<T>> ByLane<'_, '_, '_, '_, T, V> {
    /// The classes that a tile holds: whole squares, with a step to spare.
    const CLASSES: usize = (T::Page::LEN / V::LANES - 1) / WIDEST * WIDEST;

    /// If not, each pass fetches the classes anew, and none keeps anything.
    #[inline(always)]
    fn is_one_tile(&self) -> bool {
        self.classes() <= Self::CLASSES
    }

    /// Calls `visit` on each class in turn, and does with its result what `pass` says. The other two
    /// closures are called after each [`RUN`] and after each tile.
    #[inline(always)]
    fn visit<S>(
        &mut self,
        pass: Pass,
        state: &mut S,
        visit: impl Fn(&mut S, Column<V>) -> V,
        end_run: impl Fn(&mut S),
        end_tile: impl Fn(&mut S),
    ) {
        let (zero, kept, mut past_own) = (self.zero, pass == Pass::Write && self.kept, -self.own);
        let stores = pass != Pass::Read && self.wants_output();
        let mut first = 0;
        while first < self.classes() {
            let classes = first..self.classes().min(first + Self::CLASSES);
            if !self.is_one_tile() {
                self.tiles.fetch(classes.clone(), V::LANES, self.inputs);
            }
            let ([logits, targets, _], len) = (&mut self.tiles.pages, classes.len() * V::LANES);
            let logits = logits.take(len);
            let targets =
                if self.inputs >= Inputs::Targets { Values::each(targets.take(len)) } else { Values::ZERO };
            for class in 0..len / V::LANES {
                let place = Place::step(zero, class);
                let value = visit(
                    state,
                    Column { logit: place.load(logits), target: place.read(targets), past_own, kept },
                );
                if stores {
                    place.store(
                        logits,
                        if pass == Pass::Write { value.zero_if(self.weight.is_zero()) } else { value },
                    );
                }
                past_own = past_own + zero.constant(1.0);
                if class % RUN == RUN - 1 {
                    end_run(state);
                }
            }
            end_run(state);
            end_tile(state);
            if stores && pass == Pass::Write {
                self.tiles.flush(classes, V::LANES);
            }
            first += Self::CLASSES;
        }
        self.kept |= stores && pass == Pass::Keep && self.is_one_tile();
    }

    /// The value that `pick` gives for each row's own class.
    #[inline(always)]
    fn pick_own(&mut self, pick: impl Fn(Column<V>) -> V) -> V {
        let mut found = self.zero;
        self.visit(
            Pass::Read,
            &mut found,
            #[inline(always)]
            |found, class| {
                *found = class.if_own(pick(class), *found);
                *found
            },
            |_| {},
            |_| {},
        );
        found
    }
}

/// The sums over a run of classes, over a tile, and over the tiles before it.
struct Sums<V, const N: usize> {
    run: [V; N],
    tile: [V; N],
    all: [V; N],
}

impl<T: Real, V: Step<T>> Row<T> for ByLane<'_, '_, '_, '_, T, V> {
    type Stat = V;
    type Each = V;
    type Class = Column<V>;

    #[inline(always)]
    fn classes(&self) -> usize {
        self.tiles.batch.geometry.classes
    }

    #[inline(always)]
    fn factor(&self) -> V {
        self.weight * self.zero.splat(self.tiles.work.scale)
    }

    #[inline(always)]
    fn entry(&self, values: Values<'_, T>) -> V {
        load_lanes(self.zero, values.slice(self.tiles.rows.clone()))
    }

    #[inline(always)]
    fn spread(&self, stat: V) -> V {
        stat
    }

    #[inline(always)]
    fn wants_output(&self) -> bool {
        self.tiles.work.out.is_some()
    }

    #[inline(always)]
    fn own_logit(&mut self) -> V {
        debug_assert!(!self.kept);
        inlined!(self.pick_own(|class| class.logit))
    }

    #[inline(always)]
    fn own_target(&mut self) -> V {
        inlined!(self.pick_own(|class| class.target))
    }

    #[inline(always)]
    fn top(&mut self) -> V {
        inlined!(self.maxima(|class| [class.logit]))[0]
    }

    #[inline(always)]
    fn maxima<const N: usize>(&mut self, step: impl Fn(Column<V>) -> [V; N]) -> [V; N] {
        let mut maxima = [self.zero.splat(-T::INFINITY); N];
        self.zero.pass(
            #[inline(always)]
            || {
                self.visit(
                    Pass::Read,
                    &mut maxima,
                    #[inline(always)]
                    |maxima, class| {
                        raise(maxima, step(class));
                        class.logit
                    },
                    |_| {},
                    |_| {},
                );
            },
        );
        maxima
    }

    #[inline(always)]
    fn pass<const N: usize>(&mut self, pass: Pass, step: impl Fn(Column<V>) -> (V, [V; N])) -> [V; N] {
        debug_assert!(!self.kept || pass == Pass::Write);
        let (zero, is_one_tile) = (self.zero, self.is_one_tile());
        let mut sums = Sums { run: [zero; N], tile: [zero; N], all: [zero; N] };
        zero.pass(
            #[inline(always)]
            || {
                self.visit(
                    pass,
                    &mut sums,
                    #[inline(always)]
                    |sums, class| {
                        let (value, terms) = step(class);
                        for k in 0..N {
                            sums.run[k] = sums.run[k] + terms[k];
                        }
                        value
                    },
                    #[inline(always)]
                    |sums| {
                        for k in 0..N {
                            (sums.tile[k], sums.run[k]) = (sums.tile[k] + sums.run[k], zero);
                        }
                    },
                    #[inline(always)]
                    |sums| {
                        // What this addition loses starts the sum of the next tile.
                        for k in 0..if is_one_tile { 0 } else { N } {
                            let (sum, lost) = two_sum(sums.all[k], sums.tile[k]);
                            (sums.all[k], sums.tile[k]) =
                                (sum, lost.only_if(lost.abs().less(zero.splat(T::INFINITY))));
                        }
                    },
                );
            },
        );
        if is_one_tile { sums.tile } else { sums.all }
    }
}
