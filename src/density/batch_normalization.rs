//! Batch normalization as a bijector.

use crate::error::{Error, InRange, Result};
use crate::kernel::reduce::{TILE, Tiling};
use crate::math::{Total, log};
use crate::operand::{Grad, Real, View, check_factors};
use crate::tensor::Reduce;
use core::ops::Range;

/// Batch normalization as a layer of a normalizing flow, for its term in the flow's log-density.
///
/// Its inverse maps `y` to `gamma · (y - mean) / √(variance + epsilon) + beta`, with statistics for each
/// channel. It follows TensorFlow Probability's `bijectors.BatchNormalization`.
///
/// ```
/// use losskit::{View, density::BatchNormalization};
/// let layer = BatchNormalization::new(&[6.0_f32]).epsilon(0.0);
/// let y = View::matrix(&[[1e6 - 2.0], [1e6 + 2.0]]);
/// assert!((layer.inverse_log_det_jacobian(y)? - 3.0_f32.ln()).abs() < 1e-6);
/// assert!((layer.moving_variance(&[9.0]).inverse_log_det_jacobian(y)? - 2.0_f32.ln()).abs() < 1e-6);
/// # Ok::<(), losskit::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BatchNormalization<'a, T> {
    gamma: &'a [T],
    moving_variance: Option<&'a [T]>,
    axis: isize,
    epsilon: T,
}

impl<'a, T: Real> BatchNormalization<'a, T> {
    /// Creates the layer with one `gamma` for each channel of the last axis, epsilon `1e-3`, and the batch's
    /// own variance, as in training. That of an empty batch is 0.
    pub fn new(gamma: &'a [T]) -> Self {
        Self { gamma, moving_variance: None, axis: -1, epsilon: T::nearest(1e-3) }
    }

    /// The axis of the channels; a negative one counts from the last.
    #[must_use]
    pub const fn axis(self, axis: isize) -> Self {
        Self { axis, ..self }
    }

    /// Sets what is added to the variance, which is finite and not negative.
    #[must_use]
    pub const fn epsilon(self, epsilon: T) -> Self {
        Self { epsilon, ..self }
    }

    /// Uses these variances, as in inference. They are finite and not negative.
    #[must_use]
    pub const fn moving_variance(self, variance: &'a [T]) -> Self {
        Self { moving_variance: Some(variance), ..self }
    }

