//! exp, log and their relatives. None branches, and NaN gives NaN.

use super::Float;
use super::coefficients::{EIGHTH_EXP_F32, QUICK_EXP_F32, SURPRISE_F32};
use crate::simd::Lanes;

/// Of four terms or more, the highest power first, in the fewest instructions.
#[inline(always)]
fn horner<T: Float, V: Lanes<T>>(x: V, coefficients: &[T]) -> V {
    // Written out, since a build for size would not unroll them.
    let &[a, b, c, d, ref rest @ ..] = coefficients else { return x.splat(T::NAN) };
    let mut sum = linear(x, &[a, b]).mul_add(x, x.splat(c)).mul_add(x, x.splat(d));
    for &coefficient in rest {
        sum = sum.mul_add(x, x.splat(coefficient));
    }
    sum
}

/// For an even number of terms: Horner's rule in `x²` over linear pairs halves the chain of dependent
/// instructions.
#[inline(always)]
fn polynomial<T: Float, V: Lanes<T>>(x: V, coefficients: &[T]) -> V {
    let ([lead, pairs @ ..], []) = coefficients.as_chunks() else { return x.splat(T::NAN) };
    let (square, mut sum) = (x * x, linear(x, lead));
    for pair in pairs {
        sum = sum.mul_add(square, linear(x, pair));
    }
    sum
}

#[inline(always)]
fn linear<T: Float, V: Lanes<T>>(x: V, &[slope, offset]: &[T; 2]) -> V {
    x.splat(slope).mul_add(x, x.splat(offset))
}

/// Added to a small number, rounds it to an integer and leaves it, biased, in the low bits.
#[inline(always)]
fn rounder<T: Float, V: Lanes<T>>(any: V) -> V {
    any.splat(T::INTEGERS * T::from(1.5) + T::EXPONENT_BIAS)
}

/// Splits `x` into `r + n ln 2` with a small `r`. Returns `r` and `n + rounder`.
#[inline(always)]
fn reduce_range<T: Float, V: Lanes<T>>(x: V) -> (V, V) {
    let biased = x.mul_add(x.splat(T::LOG2_E), rounder(x));
    let n = biased - rounder(x);
    (n.mul_add(x.splat(-T::LN_2[1]), n.mul_add(x.splat(-T::LN_2[0]), x)), biased)
}

/// `exp(r) - 1` for a reduced `r`, in one lane.
#[inline(always)]
fn exp_fraction<T: Float, V: Lanes<T>>(r: V) -> V {
    // A Cortex-M4F's multiply-add overwrites its addend, so Horner's rule would copy each constant.
    let &[a, b, c, d, e] = T::EXP else { return horner(r, T::EXP).mul_add(r * r, r) };
    let square = r * r;
    let curve = r.splat(a).mul_add(square, linear(r, &[b, c])).mul_add(square, linear(r, &[d, e]));
    curve.mul_add(square, r)
}

/// Splits `exp(x)` into `m * 2^n` with `m` near 1. Returns `m` and `n + rounder`.
#[inline(always)]
fn exp_parts<T: Float, V: Lanes<T>>(x: V) -> (V, V) {
    let ((r, biased), one) = (reduce_range(x), x.constant(1.0));
    if size_of::<V>() == size_of::<T>() && T::EXP.len() == 5 {
        return (exp_fraction(r) + one, biased);
    }
    (horner(r, T::EXP).mul_add(r, one).mul_add(r, one), biased)
}

/// `exp(x)` for `|x| <= -EXP_MIN`.
#[inline(always)]
fn exp_normal<T: Float, V: Lanes<T>>(x: V) -> V {
    let (mantissa, biased) = exp_parts(x);
    mantissa * biased.shift_into_exponent()
}

/// `EXP_MIN <= x < 0`, or -0. As signed integers, those `f32` are the lowest of all: one comparison
/// does for two, and needs no FPU.
#[inline(always)]
pub(crate) fn is_ordinary<T: Float>(x: T) -> bool {
    let order = |value: T| value.to_single().to_bits().cast_signed();
    if size_of::<T>() == size_of::<f32>() {
        order(x) <= order(T::EXP_MIN)
    } else {
        x >= T::EXP_MIN && x < T::ZERO
    }
}

/// `exp(x)` in one lane, where [`is_ordinary`] holds.
#[inline(always)]
pub(crate) fn exp_ordinary<T: Float, V: Lanes<T>>(x: V) -> V {
    let (r, biased) = reduce_range(x);
    let power = biased.shift_into_exponent();
    exp_fraction(r).mul_add(power, power)
}

/// Moves the path that calls it out of the straight line.
#[cold]
#[inline(always)]
pub(crate) fn rarely() {}

