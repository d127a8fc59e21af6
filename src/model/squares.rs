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

/// `√sum`.
#[inline(always)]
pub(super) fn root_of_any<T: Real, V: Lanes<T>>(stored: V) -> V {
    V::select(stored.less(stored.constant(0.0)), -stored, stored.abs().sqrt())
}

/// `√(sum + initial)`.
#[inline(always)]
pub(super) fn root_with<T: Real, V: Lanes<T>>(stored: V, initial: T) -> V {
    let (initial, is_root) = (stored.splat(initial), stored.less(stored.constant(0.0)));
    let plain = (stored.abs() + initial).sqrt();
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
