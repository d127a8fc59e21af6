//! The Wasserstein gradient penalty.

use super::norm::{Norm, sum_of_squares};
use crate::error::{Error, Result};
use crate::kernel::{Loaded, Row};
use crate::loss::driver::{Layout, Span, Terms, drive};
use crate::loss::{Call, Compute, Outputs, Reduced, check_hollow, loss_options};
use crate::math::{Operand, Total};
use crate::operand::{Buffer, Grad, Real, Reduction, Shape, Source, check_factors, check_option};
use crate::simd::{Lanes, Step, dispatch};

/// The penalty of WGAN-GP: `l = (√(Σ g² + epsilon) / target - 1)²`, one loss per example.
///
/// The input `g` is the gradient of the critic's score with respect to its input, usually at the
/// points that [`interpolate`](super::interpolate) gives. The sum spans every axis but the first.
/// Takes [`Labels::NONE`](crate::Labels::NONE). Where the norm is 0, the gradient is 0.
///
/// ```
/// use losskit::{Grad, Labels, Loss, View, Weights, penalty::GradientPenalty};
/// let slopes = View::matrix(&[[0.0, 0.0], [0.0, -4.0]]);
/// let mut grad = [0.0; 4];
/// let penalty = GradientPenalty::new().epsilon(0.0);
/// let mean = penalty.forward_backward(slopes, Labels::NONE, Weights::ONE, Grad::overwrite(&mut grad))?;
/// assert_eq!((mean.value(), grad), (5.0, [0.0, 0.0, 0.0, -3.0]));
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "wasserstein_gradient_penalty")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GradientPenalty<T> {
    /// `None` for the default, which a generic `const fn` cannot write.
    epsilon: Option<T>,
    target: T,
    one_sided: bool,
    reduction: Reduction<T>,
}

loss_options!(GradientPenalty);

impl<T: Real> GradientPenalty<T> {
    /// Two-sided, with epsilon `1e-10`, target 1 and the mean over the nonzero weights.
    pub const fn new() -> Self {
        Self { epsilon: None, target: T::ONE, one_sided: false, reduction: Reduction::MeanByNonzero }
    }

    /// Added under the square root. Finite and not negative.
    #[must_use]
    pub const fn epsilon(self, epsilon: T) -> Self {
        Self { epsilon: Some(epsilon), ..self }
    }

    /// The norm that costs nothing. Positive and finite.
    #[must_use]
    pub const fn target(self, target: T) -> Self {
        Self { target, ..self }
    }

    /// Whether norms below the target cost nothing either.
    #[must_use]
    pub const fn one_sided(self, one_sided: bool) -> Self {
        Self { one_sided, ..self }
    }
}

impl<T: Real> Compute<T> for GradientPenalty<T> {
    fn run(&self, call: &Call<'_, T>, outputs: &mut Outputs<'_, T>) -> Result<Reduced<T>> {
        let (epsilon, target) = (self.epsilon.unwrap_or(T::nearest(1e-10)), self.target);
        check_factors("epsilon", &[epsilon])?;
        check_option("target", target, target > T::ZERO && target.is_finite(), "a positive, finite number")?;
        call.labels.check_none()?;
        let (batch, width) = split_batch("gradients", &call.logits.shape)?;
        check_hollow("gradients", &call.logits.shape, batch)?;
        let floor = if self.one_sided { T::ZERO } else { -T::INFINITY };
        let slopes = Slopes { source: call.logits.source, width, epsilon, target, floor };
        drive(&slopes, &Layout::rows(Shape::vector(batch), width), call.weights, self.reduction, outputs)
    }

    fn takes_rows_alone(&self, rank: usize) -> bool {
        rank == 2
    }
}

/// The number of examples, and of elements in each.
pub(super) fn split_batch(name: &'static str, shape: &Shape) -> Result<(usize, usize)> {
    match shape.sizes().split_first() {
        Some((&batch, others)) => Ok((batch, others.iter().product())),
        None => Err(Error::shape(name, &[], "a first axis of examples", None)),
    }
}

struct Slopes<'a, T> {
    source: Source<'a, T>,
    width: usize,
    epsilon: T,
    target: T,
    /// The least deviation from the target that counts.
    floor: T,
}

