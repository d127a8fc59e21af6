//! Sums, counts and means.

use crate::error::{Error, Result};
use crate::math::{Total, Values, spans, sweep};
use crate::operand::{Real, precompiled};
use crate::simd::{Cache, Step, dispatch};

/// Adds the values up, with an error that does not grow with their number.
///
/// ```
/// assert_eq!(losskit::kernel::sum(&vec![1.0_f32; 20_000_000]), 2e7);
/// ```
pub fn sum<T: Real>(values: &[T]) -> T {
    total(values, Values::all(T::ONE)).value()
}

/// Adds up values under weights: `Σ weightsᵢ · valuesᵢ`. A zero weight leaves its value out, even if that is
/// NaN.
///
/// # Errors
/// If the lengths differ.
///
/// ```
/// assert_eq!(losskit::kernel::weighted_sum(&[1.0, 2.0, f32::NAN], &[3.0, 0.5, 0.0]), Ok(4.0));
/// ```
pub fn weighted_sum<T: Real>(values: &[T], weights: &[T]) -> Result<T> {
    Error::check_length("weights", weights.len(), values.len())?;
    Ok(total(values, Values::each(weights)).value())
}

/// The exact number of weights that are not zero. NaN counts.
///
/// ```
/// assert_eq!(losskit::kernel::count_nonzero(&[0.0, -0.0, 0.5, -2.0]), 2);
/// ```
pub fn count_nonzero<T: Real>(weights: &[T]) -> usize {
    sum_and_count(Values::each(weights), weights.len()).1
}

/// Averages values over a divisor that may be 0: `Σ valuesᵢ / divisor`, or 0 if it is. The result is finite
/// even where the sum alone is not.
///
/// ```
/// use losskit::kernel::safe_mean;
/// assert_eq!(safe_mean(&[f32::MAX, f32::MAX], 2.0), f32::MAX);
/// assert_eq!(safe_mean(&[1.0, 2.0], 0.0), 0.0);
/// ```
pub fn safe_mean<T: Real>(values: &[T], divisor: T) -> T {
    total(values, Values::all(T::ONE)).over(Total::of(divisor))
}

/// Divides by a number that may be 0: `numerator / divisor`, or 0 if it is.
///
/// ```
/// use losskit::kernel::safe_divide;
/// assert_eq!([safe_divide(3.0, -2.0), safe_divide(3.0, 0.0)], [-1.5, 0.0]);
/// ```
#[doc(alias = "divide_no_nan")]
pub fn safe_divide<T: Real>(numerator: T, divisor: T) -> T {
    (numerator / divisor).zero_if(divisor.is_zero())
}

precompiled!(
    /// The weighted sum, without drift or overflow.
    pub(crate) fn total(values: &[T], weights: Values<'_, T>) -> Total<T> = total_in_halves
);

#[cfg_attr(not(hosted), inline(never))]
fn total_in_halves<T: Real>(values: &[T], weights: Values<'_, T>) -> Total<T> {
    // Halves depend only on the length, so the bits do not depend on the number of threads.
    #[cfg(hosted)]
    if values.len() > 1 << 19 {
        let (middle, end) = (values.len() / 128 * 64, values.len());
        let (first, second) = values.split_at(middle);
        let (first, second) = crate::simd::join(
            || total(first, weights.slice(0..middle)),
            || total(second, weights.slice(middle..end)),
        );
        return first.merge(second);
    }
    dispatch!(T, values.len(), registers = 4, total_lanes(values, weights))
}

#[inline(always)]
fn total_lanes<T: Real, V: Step<T>>(zero: V, values: &[T], weights: Values<'_, T>) -> Total<T> {
    // What fits in the second cache may be there already, and asking again would cost a third more.
    let cache = if size_of_val(values) > 1 << 19 { Cache::Second } else { Cache::First };
    if const { V::LANES > 1 } {
        // Without the mask, a zero weight adds 0 too, unless that makes the sum NaN.
        let [total] = sweep(
            zero,
            values.len(),
            None,
            #[inline(always)]
            |at, _| {
                at.prefetch(values, 512, cache);
                at.prefetch(weights.stored(), 512, cache);
                (zero, [at.load(values) * at.read(weights)])
            },
        );
        if total.is_finite() {
            return total;
        }
    }
    Total::guarded(
        #[inline(always)]
        |scale| {
            let [total] = sweep(
                zero,
                values.len(),
                None,
                #[inline(always)]
                |at, _| (zero, [(at.load(values) * zero.splat(scale)).weighted(at.read(weights))]),
            );
            total
        },
    )
}

precompiled!(
    /// The sum of `len` weights, and how many are not zero.
    pub(crate) fn sum_and_count(weights: Values<'_, T>, len: usize) -> (Total<T>, usize) = survey_weights
);

fn survey_weights<T: Real>(weights: Values<'_, T>, len: usize) -> (Total<T>, usize) {
    if let Some(weight) = weights.as_constant() {
        let total = Total::guarded(|scale| Total::of((weight * scale).weighted(T::from_len(len))));
        return (total, if weight.is_zero() { 0 } else { len });
    }
    let (mut sum, mut nonzero) = (Total::ZERO, 0);
    // Counting in floats is exact over spans this short.
    for range in spans(0..len, 1 << 20) {
        let values = weights.slice(range).stored();
        let [part, zeros] = dispatch!(T, values.len(), registers = 4, survey_lanes(values));
        sum = sum.merge(if part.is_finite() { part } else { total(values, Values::all(T::ONE)) });
        nonzero += values.len() - zeros.value().to_index();
    }
    (sum, nonzero)
}

#[inline(always)]
fn survey_lanes<T: Real, V: Step<T>>(zero: V, weights: &[T]) -> [Total<T>; 2] {
    sweep(
        zero,
        weights.len(),
        None,
        #[inline(always)]
        |at, _| {
            let weight = at.load(weights);
            (zero, [weight, zero.constant(1.0).only_if(weight.is_zero())])
        },
    )
}
