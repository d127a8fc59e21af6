//! Adding an adversarial loss to a main one.

use super::norm::norm_of;
use crate::error::{Error, Result};
use crate::kernel::safe_divide;
use crate::operand::{Real, Sink, check_factors, check_option};

/// How [`combine_adversarial_loss`] chooses the coefficient of the adversarial loss.
///
/// ```
/// use losskit::penalty::{Balance, combine_adversarial_loss};
/// let mut grad = [[1.0, 1.0]];
/// let loss = combine_adversarial_loss(3.0, &mut grad, 4.0, &[[2.0, -2.0]], Balance::weight(0.5))?;
/// assert_eq!((loss, grad), (5.0, [[2.0, 0.0]]));
/// # Ok::<(), losskit::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Balance<T>(Rule<T>);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Rule<T> {
    Weight(T),
    Ratio { ratio: T, epsilon: T },
}

impl<T: Real> Balance<T> {
    /// A fixed, finite coefficient.
    #[doc(alias = "weight_factor")]
    pub const fn weight(weight: T) -> Self {
        Self(Rule::Weight(weight))
    }

    /// Makes the main gradient `ratio` times as long as the adversarial one: the coefficient is
    /// `‖main‖ / (‖adversarial‖ + 1e-6) / ratio`. A ratio of 0 leaves the adversarial loss out.
    /// Under any other, an adversarial gradient that is not finite makes the coefficient NaN.
    pub fn gradient_ratio(ratio: T) -> Self {
        Self::gradient_ratio_with_epsilon(ratio, T::nearest(1e-6))
    }

    /// As [`gradient_ratio`](Self::gradient_ratio), with `epsilon` in place of `1e-6`.
    pub const fn gradient_ratio_with_epsilon(ratio: T, epsilon: T) -> Self {
        Self(Rule::Ratio { ratio, epsilon })
    }
}

/// Adds an adversarial loss to a main one, such as a reconstruction loss, and keeps the two in balance.
///
/// It returns `main_loss + c · adversarial_loss`, and adds `c` times each adversarial gradient to the main
/// one beside it. The coefficient `c` counts as a constant. If it is 0, the adversarial loss is absent, even
/// if it is NaN.
///
/// This is TF-GAN's function of the same name.
///
/// # Errors
/// If the gradients differ in number or length, an option is not finite, or epsilon is negative.
///
/// ```
/// use losskit::penalty::{Balance, combine_adversarial_loss};
/// let (mut main, adversarial) = ([[3.0], [4.0]], [[0.0], [10.0]]);
/// let balance = Balance::gradient_ratio_with_epsilon(2.0, 0.0);
/// assert_eq!(combine_adversarial_loss(1.0, &mut main, 8.0, &adversarial, balance)?, 3.0);
/// assert_eq!(main, [[3.0], [6.5]]);
/// # Ok::<(), losskit::Error>(())
/// ```
pub fn combine_adversarial_loss<T: Real>(
    main_loss: T,
    main_grads: &mut [impl AsRef<[T]> + AsMut<[T]>],
    adversarial_loss: T,
    adversarial_grads: &[impl AsRef<[T]>],
    balance: Balance<T>,
) -> Result<T> {
    let (main, adversarial) =
        (main_grads.iter().map(AsRef::as_ref), adversarial_grads.iter().map(AsRef::as_ref));
    Error::check_length("adversarial_grads", adversarial.len(), main.len())?;
    for (main, adversarial) in main.clone().zip(adversarial.clone()) {
        Error::check_length("a tensor of adversarial_grads", adversarial.len(), main.len())?;
    }
    let coefficient = match balance.0 {
        Rule::Weight(weight) => {
            check_option("weight", weight, weight.is_finite(), "a finite number").map(|()| weight)?
        }
        Rule::Ratio { ratio, epsilon } => {
            check_option("gradient_ratio", ratio, ratio.is_finite(), "a finite number")?;
            check_factors("epsilon", &[epsilon])?;
            let (main, adversarial) = (norm_of(main), norm_of(adversarial.clone()));
            // Scaled alike, two norms that overflow still have a finite ratio.
            let unit = main.scale.at_most(adversarial.scale).at_most(T::ONE);
            let [main, adversarial] = [main, adversarial].map(|norm| norm.root * unit / norm.scale);
            // Dividing by an infinite norm would give 0, and hide the gradient that has blown up.
            let share = if adversarial.is_finite() {
                safe_divide(main, adversarial + epsilon * unit)
            } else {
                T::NAN
            };
            safe_divide(share, ratio)
        }
    };
    if !coefficient.is_zero() {
        for (main, adversarial) in main_grads.iter_mut().map(AsMut::as_mut).zip(adversarial) {
            Sink::accumulate(main).scale(coefficient).record(adversarial);
        }
    }
    Ok(main_loss + adversarial_loss.weighted(coefficient))
}
