//! Functions of one element.

use crate::error::{Error, InRange, Result};
use crate::math::{self, Input, spans, sweep};
use crate::operand::{Grad, Logits, Real, Sink};
use crate::simd::{Cache, Step, dispatch};

/// Defines `fn $apply(input, out)`, which maps `math::$function` over equally long slices.
macro_rules! mapping {
    ($apply:ident, $function:ident) => {
        fn $apply<T: Real>(input: Input<'_, T>, out: &mut [T]) {
            #[inline(always)]
            fn lanes<T: Real, V: Step<T>>(zero: V, input: Input<'_, T>, out: &mut [T]) {
                sweep(
                    zero,
                    out.len(),
                    out,
                    #[inline(always)]
                    |at, old| {
                        at.prefetch(input.or(old), 256, Cache::First);
                        at.prefetch(old, 256, Cache::First);
                        (math::$function(at.input(input, old)), [])
                    },
                );
            }
            dispatch!(T, out.len(), lanes(input, out));
        }
    };
}

#[inline(always)]
fn map<T: Real>(apply: impl Fn(Input<'_, T>, &mut [T]), values: &[T], out: &mut [T]) -> Result<()> {
    Error::check_length("out", out.len(), values.len()).map(|()| apply(Input::apart(values), out))
}

mapping!(map_exp, exp);
mapping!(map_log, log);
mapping!(map_log1p, log1p);
mapping!(map_sigmoid, sigmoid);
mapping!(map_softplus, softplus);

/// Writes the exponential `eˣ` of each value. Results that would be subnormal are 0.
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
    map(map_exp, values, out)
}

/// Writes the natural logarithm of each value.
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
    map(map_log, values, out)
}

/// Takes the logarithm of numbers near 1 without losing digits: `log(1 + x)` of each value.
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
    map(map_log1p, values, out)
}

/// Maps each value smoothly to a positive one: `log(1 + eˣ)`, without overflow.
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
    map(map_softplus, values, out)
}

/// Turns each logit into the probability of a yes: `1 / (1 + e⁻ˣ)`.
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
    /// Narrow logits are widened into `out`, as many at a time as stay in the first cache.
    const WIDENED: usize = 2048;
    let Logits { source, shape } = logits.into();
    Error::check_length("out", out.len(), shape.count())?;
    if let Some(logits) = source.contiguous(0..out.len()) {
        return map(map_sigmoid, logits, out);
    }
    for range in spans(0..out.len(), WIDENED) {
        let (start, out) = (range.start, out.part_mut(range));
        source.copy_to(start, out);
        map_sigmoid(Input::IN_PLACE, out);
    }
    Ok(())
}

/// Replaces each logit by its [`sigmoid`].
///
/// ```
/// let mut logits = [0.0_f32, 100.0];
/// losskit::kernel::sigmoid_in_place(&mut logits);
/// assert_eq!(logits, [0.5, 1.0]);
/// ```
pub fn sigmoid_in_place<T: Real>(logits: &mut [T]) {
    map_sigmoid(Input::IN_PLACE, logits);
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
    fn lanes<T: Real, V: Step<T>>(
        zero: V,
        logits: &[T],
        upstream: &[T],
        Sink { out, scale, accumulate }: Sink<'_, T>,
    ) {
        sweep(
            zero,
            out.len(),
            out,
            #[inline(always)]
            |at, old| {
                let small = math::exp_nonpositive(-at.load(logits).abs());
                let sum = zero.constant(1.0) + small;
                let gradient = small / (sum * sum) * (at.load(upstream) * zero.splat(scale));
                (Sink::combine(accumulate, at, old, gradient), [])
            },
        );
    }
    Error::check_length("upstream", upstream.len(), logits.len())?;
    let out = grad.into_sink("grad", logits.len())?;
    dispatch!(T, logits.len(), lanes(logits, upstream, out));
    Ok(())
}
