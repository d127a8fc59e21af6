//! Where the elements of a tensor lie in its buffer.

use super::Shape;
use crate::error::{Error, ErrorKind, InRange, MAX_RANK, Result};
use core::num::NonZeroUsize;
use core::ops::Range;

/// Maps the *index* of an element, which counts in row-major order, to its *position* in a buffer.
/// A greater index always has a greater position.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Addressing {
    /// The position of index 0. It wraps below zero in the later part of a buffer that was split.
    origin: usize,
    gaps: Option<Gaps>,
}

/// Runs of neighbouring elements, evenly spaced within blocks that are evenly spaced too.
#[derive(Clone, Copy, Debug)]
struct Gaps {
    run: NonZeroUsize,
    run_stride: usize,
    runs_per_block: NonZeroUsize,
    block_stride: usize,
}

/// One or more rows that are evenly spaced in a buffer.
#[cfg(simd)]
#[derive(Clone, Copy)]
pub(crate) struct Grid {
    pub(super) position: usize,
    pub(crate) stride: usize,
    pub(crate) rows: usize,
}

const fn refusal(problem: &'static str) -> Error {
    Error::new(ErrorKind::Unsupported, "strides", problem)
}

impl Addressing {
    /// Not a constant, which firmware would copy with a call of `memset`.
    #[inline(always)]
    pub(crate) const fn packed() -> Self {
        Self { origin: 0, gaps: None }
    }

    /// For a tensor with these strides, in elements, inside a packed buffer of `len`.
    pub(crate) fn strided(&self, len: usize, shape: &Shape, strides: &[usize]) -> Result<Self> {
        if !self.is_packed() {
            return Err(refusal("were already given for this operand"));
        }
        Error::check_length("strides", strides.len(), shape.rank())?;
        let (gaps, extent) = Gaps::find(shape, strides)?;
        Error::check_length("data", len.min(extent), extent).map(|()| Self { gaps, ..*self })
    }

    /// For the elements of a tensor of this shape whose index along one axis is in `range`.
    #[inline(never)]
    pub(crate) fn narrowed(&self, shape: &Shape, axis: usize, range: Range<usize>) -> Result<Self> {
        let (mut strides, mut elements) = ([0; MAX_RANK], 1);
        for axis in (0..shape.rank()).rev() {
            strides.set(axis, self.locate(elements).0.wrapping_sub(self.origin));
            elements *= shape.size(axis);
        }
        let gaps = Gaps::find(&shape.with_size(axis, range.len()), &strides)?.0;
        Ok(Self { origin: self.origin.wrapping_add(range.start.wrapping_mul(strides.element(axis))), gaps })
    }

    /// For the part of the buffer from this position on.
    #[cfg(feature = "rayon")]
    pub(crate) fn after(self, position: usize) -> Self {
        Self { origin: self.origin.wrapping_sub(position), ..self }
    }

    #[inline(always)]
    pub(crate) fn is_packed(&self) -> bool {
        self.gaps.is_none()
    }

    /// Whether each index is its own position.
    #[inline(always)]
    pub(crate) fn is_whole(&self) -> bool {
        self.is_packed() && self.origin == 0
    }

    /// The position of an index, and the length of the run from there on if that ends.
    #[inline(always)]
    pub(crate) fn locate(&self, index: usize) -> (usize, Option<usize>) {
        match &self.gaps {
            None => (self.origin.wrapping_add(index), None),
            Some(gaps) => {
                let (offset, run) = gaps.locate(index);
                (self.origin.wrapping_add(offset), Some(run))
            }
        }
    }

    /// The positions of these indices, if they are neighbours.
    #[inline(always)]
    pub(crate) fn contiguous(&self, range: Range<usize>) -> Option<Range<usize>> {
        let ((position, run), len) = (self.locate(range.start), range.end.wrapping_sub(range.start));
        run.is_none_or(|run| len <= run).then_some(position..position.wrapping_add(len))
    }

    /// Of the rows of `width` elements from the index `start` on, those first ones that are evenly
    /// spaced; at most `rows`. `None` if the first has a gap.
    #[cfg(simd)]
    #[inline]
    pub(crate) fn grid(&self, start: usize, width: usize, rows: usize) -> Option<Grid> {
        let Some(gaps) = &self.gaps else {
            return Some(Grid { position: self.origin.wrapping_add(start), stride: width, rows });
        };
        let run = gaps.run_at(start);
        let position = self.origin.wrapping_add(run.offset());
        let (stride, even) = if width == gaps.run.get() && run.within == 0 {
            (gaps.run_stride, gaps.runs_per_block.get() - run.number)
        } else {
            (width, (gaps.run.get() - run.within).checked_div(width)?)
        };
        (even > 0).then_some(Grid { position, stride, rows: rows.min(even) })
    }