/// `exp(x)` for `x <= 0`. Results that would be subnormal are 0.
#[inline(always)]
pub(crate) fn exp_nonpositive<T: Float, V: Lanes<T>>(x: V) -> V {
    exp_normal(x).zero_if(x.less(x.splat(T::EXP_MIN)))
}

/// [`exp_nonpositive`], and that less 1, which is accurate for a small `x` too.
#[inline(always)]
pub(crate) fn exp_and_less_one<T: Float, V: Lanes<T>>(x: V) -> (V, V) {
    let (r, biased) = reduce_range(x.at_least(x.splat(T::EXP_MIN)));
    let (fraction, power) = (exp_fraction(r), biased.shift_into_exponent());
    let whole = fraction.mul_add(power, power).zero_if(x.less(x.splat(T::EXP_MIN)));
    (whole, fraction.mul_add(power, power - x.constant(1.0)))
}

/// `tanh(x)` and its derivative.
#[inline(always)]
pub(crate) fn tanh_and_slope<T: Float, V: Lanes<T>>(x: V) -> (V, V) {
    let (small, less_one) = exp_and_less_one(x.abs() * x.constant(-2.0));
    let sum = x.constant(2.0) + less_one;
    let size = (less_one / sum).abs();
    (V::select(x.less(x.constant(0.0)), -size, size), small * x.constant(4.0) / (sum * sum))
}

/// As [`exp_nonpositive`] without a mask, which competes with the multiplications. Results down
/// to √½ of the least normal number are kept.
#[inline(always)]
pub(crate) fn exp_clamped<T: Float, V: Lanes<T>>(x: V) -> V {
    // Here the power of two has the exponent field, and so the value, 0.
    exp_normal(x.quick_max(x.splat(-T::EXPONENT_BIAS * T::LN_2[0])))
}

/// As [`exp_clamped`], with two operations fewer and an error of up to `(2 + |x| / 40) ε`. The softmax
/// family can afford that, since rounding its `x - max` costs far more.
#[inline(always)]
pub(crate) fn exp_quick<T: Float, V: Lanes<T>>(x: V) -> V {
    // One step of range reduction is enough only if the product in it is not rounded.
    let (true, &[a, b, c, d, e]) = (const { V::FUSES && size_of::<T>() == 4 }, QUICK_EXP_F32) else {
        return exp_clamped(x);
    };
    let x = x.quick_max(x.splat(-T::EXPONENT_BIAS * T::LN_2[0]));
    // With a table for the powers of 2^(1/8), the polynomial needs two terms fewer.
    let rounder = if V::LOOKS_UP { x.constant(1.5 * 1_048_576.0 + 127.0) } else { rounder(x) };
    let biased = x.mul_add(x.splat(T::LOG2_E), rounder);
    let r = (biased - rounder).mul_add(x.constant(-core::f32::consts::LN_2), x);
    if const { V::LOOKS_UP } {
        let &[a, b] = EIGHTH_EXP_F32 else { return x.splat(T::NAN) };
        return horner(r, &[T::from(a), T::from(b), T::ONE, T::ONE]) * biased.power_of_eighths(&EIGHTHS);
    }
    if cfg!(target_arch = "aarch64") {
        // Its multiply-add overwrites the addend, so Horner's rule would copy each constant.
        let (square, power) = (r * r, biased.shift_into_exponent());
        let curve = r.constant(a).mul_add(square, linear(r, &[T::from(b), T::from(c)]));
        return curve.mul_add(square, linear(r, &[T::from(d), T::from(e)])).mul_add(power * r, power);
    }
    horner(r, &[T::from(a), T::from(b), T::from(c), T::from(d), T::from(e), T::ONE])
        * biased.shift_into_exponent()
}

/// The mantissa of `2^(i/8)`, less what `i` adds when it is shifted in with the exponent.
const EIGHTHS: [u32; 8] = {
    let powers: [f32; 8] = [
        1.0,
        1.090_507_7,
        1.189_207_1,
        1.296_839_6,
        core::f32::consts::SQRT_2,
        1.542_210_8,
        1.681_792_9,
        1.834_008_1,
    ];
    let (mut table, mut i) = ([0; 8], 0);
    while i < 8 {
        table[i] = (powers[i].to_bits() - 1.0_f32.to_bits()).wrapping_sub((i as u32) << 20);
        i += 1;
    }
    table
};

/// `exp(x)`. Results that would be subnormal are 0.
#[inline(always)]
pub(crate) fn exp<T: Float, V: Lanes<T>>(x: V) -> V {
    let (mantissa, biased) = exp_parts(x.at_most(x.splat(T::EXP_MAX)));
    // 2^n can overflow where the result does not, so positive x moves one factor of 2 across.
    let moved = x.constant(1.0).only_if(x.constant(0.0).less(x));
    let result = mantissa.mul_add(moved, mantissa) * (biased - moved).shift_into_exponent();
    result.zero_if(x.less(x.splat(T::EXP_MIN)))
}

