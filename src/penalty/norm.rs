//! Euclidean norms that neither overflow nor underflow.

use crate::math::{Total, sweep};
use crate::operand::Real;
use crate::simd::{Lanes, Step, dispatch};

/// The length of several tensors taken as one vector, for clipping or watching gradients: `√Σ x²`.
///
/// It is accurate whenever the result is representable, even where the squares are not, and is 0
/// for zeros or no elements. A NaN gives NaN.
///
/// ```
/// use losskit::penalty::global_norm;
/// assert_eq!(global_norm(&[&[3.0, 0.0][..], &[-4.0]]), 5.0);
/// assert_eq!(global_norm(&[[0.0_f32, 1e30]]), 1e30);
/// assert_eq!(global_norm(&[[0.0_f32; 3]]), 0.0);
/// ```
#[doc(alias = "numerically_stable_global_norm", alias = "get_total_norm")]
pub fn global_norm<T: Real>(tensors: &[impl AsRef<[T]>]) -> T {
    norm_of(tensors.iter().map(AsRef::as_ref)).value()
}

pub(super) fn norm_of<'a, T: Real>(tensors: impl Iterator<Item = &'a [T]> + Clone) -> Norm<T> {
    Norm::new(|scale| {
        let parts = tensors.clone().map(|values| sum_of_squares(values, scale));
        parts.fold(Total::ZERO, Total::merge).value()
    })
}

/// `root / scale`, where `scale` is a power of two.
#[derive(Clone, Copy)]
pub(super) struct Norm<T> {
    pub(super) root: T,
    pub(super) scale: T,
}

impl<T: Real> Norm<T> {
    /// From `squares(scale) = Σ (scale · x)²`, asked a second time only if the first is extreme.
    #[inline(always)]
    pub(super) fn new(mut squares: impl FnMut(T) -> T) -> Self {
        let plain = squares(T::ONE);
        let scale = rescaling(plain);
        Self { root: if scale == T::ONE { plain } else { squares(scale) }.sqrt(), scale }
    }

    pub(super) fn value(self) -> T {
        self.root / self.scale
    }
}

/// What to multiply elements by if their squares, unscaled, sum to `squares`: mostly 1.
#[inline(always)]
pub(super) fn rescaling<T: Real, V: Lanes<T>>(squares: V) -> V {
    // Lifts the least subnormal until its square is normal. Nothing under `small` overflows by it.
    let small = T::MIN_POSITIVE.sqrt();
    let lift = T::INTEGERS / small;
    let lowered =
        V::select(squares.splat(T::MAX).less(squares), squares.splat(T::ONE / lift), squares.constant(1.0));
    V::select(squares.less(squares.splat(small)), squares.splat(lift), lowered)
}

/// `Σ (scale · value)²`.
#[inline(never)]
fn sum_of_squares<T: Real>(values: &[T], scale: T) -> Total<T> {
    #[inline(always)]
    fn lanes<T: Real, V: Step<T>>(zero: V, values: &[T], scale: T) -> Total<T> {
        let [total] = sweep(
            zero,
            values.len(),
            None,
            #[inline(always)]
            |at, _| {
                let scaled = at.load(values) * zero.splat(scale);
                (zero, [scaled * scaled])
            },
        );
        total
    }
    dispatch!(T, values.len(), lanes(values, scale))
}
