//! A shorter course for the commonest small call: a packed matrix, and no output but its gradient.
//!
//! It gives the bits and the errors of [`drive`](super::drive), at a fraction of the cost for one
//! example. Whether it applies follows from the constructors of the operands alone. So the compiler
//! decides that, and firmware that makes only such calls links no more of the driver.

use super::call::Call;
use super::plan::{check_decoded_ids, check_id, misshapen_dense, misshapen_ids};
use crate::error::{Assured, Error, InRange, Result};
use crate::kernel::one_by_one::weighed;
use crate::kernel::{sum_and_count, total};
use crate::loss::outputs::Writes;
use crate::loss::reduced::Reduced;
use crate::math::{BLOCK, Buffer, Total, Values, spans};
use crate::operand::{Geometry, Given, Grad, LAST_AXIS, PackedIds, Real, Reduction, Shape, Sink};
use crate::rows::{Slices, runs_one_by_one};

impl<T: Real> Call<'_, T> {
    /// Whether [`run_matrix`](Self::run_matrix) takes it, for a loss over the last axis.
    #[inline(always)]
    pub(crate) fn is_plain_matrix(&self, outputs: &Writes<'_, '_, T>) -> bool {
        let labels_are_plain = match self.labels {
            Given::Integers(ids, _) => ids.as_packed().is_some() && self.label_shape.rank() == 1,
            Given::Dense(values) => values.as_slice().is_some() && self.label_shape.rank() == 2,
            _ => false,
        };
        (self.shape.rank() == 2 && self.logits.as_slice().is_some() && labels_are_plain)
            && (self.weights.as_constant().is_some()
                || self.weights.as_slice().is_some() && self.weight_shape.rank() == 1)
            && (outputs.is_only_grad() && outputs.grad.as_deref().is_none_or(Grad::is_plain))
            && (self.axis == LAST_AXIS && self.reduction.is_none() && !self.only_checks)
            && runs_one_by_one(&Geometry::matrix(self.shape.size(0), self.shape.size(1)))
    }

    /// Runs a loss that takes class ids or dense labels, given what evaluates one row.
    // No address of an operand leaves this function, so firmware never builds them in memory.
    #[inline(always)]
    pub(crate) fn run_matrix(
        &self,
        reduction: Reduction<T>,
        grad: Option<&mut Grad<'_, T>>,
        loss: &dyn Fn(&mut Slices<'_, T>) -> T,
    ) -> Result<Reduced<T>> {
        let (rows, classes, logits) =
            (self.shape.size(0), self.shape.size(1), self.logits.as_slice().assured());
        if classes == 0 {
            return Err(without_classes(rows));
        }
        let labels = [self.label_shape.size(0), self.label_shape.size(1)];
        let (ids, dense) = match self.labels {
            Given::Integers(ids, _) if labels[0] == rows => (ids.as_packed(), None),
            Given::Dense(values) if labels[0] == rows && labels[1] == classes => (None, values.as_slice()),
            Given::Dense(_) => return Err(misshapen_dense(&[labels[0], labels[1]], &[rows, classes])),
            _ => return Err(misshapen_ids(&[labels[0]], &[rows])),
        };
        let weights = match (self.weights.as_constant(), self.weights.as_slice().unwrap_or_default()) {
            (Some(weight), _) | (_, &[weight]) => Values::all(weight),
            (_, weights) if weights.len() == rows => Values::each(weights),
            (_, weights) => {
                return Err(misfit(weights.len(), self.leading_weights, rows));
            }
        };
        reduction.check()?;
        if let Some(grad) = &grad {
            grad.check_length(logits.len())?;
        }
        let matrix = &mut Matrix {
            rows,
            classes,
            logits,
            ids,
            dense,
            weights,
            reduction,
            grad: grad.and_then(Grad::sink),
            loss,
        };
        if const { !cfg!(hosted) } || rows == 1 { matrix.run_one_by_one() } else { matrix.run_in_blocks() }
    }
}

// These two keep their shapes off the stack of a call that succeeds.
#[cold]
#[inline(never)]
fn without_classes(rows: usize) -> Error {
    Shape::matrix(rows, 0).without_classes(LAST_AXIS)
}

#[cold]
#[inline(never)]
fn misfit(weights: usize, leading: bool, rows: usize) -> Error {
    Shape::vector(weights).misfit(leading, &Shape::vector(rows))
}

