//! A call whose shapes have been checked. Losses, heads and metrics all start from one.

use super::call::Call;
use crate::error::{Error, ErrorKind, InRange, Result};
use crate::kernel::check_unit_labels;
use crate::math::{BLOCK, Buffer, Scratch, Values, spans};
use crate::operand::{Broadcast, Expanded, Geometry, Given, Ids, Real, Shape, Source, class_of};
use crate::simd::vectorized;
use core::ops::Range;

/// One loss for each row of the geometry. For an elementwise loss, a row is one logit.
pub(crate) struct Plan<'a, T> {
    pub(crate) call: &'a Call<'a, T>,
    pub(crate) logits: &'a Source<'a, T>,
    pub(crate) geometry: Geometry,
    pub(crate) targets: Targets<'a, T>,
    pub(crate) weights: Expanded<'a, T>,
    /// The label of losses that count as having no weight.
    pub(crate) ignored: Option<i64>,
}

pub(crate) enum Targets<'a, T> {
    None,
    /// One for each row.
    Classes(&'a Ids<'a>),
    /// One for each logit.
    Dense(Source<'a, T>),
}

/// Takes a range of examples, and their weights.
type Visit<'a, T> = &'a mut dyn FnMut(Range<usize>, Values<'_, T>) -> Result<()>;

/// The labels that a loss takes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Takes {
    Nothing,
    /// One number per logit, which may be given as an integer.
    Numbers,
    /// One real number per logit.
    Dense,
    Ids,
    IdsOrDense,
}

impl<'a, T: Real> Plan<'a, T> {
    /// For one loss per logit.
    #[inline(never)]
    pub(crate) fn elements(call: &'a Call<'a, T>, takes: Takes) -> Result<Self> {
        Self::new(call, Geometry::matrix(call.shape.count(), 1), call.shape, None, takes)
    }

    /// For one loss per row along a class axis.
    #[inline(never)]
    pub(crate) fn classes(call: &'a Call<'a, T>, axis: isize, takes: Takes) -> Result<Self> {
        let axis = call.shape.class_axis(call.axis_or_own(axis))?;
        Self::new(call, Geometry::along(call.shape, axis), &call.shape.without(axis), Some(axis), takes)
    }

    /// For losses of this shape. Class ids need the `class_axis`.
    #[cfg_attr(hosted, inline(always))]
    #[cfg_attr(not(hosted), inline(never))]
    pub(crate) fn new(
        call: &'a Call<'a, T>,
        geometry: Geometry,
        losses: &Shape,
        class_axis: Option<usize>,
        takes: Takes,
    ) -> Result<Self> {
        let targets = match (call.labels, takes) {
            (Given::Nothing, Takes::Nothing) => Targets::None,
            (_, Takes::Nothing) => {
                return Err(Error::new(
                    ErrorKind::Label,
                    "labels",
                    "this loss takes none; pass Labels::NONE",
                ));
            }
            (Given::Integers(ids, _), Takes::Ids | Takes::IdsOrDense) => {
                if !class_axis.is_some_and(|axis| call.label_shape.is_one_per_row(axis, losses)) {
                    return Err(misshapen_ids(call.label_shape.sizes(), losses.sizes()));
                }
                Targets::Classes(ids)
            }
            (Given::Dense(values), Takes::Numbers | Takes::Dense | Takes::IdsOrDense) => {
                Targets::Dense(*values)
            }
            (Given::Integers(ids, decoder), Takes::Numbers) => Targets::Dense(ids.as_reals(*decoder)),
            (labels, _) => return Err(labels.refusal()),
        };
        if let Targets::Dense(values) = &targets
            && values.as_constant().is_none()
            && call.label_shape != call.shape
        {
            return Err(misshapen_dense(call.label_shape.sizes(), call.shape.sizes()));
        }
        let (mut weight_shape, reshaped);
        weight_shape = call.weight_shape;
        match (class_axis, usize::try_from(call.axis)) {
            // Like class ids, their weights may keep the class axis with a size of 1.
            (Some(axis), _)
                if matches!(targets, Targets::Classes(_)) && weight_shape.has_spare_axis(axis, losses) =>
            {
                reshaped = weight_shape.without(axis);
                weight_shape = &reshaped;
            }
            // The weights of a head's examples lack its axis, which these losses have.
            (None, Ok(axis))
                if losses.rank() == call.shape.rank()
                    && (axis + 1..losses.rank()).contains(&weight_shape.rank()) =>
            {
                reshaped = weight_shape.with_unit_axis(axis);
                weight_shape = &reshaped;
            }
            _ => {}
        }
        let Some(layout) = Broadcast::of_weights(weight_shape, call.leading_weights, losses) else {
            return Err(call.weight_shape.misfit(call.leading_weights, losses));
        };
        Ok(Self {
            call,
            logits: call.logits,
            geometry,
            targets,
            weights: Expanded { source: call.weights, layout },
            ignored: None,
        })
    }

