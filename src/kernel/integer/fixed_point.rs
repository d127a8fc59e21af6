//! The exponential and the reciprocal, rounded at each step as TFLite Micro rounds them.
//!
//! `Qn` is an integer that counts units of 2⁻ⁿ. The order of the operations and the constants decide
//! the last bit of an output, so none of them may change. The macros in `bindings/c/cbindgen.toml`
//! repeat this arithmetic for the C compiler.

/// The nearest that Q31 comes to 1.
pub(super) const ONE: u32 = i32::MAX as u32;

/// `a · b / 2³¹` for factors below 2³¹, with ties rounded up.
#[inline(always)]
pub(super) const fn product(a: u32, b: u32) -> u32 {
    if cfg!(narrow_multiply) {
        return product_by_halves(a, b);
    }
    if cfg!(simd) {
        return ((a as u64 * b as u64 + (1 << 30)) >> 31) as u32;
    }
    // Doubling a factor puts the result in the high word, and the rounding in the low word's top bit.
    let doubled = (a << 1) as u64 * b as u64;
    (doubled >> 32) as u32 + (doubled as u32 >> 31)
}

/// [`product`] for a CPU whose multiplier gives only 32 bits, in a third of its library's instructions.
#[inline(always)]
const fn product_by_halves(a: u32, b: u32) -> u32 {
    let (a_high, a_low, b_high, b_low) = (a >> 16, a & 0xffff, b >> 16, b & 0xffff);
    let middle = a_high * b_low + a_low * b_high + ((a_low * b_low) >> 16);
    2 * a_high * b_high + ((middle + (1 << 14)) >> 15)
}

/// [`product`] where `b` may be negative.
#[cfg_attr(narrow_multiply, inline(never))]
#[cfg_attr(not(narrow_multiply), inline(always))]
const fn signed_product(a: i32, b: i32) -> i32 {
    if cfg!(narrow_multiply) {
        // Clearing the sign bit adds 2³¹ to a negative `b`, and so `a` to the result.
        return product_by_halves(a as u32, b as u32 & ONE) as i32 - (a & (b >> 31));
    }
    ((a as i64 * b as i64 + (1 << 30)) >> 31) as i32
}

/// `exp(-x)` in Q31, for `x` in Q27.
#[inline]
pub(super) const fn exp_of_negative(x: u64) -> u32 {
    const QUARTER_BITS: u32 = 25;
    const EXP_OF_MINUS_AN_EIGHTH: i32 = 1_895_147_668;
    const THIRD: i32 = 715_827_883;
    /// `exp(-1/4)`, `exp(-1/2)`, and so on to `exp(-16)`.
    const FACTORS: &[i32] =
        &[1_672_461_947, 1_302_514_674, 790_015_084, 290_630_308, 39_332_535, 720_401, 242];
    let below = match x {
        0 => return ONE,
        1..=0xffff_ffff => x as u32 - 1,
        _ => return 0,
    };
    // What is left after the whole quarters goes through Taylor's series around -1/8, to degree 4.
    let rest = (below & ((1 << QUARTER_BITS) - 1)) as i32 + 1;
    let offset = (1 << 28) - (rest << 4);
    let square = signed_product(offset.abs(), offset.abs());
    let (cube, fourth) = (signed_product(square, offset), signed_product(square, square));
    let series = offset + ((signed_product(THIRD, ((fourth + 2) >> 2) + cube) + square + 1) >> 1);
    let mut result = EXP_OF_MINUS_AN_EIGHTH + signed_product(EXP_OF_MINUS_AN_EIGHTH, series);

    let (mut quarters, mut factors) = (below >> QUARTER_BITS, FACTORS);
    while let [factor, larger @ ..] = factors {
        if quarters & 1 == 1 {
            result = signed_product(result, *factor);
        }
        (quarters, factors) = (quarters >> 1, larger);
    }
    result as u32
}

/// `1 / x` in Q31, for `x` from 1 to 2 in Q31.
#[inline(always)]
pub(super) const fn reciprocal(x: u32) -> u32 {
    /// One round of Newton's method for `1 / half`, in Q29.
    #[inline(always)]
    const fn refine(half: i32, estimate: i32) -> i32 {
        estimate + (signed_product(estimate, (1 << 29) - signed_product(half, estimate)) << 2)
    }
    let half = (x >> 1) as i32;
    // The best straight line is 48/17 - 32/17 · half.
    let line = 1_515_870_810 + signed_product(half, -1_010_580_540);
    let result = (refine(half, refine(half, refine(half, line))) as u32) << 1;
    if result > ONE { ONE } else { result }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_ways_to_multiply_agree() {
        let edges = [0, 1, 0x7fff, 0x8000, 0xffff, 0x1_0000, 1 << 30, ONE - 0xffff, ONE];
        let spread = (1..200_u32).map(|index| index.wrapping_mul(0x9e37_79b9) >> 1);
        let factors = || edges.into_iter().chain(spread.clone());
        for (a, b) in factors().flat_map(|a| factors().map(move |b| (a, b))) {
            let exact = ((u64::from(a) * u64::from(b) + (1 << 30)) >> 31) as u32;
            assert_eq!((product(a, b), product_by_halves(a, b)), (exact, exact), "{a} times {b}");
        }
    }
}
