//! The Normal distribution.

use super::check_positive;
use crate::error::{Error, InRange, Result};
use crate::kernel::one_by_one::sum_over;
use crate::kernel::reduce::{quotient, sum_repeats_over};
use crate::math::{Values, log, sweep};
use crate::operand::{Broadcast, Buffer, Expanded, Grad, Real, Shape, Sink, Source, View};
use crate::simd::{Lanes, Step, dispatch};
use crate::tensor::align;

/// `log √(2π)`.
pub(crate) const HALF_LOG_TAU: f64 = 0.918_938_533_204_672_8;

/// The normal distribution, for scoring real values under a predicted mean and standard deviation.
///
/// `log p(x) = -z² / 2 - log(scale · √(2π))` for each element, with `z = (x - loc) / scale`.
///
/// `loc` and `scale` [broadcast](crate::tensor::broadcast) to the shape of the values, and their
/// gradients have their own shapes.
///
/// It follows TensorFlow Probability's `Normal`.
///
/// ```
/// use losskit::{Grad, density::Normal};
/// let (normal, values) = (Normal::new(&[1.0], &[2.0])?, &[1.0, 5.0]);
/// let (mut log_probs, mut grad) = ([0.0_f32; 2], [0.0]);
/// normal.log_prob(values, &mut log_probs)?;
/// assert!((log_probs[0] - log_probs[1] - 2.0).abs() < 1e-6);
/// normal.scale_grad(values, &[1.0, 1.0], Grad::overwrite(&mut grad))?;
/// assert_eq!(grad, [1.0]);
/// # Ok::<(), losskit::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Normal<'a, T> {
    loc: View<'a, T>,
    scale: View<'a, T>,
}

/// What to compute: the log-probability, or its derivative in an operand.
#[derive(Clone, Copy)]
pub(crate) enum Part {
    LogProb,
    Value,
    Loc,
    Scale,
}

impl<'a, T: Real> Normal<'a, T> {
    /// Creates the distribution from the mean and the standard deviation.
    ///
    /// # Errors
    /// If a scale is 0, negative or infinite.
    pub fn new(loc: impl Into<View<'a, T>>, scale: impl Into<View<'a, T>>) -> Result<Self> {
        let (loc, scale) = (loc.into(), scale.into());
        check_positive("scale", scale.data).map(|()| Self { loc, scale })
    }

