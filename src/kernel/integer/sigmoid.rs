//! The sigmoid.

use super::element::Quantized;
use super::logarithm::Factored;
use super::table::{ExpTable, SigmoidTable};
use crate::error::{Error, Result};

/// Turns each quantized logit into the quantized probability of a yes.
///
/// It writes the sigmoid of each logit, quantized as [`Quantized`] says. `table` is a [`SigmoidTable`] for
/// `i8` and `u8`, and an [`ExpTable`] for `i16`.
///
/// The result is within one step of the rounded exact value. For `i8` it has the bits of TFLite Micro's
/// `LOGISTIC` wherever that is as close, which is everywhere below a scale of 4.
///
/// # Errors
/// If the lengths differ.
///
/// ```
/// use losskit::kernel::integer::{SigmoidTable, sigmoid};
/// let mut out = [0_i8; 3];
/// sigmoid(&SigmoidTable::new(0.125, 0)?, &[-8, 0, 127], &mut out)?;
/// assert_eq!(out, [-59, 0, 127]);
/// # Ok::<(), losskit::Error>(())
/// ```
#[inline(always)]
#[expect(private_bounds, reason = "the trait only says which tables serve")]
pub fn sigmoid<Q: Quantized>(table: &impl Sigmoid<Q>, logits: &[Q], out: &mut [Q]) -> Result<()> {
    Error::check_length("out", out.len(), logits.len())?;
    for (slot, &logit) in out.iter_mut().zip(logits) {
        *slot = table.sigmoid(logit);
    }
    Ok(())
}

#[diagnostic::on_unimplemented(note = "use a `SigmoidTable` for `i8` and `u8`, and an `ExpTable` for `i16`")]
trait Sigmoid<Q> {
    fn sigmoid(&self, logit: Q) -> Q;
}

impl<Q: Quantized> Sigmoid<Q> for SigmoidTable<Q> {
    #[inline(always)]
    fn sigmoid(&self, logit: Q) -> Q {
        Q::wrap(self.entry(logit.into() as u8).into())
    }
}

impl Sigmoid<i16> for ExpTable<i16> {
    #[inline]
    fn sigmoid(&self, logit: i16) -> i16 {
        let odds = Odds::new(self, logit);
        odds.probability(odds.steps > 0)
    }
}

/// A logit, with `1 + exp(-|logit|)`.
#[derive(Clone, Copy)]
pub(super) struct Odds {
    /// From the zero point.
    pub(super) steps: i32,
    pub(super) sum: Factored,
}

impl Odds {
    #[inline(always)]
    pub(super) fn new<Q: Quantized>(table: &ExpTable<Q>, logit: Q) -> Self {
        let steps = logit.into() - table.zero_point();
        Self { steps, sum: Factored::new(u64::from(1 << 31 | table.exponential(steps.unsigned_abs()))) }
    }

    /// In Q15, of the likelier outcome or of the other.
    #[inline(always)]
    pub(super) fn probability(self, of_likelier: bool) -> i16 {
        let likelier = (self.sum.reciprocal() + (1 << 12)) >> 13;
        (if of_likelier { likelier.min(32_767) } else { 32_768 - likelier }) as i16
    }
}
