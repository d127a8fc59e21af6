//! Euclidean norms whose squares may not fit the type.

use crate::kernel::total;
use crate::math::Values;
use crate::operand::Real;
use crate::simd::Lanes;

/// The least sum of squares in which no square that matters has underflowed.
#[inline(always)]
fn least<T: Real>() -> T {
    T::MIN_POSITIVE * T::INTEGERS * T::INTEGERS
}

/// 0 where a plain sum of squares can be trusted, and 1 elsewhere.
#[inline(always)]
pub(super) fn doubt<T: Real, V: Lanes<T>>(squares: V) -> V {
    let trusted = squares.at_least(squares.splat(least())).at_most(squares.splat(T::MAX));
    squares.constant(1.0).zero_if(squares.equal(trusted))
}

/// What to multiply a vector by before squaring it, given its plain sum of squares and its largest magnitude.
#[inline(always)]
pub(super) fn rescaling<T: Real, V: Lanes<T>>(squares: V, largest: V) -> V {
    let one = squares.constant(1.0);
    V::select(doubt(squares).is_zero(), one, one / largest.at_least(one.splat(T::MIN_POSITIVE)))
}

/// `1 / √squares`, or 0 for a zero vector, which has no direction.
#[inline(always)]
pub(super) fn inverse_root<T: Real, V: Lanes<T>>(squares: V) -> V {
    (squares.constant(1.0) / squares.sqrt()).zero_if(squares.is_zero())
}

/// Scales `vector` to unit length, and returns the inverse of the length that it had.
pub(super) fn normalize<T: Real>(vector: &mut [T]) -> T {
    let squares = |vector: &[T]| total(vector, Values::each(vector)).value();
    let (mut sum, mut scale) = (squares(vector), T::ONE);
    if !doubt(sum).is_zero() {
        scale = rescaling(sum, vector.iter().fold(T::ZERO, |largest, value| largest.at_least(value.abs())));
        vector.iter_mut().for_each(|value| *value = *value * scale);
        sum = squares(vector);
    }
    let inverse = inverse_root(sum);
    vector.iter_mut().for_each(|value| *value = *value * inverse);
    inverse * scale
}