    #[inline(always)]
    pub(crate) fn ids(&self) -> Option<&'a Ids<'a>> {
        if let Targets::Classes(ids) = self.targets { Some(ids) } else { None }
    }

    #[inline(always)]
    pub(crate) fn dense(&self) -> Option<&Source<'a, T>> {
        if let Targets::Dense(values) = &self.targets { Some(values) } else { None }
    }

    /// The weights of some losses, with zeros for those that are ignored.
    #[inline]
    pub(crate) fn weights<'b>(
        &'b self,
        range: Range<usize>,
        buffer: &'b mut impl Scratch<T>,
    ) -> Values<'b, T> {
        if self.ignored.is_none() {
            return self.weights.read(range, buffer);
        }
        let weights = self.weights.fetch(range.start, buffer.take(range.len()));
        self.drop_ignored(range.start, weights);
        Values::each(weights)
    }

    /// Runs `visit` on the weights of each block of examples, until it fails.
    #[inline(never)]
    pub(crate) fn try_each_block(&self, visit: Visit<'_, T>) -> Result<()> {
        let mut buffer = Buffer::<T>::new();
        spans(0..self.geometry.rows, BLOCK)
            .try_for_each(|range| visit(range.clone(), self.weights(range, &mut buffer)))
    }

    /// Zeroes those of the weights from `start` on whose label is ignored.
    #[inline(never)]
    pub(super) fn drop_ignored(&self, start: usize, weights: &mut [T]) {
        let Some(ignored) = self.ignored else { return };
        if const { !cfg!(hosted) } {
            for (weight, index) in weights.iter_mut().zip(start..) {
                *weight = weight.zero_if(match &self.targets {
                    Targets::Classes(ids) => ids.get(index) == ignored,
                    Targets::Dense(labels) => labels.get(index) == T::from_integer(ignored),
                    Targets::None => false,
                });
            }
            return;
        }
        for part in spans(0..weights.len(), BLOCK) {
            let (range, weights) = (start + part.start..start + part.end, weights.part_mut(part));
            match &self.targets {
                Targets::Classes(ids) => {
                    zero_where(weights, ids.slice(range, &mut Buffer::<i64>::new()), ignored)
                }
                Targets::Dense(labels) => {
                    debug_assert_eq!(self.geometry.classes, 1);
                    zero_where(
                        weights,
                        labels.slice(range, &mut Buffer::<T>::new()),
                        T::from_integer(ignored),
                    );
                }
                Targets::None => {}
            }
        }
    }

    /// Refuses a class id that is out of range, unless its weight is zero. `range` is at most a block.
    #[inline(always)]
    pub(crate) fn check_ids(&self, range: Range<usize>, weights: Values<'_, T>) -> Result<()> {
        self.ids().map_or(Ok(()), |ids| check_class_ids(ids, self.geometry.classes, range, weights))
    }

    /// Refuses a dense label outside [0, 1], unless its weight is zero. If `hosted`, `range` is at
    /// most a block, or the labels need no buffer.
    #[inline(never)]
    pub(crate) fn check_unit_labels(&self, range: Range<usize>, weights: Values<'_, T>) -> Result<()> {
        let Some(labels) = self.dense() else { return Ok(()) };
        if const { !cfg!(hosted) } {
            let stored = labels.contiguous(range.clone()).unwrap_or_default();
            for (offset, index) in range.enumerate() {
                let label = stored.get(offset).copied().unwrap_or_else(|| labels.get(index));
                if !(label >= T::ZERO && label <= T::ONE) {
                    check_unit_labels(index, 1, Values::all(label), Values::all(weights.get(offset)))?;
                }
            }
            return Ok(());
        }
        check_unit_labels(range.start, range.len(), labels.read(range, &mut Buffer::<T>::new()), weights)
    }
}