    /// Cuts the `len` indices `start, start + step, ..` into runs of neighbours. Yields the position
    /// of each run, and which of the `len` it holds.
    #[inline(always)]
    pub(crate) fn runs(
        &self,
        start: usize,
        step: usize,
        len: usize,
    ) -> impl Iterator<Item = (usize, Range<usize>)> {
        let (mut done, mut next) = (0, None);
        core::iter::from_fn(move || {
            let left = len.checked_sub(done).filter(|&left| left > 0)?;
            let (position, run) = match &self.gaps {
                // Short runs would spend most of their time dividing, so each finds the one after it.
                Some(gaps) if cfg!(hosted) && step == 1 => {
                    let run = next.unwrap_or_else(|| gaps.run_at(start));
                    next = Some(gaps.run_after(run));
                    (self.origin.wrapping_add(run.offset()), Some(gaps.run.get() - run.within))
                }
                _ => self.locate(start + done * step),
            };
            let run = if step == 1 { run.map_or(left, |run| run.min(left)) } else { 1 };
            done += run;
            Some((position, done - run..done))
        })
    }
}

/// A place among the gaps.
#[derive(Clone, Copy)]
struct Run {
    /// The offsets of its block in the buffer, of its run in that block, and within that run.
    block: usize,
    run: usize,
    within: usize,
    /// Which run of its block it is in.
    number: usize,
}

impl Run {
    #[inline(always)]
    fn offset(self) -> usize {
        self.block.wrapping_add(self.run).wrapping_add(self.within)
    }
}

impl Gaps {
    /// Also returns the length of the buffer that the tensor needs.
    fn find(shape: &Shape, strides: &[usize]) -> Result<(Option<Self>, usize)> {
        if shape.count() == 0 {
            return Ok((None, 0));
        }
        // From the inside out, each level is a number of equally spaced copies of the one before.
        let (mut levels, mut level, mut extent) = ([(1, 1), (1, 0), (1, 0)], 0, 1_usize);
        for (&size, &stride) in shape.sizes().iter().zip(strides).rev().filter(|&(&size, _)| size > 1) {
            if stride < extent {
                return Err(refusal(
                    "must be those of a row-major tensor or of a slice of one; copy it first",
                ));
            }
            extent = stride
                .checked_mul(size - 1)
                .and_then(|reach| reach.checked_add(extent))
                .ok_or(Error::new(ErrorKind::Overflow, "strides", "reach beyond usize"))?;
            let (count, spacing): (usize, usize) = levels.element(level);
            if count.checked_mul(spacing) == Some(stride) {
                levels.set(level, (count * size, spacing));
            } else {
                level += 1;
                *levels
                    .get_mut(level)
                    .ok_or(refusal("leave gaps along more than two axes; copy it first"))? = (size, stride);
            }
        }
        let [(run, _), (runs_per_block, run_stride), (_, block_stride)] = levels;
        let gaps = NonZeroUsize::new(run).zip(NonZeroUsize::new(runs_per_block)).filter(|_| level > 0);
        Ok((gaps.map(|(run, runs_per_block)| Self { run, run_stride, runs_per_block, block_stride }), extent))
    }

    /// The offset of an index, and the length of the run from there on.
    #[cfg_attr(hosted, inline)]
    #[cfg_attr(not(hosted), inline(never))]
    fn locate(&self, index: usize) -> (usize, usize) {
        let run = self.run_at(index);
        (run.offset(), self.run.get() - run.within)
    }

    /// An index beyond the tensor gives some place, which nothing reads.
    #[inline(always)]
    fn run_at(&self, index: usize) -> Run {
        let (runs, within) = (index / self.run, index % self.run);
        let (block, number) = match runs < self.runs_per_block.get() {
            true => (0, runs),
            false => (runs / self.runs_per_block, runs % self.runs_per_block),
        };
        Run { block: block.wrapping_mul(self.block_stride), run: number * self.run_stride, within, number }
    }

    #[inline(always)]
    fn run_after(&self, Run { block, run, number, .. }: Run) -> Run {
        if number + 1 < self.runs_per_block.get() {
            Run { block, run: run + self.run_stride, within: 0, number: number + 1 }
        } else {
            Run { block: block.wrapping_add(self.block_stride), run: 0, within: 0, number: 0 }
        }
    }
}
