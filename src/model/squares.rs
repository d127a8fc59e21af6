//! Running sums of squares over the whole range of finite gradients.
//!
//! The square of a float needs twice its range of exponents. So a sum is stored as itself only
//! while its root is in [`plain_roots`], and otherwise as its root, negated to tell the two apart.
//! Lanes in range get the same bits whether or not their neighbours need repair.

use crate::operand::Real;
use crate::simd::Lanes;

/// 2⁻⁵² to 2⁵¹ in `f32`, and 2⁻⁴⁸⁵ to 2⁴⁸⁴ in `f64`. Terms that underflow are too small to matter
/// to the least square, and the greatest can be added to any finite number.
#[inline(always)]
pub(super) fn plain_roots<T: Real>() -> [T; 2] {
    let power = |exponent: i64| T::nearest(f64::from_bits(((1023 + exponent) as u64) << 52));
    if size_of::<T>() == size_of::<f32>() { [power(-52), power(51)] } else { [power(-485), power(484)] }
}

/// The power of two that takes the least normal number into [`plain_roots`]. Its reciprocal makes
/// the square of any finite number finite.
#[inline(always)]
pub(super) fn lift<T: Real>() -> T {
    T::INTEGERS / plain_roots::<T>()[0]
}

/// The recurrence `sum = decay · sum + gain · g²`.
#[derive(Clone, Copy)]
pub(super) struct Squares<T> {
    pub(super) decay: T,
    pub(super) gain: T,
    /// Whether the rule adds so much to the sum or its root that the least plain sum rounds away.
    /// Smaller sums are then raised to that, which keeps a dead unit on the common path.
    pub(super) small_is_negligible: bool,
}

impl<T: Real> Squares<T> {
    /// The next sum, if it stays in range or is negligible below it.
    #[inline(always)]
    pub(super) fn next_plain<V: Lanes<T>>(self, old: V, g: V) -> V {
        let low = plain_roots::<T>()[0];
        let floor = if self.small_is_negligible { low * low } else { T::ZERO };
        old.mul_add(g.splat(self.decay), g * g.splat(self.gain) * g).at_least(g.splat(floor))
    }

    /// The next sum, from any stored one and any finite gradient.
    #[inline(always)]
    pub(super) fn next<V: Lanes<T>>(self, old: V, g: V) -> V {
        let [low, high] = plain_roots::<T>();
        let (zero, floor, ceiling) = (g.constant(0.0), g.splat(low * low), g.splat(high * high));
        let sum = self.next_plain(old, g);
        // Negative in the lanes for which the plain arithmetic will not do.
        let mut margin = V::select(old.less(zero), old, ceiling - sum);
        if !self.small_is_negligible {
            let is_untouched = (old.abs() + g.abs()).is_zero();
            margin = V::select(sum.less(floor), g.constant(-1.0).zero_if(is_untouched), margin);
        }
        if !V::any(margin.less(zero)) {
            return sum;
        }
        let old_root = if self.decay == T::ZERO { zero } else { root_of_any(old) };
        let root = hypotenuse((old_root, self.decay), (g.abs(), self.gain));
        let root = if self.small_is_negligible { root.at_least(g.splat(low)) } else { root };
        let within = root.at_least(g.splat(low)).at_most(g.splat(high));
        V::select(margin.less(zero), V::select(within.equal(root), within * within, -root), sum)
    }
}

/// The root of a normal number. That of 0 may be any number below [`plain_roots`].
///
/// Safe code without `std` cannot reach the square root of an Arm FPU, and `libm`'s takes 60
/// instructions in integers.
#[inline(always)]
pub(super) fn plain_root<T: Real, V: Lanes<T>>(square: V) -> V {
    let lacks_the_instruction = cfg!(all(target_arch = "arm", target_abi = "eabihf"));
    match square.as_scalar() {
        Some(square_alone) if lacks_the_instruction && size_of::<T>() == size_of::<f32>() => {
            square.splat(T::from(heron_root(square_alone.to_single())))
        }
        _ => square.sqrt(),
    }
}

/// Halving the bit pattern gives a root within 3.5%, and two of Heron's steps one within 3e-7.
#[inline(always)]
fn heron_root(square: f32) -> f32 {
    let guess = f32::from_bits((square.to_bits() >> 1) + 0x1FBB_4F2E);
    let doubled = guess + square / guess;
    0.25 * doubled + square / doubled
}

/// `√sum`.
#[inline(always)]
pub(super) fn root_of_any<T: Real, V: Lanes<T>>(stored: V) -> V {
    V::select(stored.less(stored.constant(0.0)), -stored, plain_root(stored.abs()).zero_if(stored.is_zero()))
}

/// `√(sum + initial)`.
#[inline(always)]
pub(super) fn root_with<T: Real, V: Lanes<T>>(stored: V, initial: T) -> V {
    let (initial, is_root) = (stored.splat(initial), stored.less(stored.constant(0.0)));
    let plain = plain_root(stored.abs() + initial);
    if !V::any(is_root) {
        return plain;
    }
    V::select(is_root, hypotenuse((stored.abs(), T::ONE), (initial.sqrt(), T::ONE)), plain)
}

/// `√(p·a² + q·b²)` for `a` and `b` of 0 or more, kept among the finite normal numbers.
#[inline(always)]
fn hypotenuse<T: Real, V: Lanes<T>>((a, p): (V, T), (b, q): (V, T)) -> V {
    let ([low, high], larger) = (plain_roots::<T>(), a.at_least(b));
    let scale = V::select(larger.less(a.splat(low)), a.splat(lift()), a.constant(1.0));
    let scale = V::select(a.splat(high).less(larger), a.splat(T::ONE / lift()), scale);
    let (a, b) = (a * scale, b * scale);
    let root = (a * a).mul_add(a.splat(p), b * a.splat(q) * b).sqrt() / scale;
    root.at_least(a.splat(T::MIN_POSITIVE)).at_most(a.splat(T::MAX))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The error repeats with each factor of 4.
    #[test]
    fn herons_root_is_within_its_bound() {
        let period = (1.0_f32.to_bits()..4.0_f32.to_bits()).step_by(97).map(f32::from_bits);
        for square in period.chain([f32::MIN_POSITIVE, f32::MAX]) {
            let ratio = f64::from(heron_root(square)) / libm::sqrt(square.into());
            assert!((ratio - 1.0).abs() < 3e-7, "{square}");
        }
        assert!(heron_root(0.0) < plain_roots::<f32>()[0]);
    }
}
