//! The innermost loops: tiles of the result, summed in registers.

use super::{Plain, runs};
use crate::error::{Assured, InRange};
use crate::math::copy;
use crate::operand::{Real, Sink};
use crate::simd::{Cache, Step, WIDEST, Window, own_frame};

/// The rows of a tile, which is one step wide. Its sums take 12 of 16 registers, or 24 of 32.
pub(super) const ROWS: usize = 6;

/// The terms between two prefetches.
pub(super) const GROUP: usize = 8;

/// The rows of a transposed left operand that are copied at once.
pub(super) const STRIP: usize = 2 * ROWS;

/// As `dispatch!`, with the step that is as wide as a tile of a result with so many columns. A step is
/// four registers where there are 32. A result that would leave most of AVX-512's empty goes to AVX2.
macro_rules! dispatch_tile {
    ($t:ty, $columns:expr, $($call:tt)*) => {{
        let lanes = if $columns * size_of::<$t>() > 128 { 64 } else { 32 } / size_of::<$t>();
        #[cfg(not(target_arch = "aarch64"))]
        let result = $crate::simd::dispatch!($t, lanes, [2, 4], $($call)*);
        #[cfg(target_arch = "aarch64")]
        let result = $crate::simd::dispatch!($t, lanes, registers = 4, $($call)*);
        result
    }};
}
pub(super) use dispatch_tile;

/// The width of a tile in a result with so many columns.
#[inline(always)]
pub(super) fn tile_width<T: Real>(columns: usize) -> usize {
    #[inline(always)]
    fn lanes<T: Real, V: Step<T>>(_: V, _: T) -> usize {
        V::LANES
    }
    dispatch_tile!(T, columns, lanes(T::ZERO))
}

/// Evenly spaced runs of memory that will be needed soon.
#[derive(Clone, Copy)]
pub(super) struct Ahead {
    pub(super) start: *const u8,
    pub(super) runs: usize,
    pub(super) bytes: usize,
    pub(super) stride: usize,
}

impl Ahead {
    pub(super) const NOTHING: Self = Self { start: core::ptr::null(), runs: 0, bytes: 0, stride: 0 };
}

/// Memory for all the tiles of a product, so that it is cleared once.
pub(super) struct Spare<'a, T> {
    /// Columns of the left operand. Where they lie, far apart, they would evict each other.
    strip: &'a mut [[T; STRIP]],
    /// A tile that the last column cuts short is stored here, by the same code as any other.
    edge: [T; ROWS * 4 * WIDEST],
}

impl<'a, T: Real> Spare<'a, T> {
    #[inline(always)]
    pub(super) fn new(strip: &'a mut [[T; STRIP]]) -> Self {
        Self { strip, edge: [T::ZERO; ROWS * 4 * WIDEST] }
    }
}

/// The product of some rows of the left operand and one packed block.
pub(super) struct Tiles<'a, T> {
    pub(super) left: Plain<'a, T>,
    /// One panel after another.
    pub(super) packed: &'a [T],
    pub(super) columns: usize,
    /// The result from the first element of these tiles on.
    pub(super) out: Sink<'a, T>,
    pub(super) out_stride: usize,
    /// The next block. Fetching it among the arithmetic hides the wait for memory.
    pub(super) ahead: Ahead,
}

#[inline(never)]
pub(super) fn multiply_tiles<T: Real>(tiles: Tiles<'_, T>, spare: &mut Spare<'_, T>) {
    dispatch_tile!(T, tiles.out_stride, each_tile(tiles, spare)).assured();
}

/// Here and below, `None` is an index out of range, which cannot happen.
#[inline(always)]
fn each_tile<T: Real, V: Step<T>>(zero: V, tiles: Tiles<'_, T>, spare: &mut Spare<'_, T>) -> Option<()> {
    if const { V::LANES == 1 } {
        return None;
    }
    let Tiles { left, packed, columns, out: Sink { out, scale, accumulate }, out_stride, ahead } = tiles;
    let (depth, by_rows) = (left.columns, !left.is_transposed);
    let (strip, edge) = (spare.strip.get_mut(..if by_rows { 0 } else { depth })?, &mut spare.edge[..]);
    let (mut fetched, mut turn) = ((0, 0), 0);
    for rows in runs(0..left.rows, ROWS) {
        let mut factors = [left.values; ROWS];
        for (row, factors) in factors.iter_mut().enumerate() {
            // The rows that a last tile lacks repeat one that it has, and are not stored.
            let start = left.index((rows.start + row).min(rows.end - 1), 0);
            *factors = left.values.get(start..)?.get(..depth)?;
        }
        if !by_rows && rows.start % STRIP == 0 {
            copy_strip(left.values.get(rows.start..)?, left.stride, strip);
        }
        for column in runs(0..columns, V::LANES) {
            let out = out.get_mut(rows.start * out_stride + column.start..)?;
            let below = out.get(ROWS * out_stride..).unwrap_or(out);
            let mut below = Fetch::new(below.as_ptr().cast(), out_stride * size_of::<T>());
            for _ in 0..ROWS {
                below.advance(zero);
            }
            let fetch = ahead.next(&mut fetched, depth / GROUP, V::LANES * size_of::<T>());
            // Once the next block is on its way, tiles take turns to fetch what later strips will copy.
            turn = (turn + 1) % GROUP;
            let later = left.values.as_ptr().wrapping_add(rows.start + 2 * STRIP + turn * left.stride);
            let fetch = fetch.unwrap_or(match by_rows {
                true => Fetch::new(packed.as_ptr().cast(), 0),
                false => Fetch::new(later.cast(), GROUP * left.stride * size_of::<T>()),
            });
            let (is_cut, size) = (column.len() < V::LANES, [rows.len(), column.len()]);
            if is_cut && accumulate {
                copy_rows(size, (out, out_stride), (edge, V::LANES));
            }
            let panel = packed.get(column.start * depth..)?.get(..depth * V::LANES)?;
            let (target, stride) = if is_cut { (&mut *edge, V::LANES) } else { (&mut *out, out_stride) };
            let tile =
                Tile { panel, fetch, rows: rows.len(), out: Sink { out: target, scale, accumulate }, stride };
            if by_rows {
                in_own_registers(
                    zero,
                    #[inline(always)]
                    || tile.of_rows(zero, &factors),
                )
            } else {
                in_own_registers(
                    zero,
                    #[inline(always)]
                    || tile.of_strip(zero, strip, rows.start % STRIP),
                )
            }?;
            if is_cut {
                copy_rows(size, (edge, V::LANES), (out, out_stride));
            }
        }
    }
    Some(())
}

