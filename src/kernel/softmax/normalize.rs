//! Softmax, log-softmax and log-sum-exp of one row, with their backward passes.

use super::along::{measure, probabilities, short_probabilities};
use super::cross_entropy::dense;
use super::formula::{gap, shift};
use crate::error::{Error, Result};
use crate::kernel::pass::{Loaded, Row};
use crate::math::{exp_nonpositive, log1p};
use crate::operand::{Buffer, Grad, Logits, Real, Source};
use crate::simd::{Step, WIDEST, dispatch};

/// `exp(xᵢ) / Σ exp(xⱼ)`. A NaN, or nothing but `-inf`, makes every result NaN.
///
/// # Errors
/// If the lengths differ.
///
/// ```
/// let mut out = [0.0; 3];
/// losskit::kernel::softmax(&[1000.0, f32::NEG_INFINITY, 1000.0], &mut out)?;
/// assert_eq!(out, [0.5, 0.0, 0.5]);
/// # Ok::<(), losskit::Error>(())
/// ```
#[inline]
pub fn softmax<'a, T: Real>(logits: impl Into<Logits<'a, T>>, out: &mut [T]) -> Result<()> {
    let row = Row::of(logits);
    Error::check_length("out", out.len(), row.len)?;
    row.softmax(out);
    Ok(())
}

/// Replaces the logits by their [`softmax`].
///
/// ```
/// let mut logits = [2.0, 2.0];
/// losskit::kernel::softmax_in_place(&mut logits);
/// assert_eq!(logits, [0.5, 0.5]);
/// ```
pub fn softmax_in_place<T: Real>(logits: &mut [T]) {
    Row::in_place(logits.len()).softmax(logits);
}

/// The gradient through [`softmax`]: `pᵢ · (upstreamᵢ - Σ pⱼ · upstreamⱼ)`.
///
/// # Errors
/// If the lengths differ.
///
/// ```
/// let mut grad = [0.0; 2];
/// losskit::kernel::softmax_backward(&[2.0, 2.0], &[1.0, 0.0], losskit::Grad::overwrite(&mut grad))?;
/// assert_eq!(grad, [0.25, -0.25]);
/// # Ok::<(), losskit::Error>(())
/// ```
pub fn softmax_backward<T: Real>(logits: &[T], upstream: &[T], grad: Grad<'_, T>) -> Result<()> {
    #[inline(always)]
    fn lanes<T: Real, V: Step<T>>(zero: V, row: &Row<'_, T>, top: usize, grad: Grad<'_, T>) {
        let buffer = &mut Buffer::new();
        let max = zero.splat(shift(row.get(top, &[])));
        // Measured from the top class's upstream value, that class's gradient does not cancel.
        let origin = zero.splat(row.beside.get(top));
        let [all, moment] = row.pass(
            zero,
            buffer,
            &mut [],
            #[inline(always)]
            |Loaded { logit, beside, .. }| {
                let e = exp_nonpositive(gap(logit, max));
                (zero, [e, (beside - origin).weighted(e)])
            },
        );
        let (mean, share) = (zero.splat(moment.value() / all.value()), zero.splat(grad.scale / all.value()));
        row.pass(
            zero,
            buffer,
            grad.out,
            #[inline(always)]
            |Loaded { logit, beside, old }| {
                let gradient = (beside - origin - mean).weighted(exp_nonpositive(gap(logit, max))) * share;
                (if grad.accumulate { gradient + old } else { gradient }, [])
            },
        );
    }
    Error::check_length("upstream", upstream.len(), logits.len())?;
    grad.check_length(logits.len())?;
    let row = Row::of(logits).beside(upstream);
    let top = row.argmax();
    dispatch!(T, row.len, lanes(&row, top, grad));
    Ok(())
}

/// `xᵢ - log Σ exp(xⱼ)`, accurate also where it is nearly 0.
///
/// # Errors
/// If the lengths differ.
///
/// ```
/// let mut out = [0.0_f32; 2];
/// losskit::kernel::log_softmax(&[0.0, -200.0], &mut out)?;
/// assert_eq!(out, [0.0, -200.0]);
/// # Ok::<(), losskit::Error>(())
/// ```
pub fn log_softmax<'a, T: Real>(logits: impl Into<Logits<'a, T>>, out: &mut [T]) -> Result<()> {
    let row = Row::of(logits);
    Error::check_length("out", out.len(), row.len)?;
    row.log_softmax(out);
    Ok(())
}

/// Replaces the logits by their [`log_softmax`].
///
/// ```
/// let mut logits = [5.0_f32, -195.0];
/// losskit::kernel::log_softmax_in_place(&mut logits);
/// assert_eq!(logits, [0.0, -200.0]);
/// ```
pub fn log_softmax_in_place<T: Real>(logits: &mut [T]) {
    Row::in_place(logits.len()).log_softmax(logits);
}

