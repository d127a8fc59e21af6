//! One row per lane: every lane does useful work, and none is reduced sideways.

use super::batch::{Batch, Work};
use super::formula::{Class, Inputs, Pass, Row, RowFormula, raise};
use super::page::Page;
use super::tiles::{Group, Layout, gather, scatter};
use crate::error::{InRange, impossible};
use crate::math::{Place, Scratch, Values, copy, two_sum};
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
        let (Range { start, end }, mut ids) = (tiles.work.rows.clone(), [0; MAX_LANES]);
        tiles.layout = Layout { lanes: V::LANES, strip: V::STRIP };
        let (classes, mut first) = (tiles.batch.geometry.classes, start);
        while first < end {
            tiles.rows = first..end.min(first + V::LANES);
            let offsets = first - start..tiles.rows.end - start;
            let weight = load_lanes(zero, tiles.work.weights.slice(offsets.clone()));
            let mut own = zero;
            if let Some(source) = tiles.batch.ids {
                let mut lanes = [T::ZERO; MAX_LANES];
                source.copy_to(first, ids.part_mut(0..offsets.len()));
                for (lane, id) in lanes.iter_mut().zip(ids).take(V::LANES) {
                    *lane = T::from_small_integer(if (id as u64) < classes as u64 { id as i32 } else { -1 });
                }
                own = Place::step(zero, 0).load(&lanes);
            }
            let mut row = ByLane { zero, tiles, inputs: F::INPUTS, own, weight, kept: false };
            if row.is_one_tile() {
                row.tiles.fetch(0..classes);
            }
            let result = V::select(own.less(zero), zero.splat(T::NAN), formula.evaluate(&mut row));
            if let Some(results) = &mut tiles.work.results {
                store_lanes(result, results.part_mut(offsets));
            }
            first += V::LANES;
        }
    }
    // Only the pages that the formula can need take up stack.
    let (logits, spare) = (&mut Page::new(), &mut Page::new());
    let mut targets = None;
    let targets =
        if const { matches!(F::INPUTS, Inputs::Logits) } { None } else { Some(targets.insert(Page::new())) };
    let tiles =
        &mut Tiles { batch, work, rows: 0..0, layout: Layout { lanes: 1, strip: 1 }, logits, targets, spare };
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
    layout: Layout,
    logits: &'a mut Page<T>,
    targets: Option<&'a mut Page<T>>,
    /// For moving the other two.
    spare: &'a mut Page<T>,
}

impl<T: Real> Tiles<'_, '_, '_, T> {
    #[inline(never)]
    fn fetch(&mut self, classes: Range<usize>) {
        let group = Group { geometry: &self.batch.geometry, rows: self.rows.clone(), classes };
        let (logits, spare, len) = (&mut *self.logits, &mut *self.spare, group.tile_len(self.layout));
        match self.work.out.as_deref().filter(|_| self.batch.logits.is_in_grad()) {
            Some(out) => gather(&group, &out.contents(), logits.take(len), spare),
            None => gather(&group, self.batch.logits, logits.take(len), spare),
        }
        if let (Some(source), Some(targets)) = (self.batch.targets, &mut self.targets) {
            gather(&group, source, targets.take(len), spare);
        }
    }

    /// Sends what has replaced the logits to the output.
    #[inline(never)]
    fn flush(&mut self, classes: Range<usize>) {
        let group = Group { geometry: &self.batch.geometry, rows: self.rows.clone(), classes };
        // Later rows of this work will be written anyway, but in place they are yet to be read.
        let last = if self.batch.logits.is_in_grad() { self.rows.end } else { self.work.rows.end };
        if let Some(out) = &mut self.work.out {
            scatter(
                &group,
                self.logits.take(group.tile_len(self.layout)),
                out,
                last * group.geometry.classes,
                self.spare,
            );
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
    class: V,
    own: V,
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
        self.class - self.own
    }

    #[inline(always)]
    fn if_own(self, own: V, other: V) -> V {
        V::select(self.class.equal(self.own), own, other)
    }
}

impl<T: Real, V: Step<T>> ByLane<'_, '_, '_, '_, T, V> {
    /// The classes that a tile holds: whole strips, with a step to spare.
    const CLASSES: usize = (Page::<T>::CAPACITY / V::LANES - 1) / WIDEST * WIDEST;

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
        let (zero, kept, own) = (self.zero, pass == Pass::Write && self.kept, self.own);
        let stores = pass != Pass::Read && self.wants_output();
        let (mut first, mut counter) = (0, zero);
        while first < self.classes() {
            let classes = first..self.classes().min(first + Self::CLASSES);
            if !self.is_one_tile() {
                self.tiles.fetch(classes.clone());
            }
            // The length that `fetch` has taken, which picks the same array of the page.
            let len = classes.len().next_multiple_of(V::STRIP) * V::LANES;
            let logits = self.tiles.logits.take(len).part_mut(0..classes.len() * V::LANES);
            let targets = match &mut self.tiles.targets {
                Some(page) if self.inputs >= Inputs::Targets => page.take(len).part(0..logits.len()),
                _ => &[],
            };
            for (class, logits) in logits.chunks_exact_mut(V::LANES).enumerate() {
                let place = Place::step(zero, 0);
                let target = if self.inputs >= Inputs::Targets {
                    Place::step(zero, class).load(targets)
                } else {
                    zero
                };
                let value =
                    visit(state, Column { logit: place.load(logits), target, class: counter, own, kept });
                if stores {
                    place.store(
                        logits,
                        if pass == Pass::Write { value.zero_if(self.weight.is_zero()) } else { value },
                    );
                }
                counter = counter + zero.constant(1.0);
                if class % RUN == RUN - 1 {
                    end_run(state);
                }
            }
            end_run(state);
            end_tile(state);
            if stores && pass == Pass::Write {
                self.tiles.flush(classes);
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
                        for (sum, term) in sums.run.iter_mut().zip(&terms) {
                            *sum = *sum + *term;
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