/// `task(&mut plan?)`, but with the plan left where it lies. `?` would keep a second copy on the stack.
#[inline(always)]
pub(crate) fn planned<'a, T, R>(
    mut plan: Result<Plan<'a, T>>,
    task: impl FnOnce(&mut Plan<'a, T>) -> Result<R>,
) -> Result<R> {
    match &mut plan {
        Ok(plan) => task(plan),
        Err(error) => Err(*error),
    }
}

#[inline(always)]
pub(crate) fn misshapen_ids(labels: &[usize], rows: &[usize]) -> Error {
    Error::shape("labels", labels, "one class id per row,", Some(rows))
}

#[inline(always)]
pub(crate) fn misshapen_dense(labels: &[usize], logits: &[usize]) -> Error {
    Error::shape("labels", labels, "that of the logits,", Some(logits))
}

#[inline(always)]
fn zero_where<T: Real, L: Copy + PartialEq>(weights: &mut [T], labels: &[L], ignored: L) {
    vectorized(
        weights.len(),
        #[inline(always)]
        || {
            weights
                .iter_mut()
                .zip(labels)
                .for_each(|(weight, &label)| *weight = weight.zero_if(label == ignored))
        },
    );
}

/// Refuses an id in `range`, which is at most a block, that is not in `0..classes` and has a weight.
#[inline(never)]
pub(crate) fn check_class_ids<T: Real>(
    ids: &Ids<'_>,
    classes: usize,
    range: Range<usize>,
    weights: Values<'_, T>,
) -> Result<()> {
    if const { cfg!(hosted) } {
        check_decoded_ids(ids.slice(range.clone(), &mut Buffer::<i64>::new()), range.start, classes, weights)
    } else {
        range
            .enumerate()
            .try_for_each(|(offset, row)| check_id(ids.get(row), row, classes, weights.get(offset)))
    }
}

#[inline(always)]
pub(super) fn check_id<T: Real>(id: i64, row: usize, classes: usize, weight: T) -> Result<()> {
    if class_of(id, classes).is_some() || weight.is_zero() {
        Ok(())
    } else {
        Err(Error::class(id, row, classes))
    }
}

/// As [`check_class_ids`], for the ids of the rows from `first` on.
#[inline(always)]
pub(super) fn check_decoded_ids<T: Real>(
    ids: &[i64],
    first: usize,
    classes: usize,
    weights: Values<'_, T>,
) -> Result<()> {
    // Without an early exit, so that it vectorizes.
    let all_in_range = cfg!(simd)
        && vectorized(
            ids.len(),
            #[inline(always)]
            || ids.iter().fold(true, |all, &id| all & ((id as u64) < classes as u64)),
        );
    if !all_in_range {
        for (offset, &id) in ids.iter().enumerate() {
            check_id(id, first + offset, classes, weights.get(offset))?;
        }
    }
    Ok(())
}

/// Rows without elements take time but no memory, so a shape alone could keep a call busy for years.
pub(crate) fn check_empty_rows(name: &'static str, shape: &Shape, losses: usize) -> Result<()> {
    if losses > 1 << 16 && shape.count() == 0 {
        return Err(Error::shape(
            name,
            shape.sizes(),
            "an element for each loss, or at most 65536 losses",
            None,
        ));
    }
    Ok(())
}