/// `log(x * 2^extra) + correction` for positive, finite, normal `x` and a tiny `correction`.
#[inline(always)]
fn log_normal<T: Float, V: Lanes<T>>(x: V, extra: V, correction: V) -> V {
    // x = (1 + f) * 2^n with 1 + f in [√½, √2): moving √½ to 1 makes the exponent field n.
    let moved = x.add_bits(x.splat(T::SQRT_HALF_TO_ONE));
    let biased = moved.shift_out_of_exponent().add_bits(x.splat(T::INTEGERS));
    let n = biased - x.splat(T::INTEGERS + T::EXPONENT_BIAS) + extra;
    let f = moved.and_bits(x.splat(T::MANTISSA_MASK)).add_bits(x.splat(T::SQRT_HALF)) - x.constant(1.0);
    let curve = polynomial(f, T::LOG).mul_add(f, x.constant(-0.5));
    let small = (f * f).mul_add(curve, n.mul_add(x.splat(T::LN_2[1]), correction));
    n.mul_add(x.splat(T::LN_2[0]), f + small)
}

/// `result` where `x` is positive and finite, and what `log(x)` must be elsewhere.
#[inline(always)]
fn with_log_limits<T: Float, V: Lanes<T>>(x: V, result: V) -> V {
    let not_positive = V::select(x.is_zero(), x.splat(-T::INFINITY), x.splat(T::NAN));
    let positive = V::select(x.less(x.splat(T::INFINITY)), result, x);
    V::select(x.constant(0.0).less(x), positive, not_positive)
}

#[inline(always)]
pub(crate) fn log<T: Float, V: Lanes<T>>(x: V) -> V {
    let subnormal = x.less(x.splat(T::MIN_POSITIVE));
    let normal = V::select(subnormal, x * x.splat(T::INTEGERS), x);
    let extra = x.splat(-T::MANTISSA_BITS).only_if(subnormal);
    with_log_limits(x, log_normal(normal, extra, x.constant(0.0)))
}

/// `log(1 + x)`, with what rounding `1 + x` lost added back to first order.
#[inline(always)]
pub(crate) fn log1p<T: Float, V: Lanes<T>>(x: V) -> V {
    with_log_limits(x.constant(1.0) + x, log1p_finite(x))
}

/// [`log1p`] for an `x` that is NaN, or finite and above -1.
#[inline(always)]
pub(crate) fn log1p_finite<T: Float, V: Lanes<T>>(x: V) -> V {
    let one = x.constant(1.0);
    let sum = one + x;
    log_normal(sum, x.constant(-0.0), (x - (sum - one)) / sum)
}

/// `log(1 + x)` for `x` in [0, 1], as `2 atanh(t)` with `t = x / (2 + x)`. The division has a unit
/// of its own, and halves the polynomial.
#[inline(always)]
pub(crate) fn log1p_unit<T: Float, V: Lanes<T>>(x: V) -> V {
    // Powers of a tiny `t` would be subnormal, and slow. They do not count, so it is rounded to 0.
    let coarse = x.constant(1.0 / 256.0);
    let t = (x + coarse - coarse) / (x.constant(2.0) + x);
    let square = t * t;
    // `2t` is written as `x - t x`, so that the error of `t` stays out of the leading term.
    horner(square, T::ATANH).mul_add(square, -x).mul_add(t, x)
}

/// `-log(1 - p) / p` for `p` in [0, ½], to the precision of `f32`.
#[inline(always)]
pub(crate) fn surprise<T: Float, V: Lanes<T>>(p: V) -> V {
    let &[a, b, c, d, e, f, g] = SURPRISE_F32 else { return p.splat(T::NAN) };
    horner(p, &[T::from(a), T::from(b), T::from(c), T::from(d), T::from(e), T::from(f), T::from(g), T::ONE])
}

#[inline(always)]
pub(crate) fn sigmoid<T: Float, V: Lanes<T>>(x: V) -> V {
    let one = x.constant(1.0);
    if x.as_scalar().is_some() {
        let small = exp_nonpositive(-x.abs());
        return V::select(x.less(x.constant(0.0)), small, one) / (one + small);
    }
    // Vectors save the masks. At these two limits the power of two is 0 and infinite.
    let limit = T::EXPONENT_BIAS * T::LN_2[0];
    let (mantissa, biased) =
        exp_parts((-x.quick_max(x.splat(-limit - T::LN_2[0]))).quick_max(x.splat(-limit)));
    one / mantissa.mul_add(biased.shift_into_exponent(), one)
}

#[inline(always)]
pub(crate) fn softplus<T: Float, V: Lanes<T>>(x: V) -> V {
    x.at_least(x.constant(0.0)) + log1p_unit(exp_nonpositive(-x.abs()))
}