/// The gradient through [`log_softmax`]: `upstreamᵢ - pᵢ · Σ upstreamⱼ`.
///
/// # Errors
/// If the lengths differ.
///
/// ```
/// let mut grad = [0.0; 2];
/// losskit::kernel::log_softmax_backward(&[2.0, 2.0], &[1.0, 0.0], losskit::Grad::overwrite(&mut grad))?;
/// assert_eq!(grad, [0.5, -0.5]);
/// # Ok::<(), losskit::Error>(())
/// ```
pub fn log_softmax_backward<T: Real>(logits: &[T], upstream: &[T], grad: Grad<'_, T>) -> Result<()> {
    Error::check_length("upstream", upstream.len(), logits.len())?;
    grad.check_length(logits.len())?;
    // Σ upstream · log_softmax is minus the cross-entropy against `upstream`.
    dense(logits.len(), logits, upstream, grad.scale(-T::ONE)).map(drop)
}

/// `log Σ exp(xⱼ)`, without overflow. `-inf` if there are no logits, or only `-inf`.
///
/// ```
/// assert_eq!(losskit::kernel::log_sum_exp(&[1000.0_f32, 0.0]), 1000.0);
/// ```
#[doc(alias = "logsumexp")]
pub fn log_sum_exp<'a, T: Real>(logits: impl Into<Logits<'a, T>>) -> T {
    Row::of(logits).log_sum_exp()
}

/// The gradient of [`log_sum_exp`], which is the softmax. The upstream factor is the scale of `grad`.
///
/// # Errors
/// If the lengths differ.
///
/// ```
/// let mut grad = [0.0; 2];
/// losskit::kernel::log_sum_exp_backward(&[2.0, 2.0], losskit::Grad::overwrite(&mut grad).scale(3.0))?;
/// assert_eq!(grad, [1.5, 1.5]);
/// # Ok::<(), losskit::Error>(())
/// ```
pub fn log_sum_exp_backward<T: Real>(logits: &[T], grad: Grad<'_, T>) -> Result<()> {
    grad.check_length(logits.len())?;
    let row = Row::of(logits);
    let (max, excess) = row.measure();
    row.exponentials(max, grad.scale / (T::ONE + excess), grad);
    Ok(())
}

impl<T: Real> Row<'_, T> {
    #[inline]
    pub(crate) fn softmax(&self, out: &mut [T]) {
        if let Source::Real(logits) = self.source
            && cfg!(simd)
            && out.len() <= 2 * WIDEST
        {
            let logits = logits.get(self.start..).unwrap_or_default();
            if dispatch!(T, out.len(), registers = 2, short_probabilities(logits, out)) {
                return;
            }
        }
        self.softmax_in_passes(out);
    }

    #[inline(never)]
    fn softmax_in_passes(&self, out: &mut [T]) {
        dispatch!(T, self.len, probabilities(self, &mut Buffer::new(), out));
    }

    pub(crate) fn log_softmax(&self, out: &mut [T]) {
        #[inline(always)]
        fn lanes<T: Real, V: Step<T>>(zero: V, row: &Row<'_, T>, max: T, log_sum: T, out: &mut [T]) {
            row.pass(
                zero,
                &mut Buffer::new(),
                out,
                #[inline(always)]
                |Loaded { logit, .. }| (gap(logit, zero.splat(max)) - zero.splat(log_sum), []),
            );
        }
        let (max, excess) =
            if let Source::Real([]) = self.source { Row::of(&*out).measure() } else { self.measure() };
        let log_sum = log1p(excess);
        dispatch!(T, self.len, lanes(self, max, log_sum, out));
    }

    pub(crate) fn log_sum_exp(&self) -> T {
        let (max, excess) = self.measure();
        if max.is_nan() {
            // Only NaN and -inf are here, so their sum is the answer.
            return (0..self.len).fold(-T::INFINITY, |sum, index| sum + self.get(index, &[]));
        }
        max + log1p(excess)
    }

    /// The shift and the excess of a row that is not in place.
    pub(crate) fn measure(&self) -> (T, T) {
        dispatch!(T, self.len, measure(self, &mut Buffer::new(), &mut []))
    }

    /// Writes or adds `share · exp(logit - max)`, leaving out the scale of `grad`.
    #[inline(never)]
    pub(super) fn exponentials(&self, max: T, share: T, grad: Grad<'_, T>) {
        #[inline(always)]
        fn lanes<T: Real, V: Step<T>>(zero: V, row: &Row<'_, T>, max: T, share: T, grad: Grad<'_, T>) {
            row.pass(
                zero,
                &mut Buffer::new(),
                grad.out,
                #[inline(always)]
                |Loaded { logit, old, .. }| {
                    let gradient = exp_nonpositive(gap(logit, zero.splat(max))) * zero.splat(share);
                    (if grad.accumulate { gradient + old } else { gradient }, [])
                },
            );
        }
        dispatch!(T, self.len, lanes(self, max, share, grad));
    }
}