/// Operands whose shapes fit. It has either `ids` or `dense` labels.
struct Matrix<'a, T> {
    rows: usize,
    classes: usize,
    logits: &'a [T],
    ids: Option<PackedIds<'a>>,
    dense: Option<&'a [T]>,
    weights: Values<'a, T>,
    reduction: Reduction<T>,
    grad: Option<Sink<'a, T>>,
    loss: &'a dyn Fn(&mut Slices<'_, T>) -> T,
}

impl<T: Real> Matrix<'_, T> {
    /// Without buffers, and so without the vector sums that more than one row would need to give the
    /// bits of a hosted driver.
    #[inline(never)]
    fn run_one_by_one(&mut self) -> Result<Reduced<T>> {
        let (rows, mut own) = (self.rows, [0]);
        let mut reduced = Reduced { count: rows as u64, ..Reduced::empty(self.reduction) };
        for row in 0..rows {
            let weight = self.weights.get(row);
            if let Some(ids) = &self.ids {
                ids.decode(row, &mut own);
                check_id(own[0], row, self.classes, weight)?;
            }
            let sum = weighed(weight, T::ONE);
            reduced.weight = if row == 0 { sum } else { reduced.weight.merge(sum) };
            reduced.nonzero += u64::from(!weight.is_zero());
        }
        let scaling = self.scaling(&reduced);
        for row in 0..rows {
            // The id of a single row is still there.
            if let (Some(ids), true) = (&self.ids, rows > 1) {
                ids.decode(row, &mut own);
            }
            let weight = self.weights.get(row);
            let sum = weighed(self.run_row(row, own[0], weight, scaling), weight);
            reduced.sum = if row == 0 { sum } else { reduced.sum.merge(sum) };
        }
        Ok(reduced)
    }

    #[inline(never)]
    fn run_in_blocks(&mut self) -> Result<Reduced<T>> {
        let &mut Self { rows, classes, ids, weights, reduction, .. } = self;
        let (mut reduced, mut buffer) =
            (Reduced { count: rows as u64, ..Reduced::empty(reduction) }, Buffer::<i64>::new());
        for span in spans(0..rows, BLOCK) {
            let weights = weights.slice(span.clone());
            if let Some(ids) = ids {
                check_decoded_ids(
                    ids.decode(span.start, buffer.take(span.len())),
                    span.start,
                    classes,
                    weights,
                )?;
            }
            let (sum, nonzero) = sum_and_count(weights, span.len());
            reduced.weight = if span.start == 0 { sum } else { reduced.weight.merge(sum) };
            reduced.nonzero += nonzero as u64;
        }
        let (scaling, mut losses) = (self.scaling(&reduced), Buffer::<T>::new());
        for span in spans(0..rows, BLOCK) {
            let (losses, weights, own) =
                (losses.take(span.len()), weights.slice(span.clone()), buffer.take(span.len()));
            // The ids of a single span are still there.
            if let (Some(ids), true) = (ids, rows > BLOCK) {
                ids.decode(span.start, own);
            }
            for (offset, (slot, &own)) in losses.iter_mut().zip(&*own).enumerate() {
                *slot = self.run_row(span.start + offset, own, weights.get(offset), scaling);
            }
            let sum = total(losses, weights);
            reduced.sum = if span.start == 0 { sum } else { reduced.sum.merge(sum) };
        }
        Ok(reduced)
    }

    /// The divisor, and the scale of the gradient over it if that is a normal number.
    #[inline(always)]
    fn scaling(&self, reduced: &Reduced<T>) -> (Total<T>, Option<T>) {
        let divisor = reduced.divisor_total();
        (divisor, self.grad.as_ref().and_then(|grad| divisor.normal_quotient(grad.scale)))
    }

    /// Writes the row's gradient and returns its loss.
    #[inline(always)]
    fn run_row(&mut self, row: usize, own: i64, weight: T, (divisor, one_scale): (Total<T>, Option<T>)) -> T {
        let elements = row * self.classes..(row + 1) * self.classes;
        let mut out = self.grad.as_mut().map(|grad| grad.slice(elements.clone()));
        if let Some(sink) = &mut out {
            let factor = if one_scale.is_some() { weight } else { Total::of(weight).over(divisor) };
            sink.scale = factor * one_scale.unwrap_or(sink.scale);
            out.take_if(|_| factor.is_zero() || weight.is_zero()).iter_mut().for_each(Sink::zero);
        }
        if weight.is_zero() {
            return T::ZERO;
        }
        let targets = self.dense.map_or(&[][..], |labels| labels.part(elements.clone()));
        (self.loss)(&mut Slices {
            targets,
            own: own as usize,
            ..Slices::new(self.logits.part(elements), out)
        })
    }
}
