//! One row per lane: every lane does useful work, and none is reduced sideways.

use super::batch::{Batch, Work};
use super::blocks::{Blocks, each_block};
use super::formula::{Class, Inputs, Pass, Row, RowFormula, raise};
use crate::error::{InRange, impossible};
use crate::math::{Place, Values, two_sum};
use crate::operand::Real;
use crate::simd::{Cache, Step, WIDEST, dispatch};

/// Classes summed plainly, before their sum joins that of the tile.
const RUN: usize = 16;

/// Evaluates `formula`, which has no extra operand, on the rows of `work`.
#[inline(never)]
pub(crate) fn run<T: Real, F: RowFormula<T>>(formula: &F, batch: &Batch<'_, T>, work: &mut Work<'_, '_, T>) {
    #[inline(always)]
    fn tiles<T: Real, V: Step<T>, F: RowFormula<T>>(
        zero: V,
        formula: &F,
        blocks: &mut Blocks<'_, '_, '_, T>,
    ) {
        if const { V::LANES == 1 || matches!(F::INPUTS, Inputs::Extra) } {
            return impossible(());
        }
        for tile in 0..blocks.rows.len().div_ceil(V::LANES) {
            let place = Place::step(zero, tile);
            let (own, weight) = (place.load(blocks.own), place.load(blocks.weights));
            let result = formula.evaluate(&mut ByLane {
                zero,
                blocks,
                tile,
                inputs: F::INPUTS,
                own,
                weight,
                kept: false,
            });
            place.store(blocks.own, V::select(own.less(zero), zero.splat(T::NAN), result));
        }
    }
    each_block(batch, work, &|blocks| dispatch!(T, WIDEST, registers = 2, tiles(formula, blocks)));
}

struct ByLane<'r, 'a, 'w, 'g, T: Real, V> {
    zero: V,
    blocks: &'r mut Blocks<'a, 'w, 'g, T>,
    /// Its number in the block.
    tile: usize,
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
    /// The class again, as an index.
    index: usize,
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
    fn entry(self, values: Values<'_, T>) -> V {
        self.logit.splat(values.get(self.index))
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
    /// Calls `visit` on each class in turn, and does with its result what `pass` says. The other two
    /// closures are called after each [`RUN`] and after each tile.
    #[inline(always)]
    fn visit<S>(
        &mut self,
        (pass, looks_ahead): (Pass, bool),
        state: &mut S,
        visit: impl Fn(&mut S, Column<V>) -> V,
        end_run: impl Fn(&mut S),
        end_tile: impl Fn(&mut S),
    ) {
        let (zero, own, blocks) = (self.zero, self.own, &mut *self.blocks);
        let (kept, start) = (pass == Pass::Write && self.kept, self.tile * blocks.tile_len);
        let (mut first, mut counter) = (0, zero);
        loop {
            let mut classes = 0..blocks.classes;
            if !blocks.is_one_tile() {
                classes = first..blocks.classes.min(first + blocks.tile_classes);
                blocks.fetch(classes.clone());
            }
            let slots = start..start + (classes.end - classes.start) * V::LANES;
            let logits = blocks.logits.part_mut(slots.clone());
            let targets = if self.inputs >= Inputs::Targets { blocks.targets.part(slots) } else { &[] };
            let mut ahead = blocks.ahead;
            for ahead in &mut ahead {
                ahead.address = ahead.address.wrapping_add(self.tile.wrapping_mul(ahead.strides[0]));
            }
            for (class, logits) in logits.chunks_exact_mut(V::LANES).enumerate() {
                let place = Place::step(zero, 0);
                let target = if self.inputs >= Inputs::Targets {
                    Place::step(zero, class).load(targets)
                } else {
                    zero
                };
                for ahead in ahead.iter_mut().filter(|_| looks_ahead) {
                    zero.prefetch_at(ahead.address, Cache::Second);
                    ahead.address = ahead.address.wrapping_add(ahead.strides[1]);
                }
                let value = visit(
                    state,
                    Column {
                        logit: place.load(logits),
                        target,
                        class: counter,
                        index: first + class,
                        own,
                        kept,
                    },
                );
                match pass {
                    Pass::Read => {}
                    Pass::Keep => place.store(logits, value),
                    Pass::Write => place.store(logits, value.zero_if(self.weight.is_zero())),
                }
                counter = counter + zero.constant(1.0);
                if class % RUN == RUN - 1 {
                    end_run(state);
                }
            }
            end_run(state);
            if blocks.is_one_tile() {
                self.kept |= pass == Pass::Keep;
                return;
            }
            end_tile(state);
            first = classes.end;
            if pass == Pass::Write {
                blocks.flush(classes);
            }
            if first == blocks.classes {
                return;
            }
        }
    }

    /// The value that `pick` gives for each row's own class.
    #[inline(always)]
    fn pick_own(&mut self, pick: impl Fn(Column<V>) -> V) -> V {
        let mut found = self.zero;
        self.visit(
            (Pass::Read, false),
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
        self.blocks.classes
    }

    #[inline(always)]
    fn factor(&self) -> V {
        self.weight * self.zero.splat(self.blocks.scale)
    }

    #[inline(always)]
    fn entry(&self, values: Values<'_, T>, first: usize) -> V {
        Place::step(self.zero, 0).load(&self.blocks.entries(values, first, self.tile))
    }

    #[inline(always)]
    fn spread(&self, stat: V) -> V {
        stat
    }

    #[inline(always)]
    fn wants_output(&self) -> bool {
        self.blocks.wants_output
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
                    (Pass::Read, false),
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
        let (zero, is_one_tile) = (self.zero, self.blocks.is_one_tile());
        let mut sums = Sums { run: [zero; N], tile: [zero; N], all: [zero; N] };
        zero.pass(
            #[inline(always)]
            || {
                self.visit(
                    (pass, N > 0),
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
                        for k in 0..N {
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
