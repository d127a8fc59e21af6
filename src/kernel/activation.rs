//! Functions of one element.

use super::pass::{Loaded, Row};
use crate::error::{Error, Result};
use crate::math;
use crate::operand::{Buffer, Grad, Logits, Real};
use crate::simd::{Step, dispatch};

/// Defines `fn $apply(row, out)`, which maps `math::$function` over a row.
macro_rules! mapping {
    ($apply:ident, $function:ident) => {
        fn $apply<T: Real>(row: &Row<'_, T>, out: &mut [T]) -> Result<()> {
            #[inline(always)]
            fn lanes<T: Real, V: Step<T>>(zero: V, row: &Row<'_, T>, out: &mut [T]) {
                row.pass(
                    zero,
                    &mut Buffer::new(),
                    out,
                    #[inline(always)]
                    |at| (math::$function(at.logit), []),
                );
            }
            Error::check_length("out", out.len(), row.len)?;
            dispatch!(T, row.len, lanes(row, out));
            Ok(())
        }
    };
}

mapping!(map_exp, exp);
mapping!(map_log, log);
mapping!(map_log1p, log1p);
mapping!(map_sigmoid, sigmoid);
mapping!(map_softplus, softplus);

/// `eˣ` of each value. Results that would be subnormal are 0.
///
/// # Errors
/// If the lengths differ.
///
/// ```
/// let mut out = [0.0; 3];
/// losskit::kernel::exp(&[0.0, -1000.0, 1000.0], &mut out)?;
/// assert_eq!(out, [1.0, 0.0, f32::INFINITY]);
/// # Ok::<(), losskit::Error>(())
/// ```
pub fn exp<T: Real>(values: &[T], out: &mut [T]) -> Result<()> {
    map_exp(&Row::of(values), out)
}

/// The natural logarithm of each value.
///
/// # Errors
/// If the lengths differ.
///
/// ```
/// let mut out = [0.0; 2];
/// losskit::kernel::log(&[1.0, 0.0], &mut out)?;
/// assert_eq!(out, [0.0, f32::NEG_INFINITY]);
/// # Ok::<(), losskit::Error>(())
/// ```
pub fn log<T: Real>(values: &[T], out: &mut [T]) -> Result<()> {
    map_log(&Row::of(values), out)
}

/// `log(1 + x)` of each value, accurate for small `x`.
///
/// # Errors
/// If the lengths differ.
///
/// ```
/// let mut out = [0.0_f32];
/// losskit::kernel::log1p(&[1e-20], &mut out)?;
/// assert_eq!(out, [1e-20]);
/// # Ok::<(), losskit::Error>(())
/// ```
pub fn log1p<T: Real>(values: &[T], out: &mut [T]) -> Result<()> {
    map_log1p(&Row::of(values), out)
}

/// `log(1 + eˣ)` of each value, without overflow.
///
/// # Errors
/// If the lengths differ.
///
/// ```
/// let mut out = [0.0_f32; 2];
/// losskit::kernel::softplus(&[1000.0, -1000.0], &mut out)?;
/// assert_eq!(out, [1000.0, 0.0]);
/// # Ok::<(), losskit::Error>(())
/// ```
pub fn softplus<T: Real>(values: &[T], out: &mut [T]) -> Result<()> {
    map_softplus(&Row::of(values), out)
}

/// `1 / (1 + e⁻ˣ)` of each logit.
///
/// # Errors
/// If the lengths differ.
///
/// ```
/// let mut out = [0.0_f32; 2];
/// losskit::kernel::sigmoid(&[0.0, 100.0], &mut out)?;
/// assert_eq!(out, [0.5, 1.0]);
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "logistic", alias = "expit")]
pub fn sigmoid<'a, T: Real>(logits: impl Into<Logits<'a, T>>, out: &mut [T]) -> Result<()> {
    map_sigmoid(&Row::of(logits), out)
}

/// Replaces each logit by its [`sigmoid`].
///
/// ```
/// let mut logits = [0.0_f32, 100.0];
/// losskit::kernel::sigmoid_in_place(&mut logits);
/// assert_eq!(logits, [0.5, 1.0]);
/// ```
pub fn sigmoid_in_place<T: Real>(logits: &mut [T]) {
    // The lengths are equal by construction.
    let _ = map_sigmoid(&Row::in_place(logits.len()), logits);
}

/// The gradient through [`sigmoid`]: `upstreamᵢ · sigmoid(xᵢ) · sigmoid(-xᵢ)`.
///
/// # Errors
/// If the lengths differ.
///
/// ```
/// let mut grad = [0.0];
/// losskit::kernel::sigmoid_backward(&[0.0], &[2.0], losskit::Grad::overwrite(&mut grad))?;
/// assert_eq!(grad, [0.5]);
/// # Ok::<(), losskit::Error>(())
/// ```
pub fn sigmoid_backward<T: Real>(logits: &[T], upstream: &[T], grad: Grad<'_, T>) -> Result<()> {
    #[inline(always)]
    fn lanes<T: Real, V: Step<T>>(zero: V, row: &Row<'_, T>, Grad { out, scale, accumulate }: Grad<'_, T>) {
        row.pass(
            zero,
            &mut Buffer::new(),
            out,
            #[inline(always)]
            |Loaded { logit, beside, old }| {
                let small = math::exp_nonpositive(-logit.abs());
                let sum = zero.constant(1.0) + small;
                let gradient = small / (sum * sum) * (beside * zero.splat(scale));
                (if accumulate { gradient + old } else { gradient }, [])
            },
        );
    }
    Error::check_length("upstream", upstream.len(), logits.len())?;
    grad.check_length(logits.len())?;
    dispatch!(T, logits.len(), lanes(&Row::of(logits).beside(upstream), grad));
    Ok(())
}