impl<T: Real> Slopes<'_, T> {
    /// The loss, and the two factors that turn `g · scale` into the gradient of `factor` times it.
    /// Their product can leave the range of floats where the gradient does not.
    #[inline(always)]
    fn penalty<V: Lanes<T>>(&self, Norm { root, scale }: Norm<V>, factor: V) -> (V, [V; 2]) {
        let target = root.splat(self.target);
        let deviation = ((root / scale - target) / target).at_least(root.splat(self.floor));
        let inverse = (root.constant(1.0) / root).zero_if(root.is_zero());
        (deviation * deviation, [inverse, deviation * (factor + factor) / target])
    }

    fn row(&self, index: usize, weight: T, mut grad: Grad<'_, T>) -> T {
        #[inline(always)]
        fn lanes<T: Real, V: Step<T>>(zero: V, row: &Row<'_, T>, factors: [T; 3], grad: Grad<'_, T>) {
            let [scale, inverse, slope] = factors;
            row.pass(
                zero,
                &mut Buffer::new(),
                grad.out,
                #[inline(always)]
                |Loaded { logit, old, .. }| {
                    let gradient = logit * zero.splat(scale) * zero.splat(inverse) * zero.splat(slope);
                    (if grad.accumulate { gradient + old } else { gradient }, [])
                },
            );
        }
        let row = Row {
            source: self.source,
            start: index * self.width,
            len: self.width,
            beside: Operand::all(T::ZERO),
        };
        let norm = Norm::new(|scale| sum_of_squares(&row, scale).value() + self.epsilon * scale * scale);
        let (loss, [inverse, slope]) = self.penalty(norm, weight * grad.scale);
        if weight.is_zero() {
            grad.zero();
        } else if grad.is_wanted() {
            dispatch!(T, row.len, lanes(&row, [norm.scale, inverse, slope], grad));
        }
        loss
    }
}

/// As [`Slopes::row`] for each of `rows`, one per lane.
#[cfg(simd)]
#[inline(always)]
fn across<T: Real, V: Step<T>>(
    zero: V,
    slopes: &Slopes<'_, T>,
    rows: core::ops::Range<usize>,
    weights: Operand<'_, T>,
    losses: &mut [T],
    mut grad: Grad<'_, T>,
) {
    use crate::tensor::across::{Columns, groups, load_lanes, store_lanes, store_rows};
    let mut group = Columns::new(zero, slopes.width);
    for first in groups::<T, V>(rows.len()) {
        let columns = group.load(&slopes.source, rows.start + first..rows.end);
        let (epsilon, mut plain, mut squares) = (zero.splat(slopes.epsilon), zero, zero);
        for &g in columns.iter() {
            plain = g.mul_add(g, plain);
        }
        let scale = super::norm::rescaling(plain + epsilon);
        for g in columns.iter_mut() {
            *g = *g * scale;
            squares = g.mul_add(*g, squares);
        }
        let (weight, root) = (load_lanes(zero, weights, first), (squares + epsilon * scale * scale).sqrt());
        let (loss, [inverse, slope]) = slopes.penalty(Norm { root, scale }, weight * zero.splat(grad.scale));
        store_lanes(loss, losses, first);

        if grad.is_wanted() {
            for g in columns.iter_mut() {
                *g = (*g * inverse * slope).zero_if(weight.is_zero());
            }
            store_rows(columns, &mut grad, first);
        }
    }
}

impl<T: Real> Terms<T> for Slopes<'_, T> {
    fn evaluate(&self, span: Span<'_, T>) -> Total<T> {
        span.by_rows(|rows, weights, losses, mut grad| {
            // The choice depends on the shape alone, so that equal examples agree to the bit.
            #[cfg(simd)]
            if self.width <= crate::tensor::across::MAX_WIDTH {
                return dispatch!(T, usize::MAX, across(self, rows, weights, losses, grad));
            }
            for (offset, loss) in losses.iter_mut().enumerate() {
                let grad = grad.slice(offset * self.width..(offset + 1) * self.width);
                *loss = self.row(rows.start + offset, weights.get(offset), grad);
            }
        })
    }
}
