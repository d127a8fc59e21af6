//! Losses over tensors: checked shapes, broadcast weights, reductions and gradients.
//!
//! Each loss is a small `Copy` value of options, with TensorFlow's defaults. All are used through
//! the [`Loss`] trait.

/// Adds what every loss has: `Default`, `reduction` and the `Loss` impl. The type needs a
/// `const fn new()`, a field `reduction` and a `Compute` impl.
macro_rules! loss_options {
    ($name:ident $(<$life:lifetime>)?) => {
        impl<$($life,)? T: $crate::Real> $name<$($life,)? T> {
            /// How the weighted losses become one number.
            #[must_use]
            pub const fn reduction(mut self, reduction: $crate::Reduction<T>) -> Self {
                self.reduction = reduction;
                self
            }
        }

        impl<$($life,)? T: $crate::Real> Default for $name<$($life,)? T> {
            fn default() -> Self {
                Self::new()
            }
        }

        impl<$($life,)? T: $crate::Real> $crate::Loss<T> for $name<$($life,)? T> {}
    };
}

pub(crate) use loss_options;

/// Adds `axis` to a loss over classes that has a field of that name.
macro_rules! axis_option {
    ($name:ident $(<$life:lifetime>)?) => {
        impl<$($life,)? T: $crate::Real> $name<$($life,)? T> {
            /// The axis that holds the classes: 1 for `[N, C, H, W]`. A negative one counts from the
            /// end, and the default is the last.
            #[doc(alias = "dim")]
            #[must_use]
            pub const fn axis(self, axis: isize) -> Self {
                Self { axis, ..self }
            }
        }
    };
}

mod absolute_difference;
mod cosine_distance;
pub(crate) mod driver;
pub(crate) mod flat;
mod hinge;
mod huber;
mod interface;
mod kl_divergence;
mod log_loss;
mod log_poisson;
mod multi_class_hinge;
mod n_pairs;
mod outputs;
mod pairwise_squared_error;
mod per_row;
mod precomputed;
mod reduced;
mod sigmoid_cross_entropy;
mod sigmoid_focal;
mod softmax_cross_entropy;
mod squared_error;

pub use absolute_difference::AbsoluteDifference;
pub use cosine_distance::CosineDistance;
pub use hinge::Hinge;
pub use huber::Huber;
pub use interface::Loss;
pub use kl_divergence::KlDivergence;
pub use log_loss::LogLoss;
pub use log_poisson::LogPoisson;
pub use multi_class_hinge::MultiClassHinge;
pub use n_pairs::NPairs;
pub use outputs::Outputs;
pub use pairwise_squared_error::PairwiseSquaredError;
pub use per_row::PerRow;
pub use precomputed::Precomputed;
pub use reduced::Reduced;
pub use sigmoid_cross_entropy::SigmoidCrossEntropy;
pub use sigmoid_focal::SigmoidFocal;
pub use softmax_cross_entropy::SoftmaxCrossEntropy;
pub use squared_error::SquaredError;

pub(crate) use driver::Call;
pub(crate) use interface::Compute;
pub(crate) use outputs::Writes;
pub(crate) use reduced::{value_of, weighted_mean};

#[cfg(doctest)]
#[doc = include_str!("../../docs/losses.md")]
struct Manual;