    /// The layer's term in the log-density: `Σ log |gamma| - log(variance + epsilon) / 2` over the channels,
    /// each counted once.
    ///
    /// # Errors
    /// If the axis, a length or an option is wrong.
    pub fn inverse_log_det_jacobian<'v>(&self, y: impl Into<View<'v, T>>) -> Result<T> {
        let y = y.into();
        let reduce = self.check(&y)?;
        let mut sum =
            self.gamma.iter().map(|gamma| Total::of(log(gamma.abs()))).fold(Total::ZERO, Total::merge);
        let mut divide =
            |unit: T, variance: T| sum = sum.merge(Total::of(-log(unit) - log(variance) * T::from(0.5)));
        match self.moving_variance {
            Some(variances) => variances.iter().for_each(|&variance| divide(T::ONE, variance + self.epsilon)),
            None if reduce.layout.is_empty() => self.gamma.iter().for_each(|_| divide(T::ONE, self.epsilon)),
            None => self.measure(y.data, &reduce, &mut |_, panel, channels, variances| {
                let units = channels.unit.iter().zip(&*variances).take(panel.len());
                units.for_each(|(&unit, &variance)| divide(unit, variance));
            }),
        }
        Ok(sum.value())
    }

    /// Its gradient with respect to `y`: `(mean - y) / (n · (variance + epsilon))` for `n` elements
    /// per channel, or 0 with a moving variance. The upstream factor is the scale of `grad`.
    ///
    /// # Errors
    /// If the axis, a length or an option is wrong.
    pub fn value_grad<'v>(&self, y: impl Into<View<'v, T>>, grad: Grad<'_, T>) -> Result<()> {
        let y = y.into();
        let reduce = self.check(&y)?;
        let mut grad = grad.into_sink("grad", y.data.len())?;
        if self.moving_variance.is_some() {
            grad.zero();
            return Ok(());
        }
        let count = T::from_count(reduce.repeats as u64);
        self.measure(y.data, &reduce, &mut |tiling, panel, channels, variances| {
            let mut block = [T::ZERO; TILE];
            tiling.spread(&mut channels.unit);
            tiling.spread(variances);
            for piece in tiling.pieces(panel) {
                channels.deviations(y.data, piece.start, &mut block, |deviation| -deviation / count);
                for ((slope, &unit), &variance) in block.iter_mut().zip(&channels.unit).zip(&*variances) {
                    *slope = *slope / variance / unit;
                }
                grad.slice(piece).record(&block);
            }
        });
        Ok(())
    }

    /// Its gradient with respect to `gamma`: `1 / gamma`. The upstream factor is the scale of `grad`.
    ///
    /// # Errors
    /// If `grad` has the wrong length.
    pub fn gamma_grad(&self, grad: Grad<'_, T>) -> Result<()> {
        let mut grad = grad.into_sink("grad", self.gamma.len())?;
        self.gamma.iter().enumerate().for_each(|(index, &gamma)| grad.put(index, &[T::ONE / gamma]));
        Ok(())
    }

    fn check(&self, y: &View<'_, T>) -> Result<Reduce> {
        let reduce = Reduce::keeping(&y.shape, self.axis)?;
        Error::check_length("gamma", self.gamma.len(), reduce.results)?;
        check_factors("epsilon", &[self.epsilon])?;
        if let Some(variance) = self.moving_variance {
            Error::check_length("moving_variance", variance.len(), reduce.results)?;
            check_factors("moving_variance", variance)?;
        }
        Ok(reduce)
    }

    /// Calls `visit` on each panel with its channels and their `(variance + epsilon) / unit²`.
    /// The units and variances are one per channel, not yet spread over the slots.
    #[inline(never)]
    fn measure(&self, y: &[T], reduce: &Reduce, visit: Visit<'_, T>) {
        let (tiling, count) = (Tiling::new(&reduce.layout), T::from_count(reduce.repeats as u64));
        let (mut found, least) = ([T::ZERO; TILE], self.epsilon.sqrt().at_least(T::MIN_POSITIVE));
        for panel in tiling.panels() {
            let mut channels = Channels { mean: [[T::ZERO; TILE]; 2], unit: [T::ONE; TILE] };
            for part in 0..2 {
                tiling.sum(
                    &panel,
                    &mut |start, block| channels.deviations(y, start, block, |d| d),
                    count,
                    &mut found,
                );
                tiling.spread(&mut found);
                channels.mean[part] = found;
            }
            tiling.max(
                &panel,
                &mut |start, block| channels.deviations(y, start, block, |d| d.abs().at_least(least)),
                &mut found,
            );
            let units = found;
            channels.unit = units;
            tiling.spread(&mut channels.unit);
            tiling.sum(
                &panel,
                &mut |start, block| channels.deviations(y, start, block, |d| d * d),
                count,
                &mut found,
            );
            for (variance, &unit) in found.iter_mut().zip(&units) {
                *variance = *variance + self.epsilon / unit / unit;
            }
            channels.unit = units;
            visit(&tiling, &panel, &mut channels, &mut found);
        }
    }
}

type Visit<'a, T> = &'a mut dyn FnMut(&Tiling<'_>, &Range<usize>, &mut Channels<T>, &mut [T; TILE]);

/// For each slot, what is known of its channel.
struct Channels<T> {
    /// The rounded mean, and what rounding lost, which under a large offset is no small part.
    mean: [[T; TILE]; 2],
    /// The largest deviation. In this unit squares neither overflow nor underflow.
    unit: [T; TILE],
}

impl<T: Real> Channels<T> {
    /// `map((y - mean) / unit)` for the piece from `start`.
    #[inline(always)]
    fn deviations(&self, y: &[T], start: usize, out: &mut [T], map: impl Fn(T) -> T) {
        let channels = self.mean[0].iter().zip(&self.mean[1]).zip(&self.unit);
        for ((out, &y), ((&mean, &lost), &unit)) in out.iter_mut().zip(y.part(start..y.len())).zip(channels) {
            *out = map((y - mean - lost) / unit);
        }
    }
}
