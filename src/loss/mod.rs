//! Losses over tensors: checked shapes, broadcast weights, reductions and gradients.
//!
//! Each loss is a small `Copy` value of options, with TensorFlow's defaults. Most are used through
//! the [`Loss`] trait, and those with several inputs through [`JointLoss`]. [`Ctc`], [`InfoNce`],
//! [`LinearCrossEntropy`] and [`NPairs`] need scratch memory, and have methods of their own.
//!
//! [The manual](crate::manual::losses) has them all in tables, and explains weights, reductions and layouts.

/// Adds what every loss has: `Default`, `reduction` and the `Loss` impl. The type needs a
/// `const fn new()`, a field `reduction` and a `Compute` impl.
macro_rules! loss_options {
    ($name:ident $(<$life:lifetime>)?) => {
        $crate::loss::reduction_option!($name $(<$life>)?);
        impl<$($life,)? T: $crate::Real> $crate::Loss<T> for $name<$($life,)? T> {}
    };
}

/// The same without the `Loss` impl.
macro_rules! reduction_option {
    ($name:ident $(<$life:lifetime>)?) => {
        impl<$($life,)? T: $crate::Real> $name<$($life,)? T> {
            /// Sets how the weighted losses become one number.
            #[must_use]
            #[inline(always)]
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
    };
}

pub(crate) use {loss_options, reduction_option};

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
mod class_options;
mod cosine_distance;
mod cosine_embedding;
mod ctc;
mod dice;
pub(crate) mod divergence;
pub(crate) mod driver;
mod extended_entropy;
pub(crate) mod flat;
mod gaussian_variance;
mod hinge;
mod hinge_embedding;
mod huber;
mod info_nce;
mod interface;
mod jensen_shannon;
mod joint;
mod kl_divergence;
mod linear_cross_entropy;
mod log_cosh;
mod log_loss;
mod log_poisson;
mod margin_ranking;
mod matches;
mod multi_class_hinge;
mod multi_label_margin;
mod multi_margin;
mod n_pairs;
mod nll;
mod norm;
mod outputs;
mod pairwise_squared_error;
mod per_row;
mod poisson;
mod precomputed;
mod reduced;
mod sigmoid_cross_entropy;
mod sigmoid_focal;
mod soft_margin;
mod softmax_cross_entropy;
mod softmax_focal;
mod squared_error;
mod squared_hinge;
mod triplet_margin;

pub use absolute_difference::AbsoluteDifference;
pub use cosine_distance::CosineDistance;
pub use cosine_embedding::CosineEmbedding;
pub use ctc::Ctc;
pub use dice::Dice;
pub use gaussian_variance::GaussianVarianceNll;
pub use hinge::Hinge;
pub use hinge_embedding::HingeEmbedding;
pub use huber::Huber;
pub use info_nce::InfoNce;
pub use interface::Loss;
pub use jensen_shannon::JensenShannon;
pub use joint::JointLoss;
pub use kl_divergence::KlDivergence;
pub use linear_cross_entropy::LinearCrossEntropy;
pub use log_cosh::LogCosh;
pub use log_loss::LogLoss;
pub use log_poisson::LogPoisson;
pub use margin_ranking::MarginRanking;
pub use multi_class_hinge::MultiClassHinge;
pub use multi_label_margin::MultiLabelMargin;
pub use multi_margin::MultiMargin;
pub use n_pairs::NPairs;
pub use nll::Nll;
pub use outputs::Outputs;
pub use pairwise_squared_error::PairwiseSquaredError;
pub use per_row::PerRow;
pub use poisson::Poisson;
pub use precomputed::Precomputed;
pub use reduced::Reduced;
pub use sigmoid_cross_entropy::SigmoidCrossEntropy;
pub use sigmoid_focal::SigmoidFocal;
pub use soft_margin::SoftMargin;
pub use softmax_cross_entropy::SoftmaxCrossEntropy;
pub use softmax_focal::SoftmaxFocal;
pub use squared_error::SquaredError;
pub use squared_hinge::SquaredHinge;
pub use triplet_margin::TripletMargin;

pub(crate) use driver::Call;
pub(crate) use interface::Compute;
pub(crate) use outputs::Writes;
pub(crate) use reduced::{value_of, weighted_mean};