/// Addresses to prefetch a step's worth from, one for each group of terms.
#[derive(Clone, Copy)]
struct Fetch {
    next: *const u8,
    stride: usize,
}

impl Fetch {
    /// An unaligned run shares its first cache line with the run to its left, which came earlier.
    #[inline(always)]
    fn new(start: *const u8, stride: usize) -> Self {
        Self { next: start.wrapping_add(63), stride }
    }

    #[inline(always)]
    fn advance<T: Real, V: Step<T>>(&mut self, zero: V) {
        zero.prefetch_at(self.next.cast(), Cache::Second);
        self.next = self.next.wrapping_add(self.stride);
    }
}

impl Ahead {
    /// The next piece of this many runs and bytes, after the runs and bytes that are `done`.
    #[inline(always)]
    fn next(&self, done: &mut (usize, usize), runs: usize, bytes: usize) -> Option<Fetch> {
        let (run, byte) = *done;
        *done = if byte + bytes < self.bytes { (run, byte + bytes) } else { (run + runs, 0) };
        (run < self.runs).then(|| Fetch::new(self.start.wrapping_add(run * self.stride + byte), self.stride))
    }
}

/// Inlined into the loops around it, a tile would keep the addresses of its rows on the stack.
#[inline(always)]
fn in_own_registers<T: Real, V: Step<T>, R>(zero: V, task: impl FnOnce() -> R) -> R {
    own_frame(
        #[inline(always)]
        || zero.apart(task),
    )
}

struct Tile<'a, T> {
    /// One step for each term.
    panel: &'a [T],
    fetch: Fetch,
    rows: usize,
    /// The result from the tile's first element on, and the distance between its rows.
    out: Sink<'a, T>,
    stride: usize,
}

impl<T: Real> Tile<'_, T> {
    /// For factors that lie in the rows of the left operand.
    #[inline(always)]
    fn of_rows<V: Step<T>>(self, zero: V, rows: &[&[T]; ROWS]) -> Option<()> {
        let (terms, mut rows) = (self.panel.len() / V::LANES, *rows);
        for row in &mut rows {
            *row = row.get(..terms)?;
        }
        self.record(
            zero,
            #[inline(always)]
            |term| {
                let mut factors = [T::ZERO; ROWS];
                for (factor, row) in factors.iter_mut().zip(rows) {
                    *factor = *row.get(term)?;
                }
                Some(factors)
            },
        )
    }

    /// For those that lie in a strip, from row `first` on.
    #[inline(always)]
    fn of_strip<V: Step<T>>(self, zero: V, strip: &[[T; STRIP]], first: usize) -> Option<()> {
        let (strip, first) = (strip.get(..self.panel.len() / V::LANES)?, first.min(STRIP - ROWS));
        self.record(
            zero,
            #[inline(always)]
            |term| strip.get(term)?.get(first..)?.first_chunk().copied(),
        )
    }

    /// The loop is not unrolled. The compiler would load later terms early, and spill the sums.
    #[inline(always)]
    fn record<V: Step<T>>(mut self, zero: V, factors: impl Fn(usize) -> Option<[T; ROWS]>) -> Option<()> {
        let (mut sums, scale) = ([zero; ROWS], zero.splat(self.out.scale));
        for term in 0..self.panel.len() / V::LANES {
            if term % GROUP == 0 {
                self.fetch.advance(zero);
            }
            let values = zero.load(self.panel, Window::Step(term))?;
            for (sum, factor) in sums.iter_mut().zip(factors(term)?) {
                *sum = values.mul_add(zero.splat(factor), *sum);
            }
        }
        for (row, &sum) in sums.iter().enumerate() {
            if row < self.rows {
                let slots = self.out.out.get_mut(row * self.stride..)?;
                let old = sum.load(slots, Window::Step(0))?;
                let value = if self.out.accumulate { sum.mul_add(scale, old) } else { sum * scale };
                value.store(slots, Window::Step(0))?;
            }
        }
        Some(())
    }
}

/// A column starts every `stride` elements of `values`. Rows that it lacks may get any value.
#[inline(never)]
fn copy_strip<T: Real>(values: &[T], stride: usize, strip: &mut [[T; STRIP]]) {
    for (column, out) in strip.iter_mut().enumerate() {
        let values = values.part(column * stride..values.len());
        match values.first_chunk() {
            Some(whole) => *out = *whole,
            None => copy(values, out.part_mut(0..values.len())),
        }
    }
}

/// Each matrix comes with the distance between its rows.
#[inline(never)]
fn copy_rows<T: Real>([rows, len]: [usize; 2], from: (&[T], usize), to: (&mut [T], usize)) {
    for row in 0..rows {
        copy(from.0.part(row * from.1..row * from.1 + len), to.0.part_mut(row * to.1..row * to.1 + len));
    }
}