    /// The log-probability of each value.
    ///
    /// # Errors
    /// If a parameter does not broadcast, or `out` has the wrong length.
    pub fn log_prob<'v>(&self, values: impl Into<View<'v, T>>, out: &mut [T]) -> Result<()> {
        let values = values.into();
        Error::check_length("out", out.len(), values.data.len())?;
        self.sum(Part::LogProb, &values, Values::all(T::ONE), &values.shape, T::ONE, Sink::overwrite(out))
    }

    /// The gradient with respect to the values: `-upstream · z / scale`.
    ///
    /// # Errors
    /// If a parameter does not broadcast, or a length is wrong.
    pub fn value_grad<'v>(
        &self,
        values: impl Into<View<'v, T>>,
        upstream: &[T],
        grad: Grad<'_, T>,
    ) -> Result<()> {
        self.backward(Part::Value, &values.into(), upstream, grad)
    }

    /// The gradient with respect to `loc`: `Σ upstream · z / scale`.
    ///
    /// # Errors
    /// If a parameter does not broadcast, or a length is wrong.
    pub fn loc_grad<'v>(
        &self,
        values: impl Into<View<'v, T>>,
        upstream: &[T],
        grad: Grad<'_, T>,
    ) -> Result<()> {
        self.backward(Part::Loc, &values.into(), upstream, grad)
    }

    /// The gradient with respect to `scale`: `Σ upstream · (z² - 1) / scale`.
    ///
    /// # Errors
    /// If a parameter does not broadcast, or a length is wrong.
    pub fn scale_grad<'v>(
        &self,
        values: impl Into<View<'v, T>>,
        upstream: &[T],
        grad: Grad<'_, T>,
    ) -> Result<()> {
        self.backward(Part::Scale, &values.into(), upstream, grad)
    }

    fn backward(&self, part: Part, values: &View<'_, T>, upstream: &[T], grad: Grad<'_, T>) -> Result<()> {
        let shape = self.shape_of(part).unwrap_or(&values.shape);
        Error::check_length("upstream", upstream.len(), values.data.len())?;
        let grad = grad.into_sink("grad", shape.count())?;
        self.sum(part, values, Values::each(upstream), shape, T::ONE, grad)
    }

    /// The shape of a parameter.
    pub(crate) fn shape_of(&self, part: Part) -> Option<&Shape> {
        match part {
            Part::Loc => Some(&self.loc.shape),
            Part::Scale => Some(&self.scale.shape),
            Part::LogProb | Part::Value => None,
        }
    }

    /// Sums `upstream · part` down to `shape`, which broadcasts to the values, over `divisor`.
    #[inline(never)]
    pub(crate) fn sum(
        &self,
        part: Part,
        values: &View<'_, T>,
        upstream: Values<'_, T>,
        shape: &Shape,
        divisor: T,
        mut out: Sink<'_, T>,
    ) -> Result<()> {
        let layouts = self.align(shape, &values.shape);
        let [over_loc, over_scale, over_out] = layouts.as_ref().map_err(|error| *error)?;
        if const { !cfg!(hosted) } {
            let repeats = over_out.repeats();
            for element in 0..out.out.len() {
                let sum = sum_over(over_out, element, |index| {
                    let loc = self.loc.data.element(over_loc.small_index(index));
                    let scale = self.scale.data.element(over_scale.small_index(index));
                    term(part, values.data.element(index), loc, scale).weighted(upstream.get(index))
                });
                out.put(element, &[quotient(sum, repeats, divisor)]);
            }
            return Ok(());
        }
        let loc = Expanded { source: &Source::native(self.loc.data), layout: *over_loc };
        let scale = Expanded { source: &Source::native(self.scale.data), layout: *over_scale };
        let (mut locs, mut scales) = (Buffer::<T>::new(), Buffer::<T>::new());
        let mut fill = |start: usize, block: &mut [T]| {
            let range = start..start + block.len();
            let operands = [
                Values::each(values.data).slice(range.clone()),
                loc.read(range.clone(), &mut locs),
                scale.read(range.clone(), &mut scales),
                upstream.slice(range),
            ];
            dispatch!(T, block.len(), terms(part, &operands, block));
        };
        sum_repeats_over(over_out, &mut fill, divisor, out);
        Ok(())
    }

    /// How `loc`, `scale` and a sum of this shape lie under the values.
    #[inline(never)]
    fn align(&self, sum: &Shape, values: &Shape) -> Result<[Broadcast; 3]> {
        Ok([
            align("loc", &self.loc.shape, values)?,
            align("scale", &self.scale.shape, values)?,
            align("shape", sum, values)?,
        ])
    }
}

#[inline(always)]
fn terms<T: Real, V: Step<T>>(
    zero: V,
    part: Part,
    &[values, loc, scale, upstream]: &[Values<'_, T>; 4],
    out: &mut [T],
) {
    sweep(
        zero,
        out.len(),
        out,
        #[inline(always)]
        |at, _| (term(part, at.read(values), at.read(loc), at.read(scale)).weighted(at.read(upstream)), []),
    );
}

#[inline(always)]
fn term<T: Real, V: Lanes<T>>(part: Part, value: V, loc: V, scale: V) -> V {
    let (z, one) = ((value - loc) / scale, value.constant(1.0));
    match part {
        Part::LogProb => (z * z.constant(-0.5)).mul_add(z, z.splat(T::nearest(-HALF_LOG_TAU)) - log(scale)),
        Part::Value => -z / scale,
        Part::Loc => z / scale,
        Part::Scale => (z - one) / scale * (z + one),
    }
}
