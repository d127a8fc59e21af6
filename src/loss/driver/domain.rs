//! The values that an operand may hold.

use super::plan::Plan;
use crate::error::{Error, ErrorKind, Result};
use crate::math::{BLOCK, Buffer, Values, spans};
use crate::operand::{Geometry, Real, Source};
use crate::simd::vectorized;
use core::ops::Range;

#[derive(Clone, Copy)]
pub(crate) enum Domain {
    /// Labels of -1 and 1.
    Signs,
    /// Labels of 0 and 1.
    Bits,
    /// Labels in [0, 1].
    Probabilities,
    Variances,
    Rates,
    LogProbabilities,
}

impl Domain {
    /// NaN is no label. Among a model's outputs it passes, to propagate.
    #[inline(always)]
    fn holds_all<T: Real>(self, values: &[T]) -> bool {
        // Without an early exit, so that it vectorizes.
        macro_rules! all {
            (|$x:ident| $holds:expr) => {
                values.iter().fold(true, |all, &$x| all & $holds)
            };
        }
        match self {
            Self::Signs => all!(|x| x.abs() == T::ONE),
            Self::Bits => all!(|x| (x == T::ZERO) | (x == T::ONE)),
            Self::Probabilities => all!(|x| (x >= T::ZERO) & (x <= T::ONE)),
            Self::Variances | Self::Rates => all!(|x| !x.less(T::ZERO)),
            Self::LogProbabilities => all!(|x| !T::ZERO.less(x)),
        }
    }

    fn refusal<T: Real>(self, value: T, index: usize) -> Error {
        let (name, needs) = match self {
            Self::Signs => ("labels", "-1 or 1"),
            Self::Bits => ("labels", "0 or 1"),
            Self::Probabilities => ("labels", "a value in [0, 1]"),
            Self::Variances => ("variance", "0 or more"),
            Self::Rates => ("rates", "0 or more"),
            Self::LogProbabilities => ("log_probabilities", "0 or less"),
        };
        Error::value(ErrorKind::Label, name, value, Some(index), needs)
    }

    /// Refuses another value in these rows of `source`, except under a zero weight.
    #[inline(never)]
    pub(crate) fn check<T: Real>(
        self,
        source: &Source<'_, T>,
        geometry: &Geometry,
        rows: Range<usize>,
        weights: Values<'_, T>,
    ) -> Result<()> {
        let (first, mut found, mut buffer) = (rows.start, None, Buffer::<T>::new());
        geometry.each_strip(rows, &mut |strip| {
            for span in spans(strip, BLOCK) {
                let values = source.slice(span.clone(), &mut buffer);
                if found.is_none()
                    && !vectorized(
                        values.len(),
                        #[inline(always)]
                        || self.holds_all(values),
                    )
                {
                    found = span.zip(values.iter().copied()).find(|&(index, value)| {
                        !self.holds_all(&[value]) && !weights.get(geometry.row_of(index) - first).is_zero()
                    });
                }
            }
        });
        found.map_or(Ok(()), |(index, value)| Err(self.refusal(value, index)))
    }
}

impl<T: Real> Plan<'_, T> {
    /// [`Domain::check`] on every row of an operand in the shape of the logits.
    pub(crate) fn check_domain(&self, source: &Source<'_, T>, domain: Domain) -> Result<()> {
        self.try_each_block(&mut |rows, weights| domain.check(source, &self.geometry, rows, weights))
    }
}
