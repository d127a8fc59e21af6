//! A shorter course for the commonest small call: a packed matrix, and no output but its gradient.
//!
//! It gives the bits and the errors of [`drive`](super::drive), at a fraction of the cost for one
//! example. Whether it applies follows from the constructors of the operands alone. So the compiler
//! decides that, and firmware that makes only such calls links no more of the driver.

use super::call::Call;
use super::plan::{check_decoded_ids, misshapen_dense, misshapen_ids};
use crate::error::{Assured, InRange, Result};
use crate::kernel::{sum_and_count, total};
use crate::loss::outputs::Writes;
use crate::loss::reduced::Reduced;
use crate::math::{BLOCK, Buffer, Total, Values, spans};
use crate::operand::{Geometry, Given, Grad, Ids, LAST_AXIS, Real, Reduction, Shape, Sink};
use crate::rows::{Slices, runs_one_by_one};

impl<T: Real> Call<'_, T> {
    /// Whether [`run_matrix`](Self::run_matrix) takes it, for a loss over the last axis.
    #[inline(always)]
    pub(crate) fn is_plain_matrix(&self, outputs: &Writes<'_, '_, T>) -> bool {
        let labels_are_plain = match self.labels {
            Given::Integers(ids, _) => ids.is_packed_integers() && self.label_shape.rank() == 1,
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
            return Err(Shape::matrix(rows, 0).without_classes(LAST_AXIS));
        }
        let labels = [self.label_shape.size(0), self.label_shape.size(1)];
        let (ids, dense) = match self.labels {
            Given::Integers(ids, _) if labels[0] == rows => (Some(*ids), None),
            Given::Dense(values) if labels[0] == rows && labels[1] == classes => (None, values.as_slice()),
            Given::Dense(_) => return Err(misshapen_dense(&[labels[0], labels[1]], &[rows, classes])),
            _ => return Err(misshapen_ids(&[labels[0]], &[rows])),
        };
        let weights = match (self.weights.as_constant(), self.weights.as_slice().unwrap_or_default()) {
            (Some(weight), _) | (_, &[weight]) => Values::all(weight),
            (_, weights) if weights.len() == rows => Values::each(weights),
            (_, weights) => {
                return Err(Shape::vector(weights.len()).misfit(self.leading_weights, &Shape::vector(rows)));
            }
        };
        reduction.check()?;
        if let Some(grad) = &grad {
            grad.check_length(logits.len())?;
        }
        Matrix { rows, classes, logits, ids, dense, weights }.run(reduction, grad.and_then(Grad::sink), loss)
    }
}

/// Operands whose shapes fit. It has either `ids` or `dense` labels.
struct Matrix<'a, T> {
    rows: usize,
    classes: usize,
    logits: &'a [T],
    ids: Option<Ids<'a>>,
    dense: Option<&'a [T]>,
    weights: Values<'a, T>,
}

impl<T: Real> Matrix<'_, T> {
    #[inline(never)]
    fn run(
        &self,
        reduction: Reduction<T>,
        mut grad: Option<Sink<'_, T>>,
        loss: &dyn Fn(&mut Slices<'_, T>) -> T,
    ) -> Result<Reduced<T>> {
        let &Self { rows, classes, logits, ref ids, dense, weights } = self;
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

        let (divisor, mut losses) = (reduced.divisor_total(), Buffer::<T>::new());
        let one_scale = grad.as_ref().and_then(|grad| divisor.normal_quotient(grad.scale));
        for span in spans(0..rows, BLOCK) {
            let (losses, weights, own) =
                (losses.take(span.len()), weights.slice(span.clone()), buffer.take(span.len()));
            // The ids of a single span are still there.
            if let (Some(ids), true) = (ids, rows > BLOCK) {
                ids.decode(span.start, own);
            }
            for (offset, (slot, &own)) in losses.iter_mut().zip(&*own).enumerate() {
                let (weight, first) = (weights.get(offset), (span.start + offset) * classes);
                let mut out = grad.as_mut().map(|grad| grad.slice(first..first + classes));
                if let Some(sink) = &mut out {
                    let factor = if one_scale.is_some() { weight } else { Total::of(weight).over(divisor) };
                    sink.scale = factor * one_scale.unwrap_or(sink.scale);
                    out.take_if(|_| factor.is_zero() || weight.is_zero()).iter_mut().for_each(Sink::zero);
                }
                if !weight.is_zero() {
                    let targets = dense.map_or(&[][..], |labels| labels.part(first..first + classes));
                    *slot = loss(&mut Slices {
                        targets,
                        own: own as usize,
                        ..Slices::new(logits.part(first..first + classes), out)
                    });
                }
            }
            let sum = total(losses, weights);
            reduced.sum = if span.start == 0 { sum } else { reduced.sum.merge(sum) };
        }
        Ok(reduced)
    }
}
