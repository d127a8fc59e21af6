//! Streaming metrics: weighted, of fixed memory, and exact far past 2²⁴ examples.
//!
//! `update` folds in a batch, or refuses it and changes nothing. `merge` combines what devices or
//! workers have gathered, and the state can be [saved](crate::saved) or, with the `serde` feature,
//! serialized. A result is `None` while it is undefined. A zero weight leaves its example out; under
//! any other, NaN propagates.
//!
//! The options `axis` and `ignore_label` say how `update` reads a batch, and are saved with the state.
//! A `merge` that returns a `Result` refuses another `ignore_label`. Any other difference in these two
//! is allowed, and the receiver keeps its own.
//!
//! ```
//! use losskit::{Labels, Weights, metric::Auc};
//! let (mut host, mut device) = (Auc::new(), Auc::new());
//! host.update(&[0.1, 0.4], Labels::classes(&[0, 0]), Weights::ONE)?;
//! assert_eq!(host.roc(), None);
//! device.update(&[0.35, 0.8], Labels::classes(&[1, 1]), Weights::ONE)?;
//! host.merge(&device);
//! assert_eq!(host.roc(), Some(0.75_f32));
//! # Ok::<(), losskit::Error>(())
//! ```
//!
//! A [head](crate::head) keeps all the metrics of its kind of problem at once.

/// Adds `Default` and `merge` to a metric whose `tallies` always merge.
macro_rules! plain_metric {
    ($name:ident) => {
        impl<T: $crate::Real> $name<T> {
            /// Adds what `other` has seen, whatever options it was gathered with.
            pub fn merge(&mut self, other: &Self) {
                $crate::metric::merge(&mut self.tallies, &other.tallies);
            }
        }

        impl<T: $crate::Real> Default for $name<T> {
            fn default() -> Self {
                Self::new()
            }
        }
    };
}

/// The builder of a field `axis`.
macro_rules! axis_builder {
    () => {
        /// The axis of the logits that holds the classes: 1 for `[N, C, H, W]`. A negative one counts
        /// from the end, and the default is the last.
        #[must_use]
        pub const fn axis(mut self, axis: isize) -> Self {
            self.axis = axis;
            self
        }
    };
}

/// The builder of a field `ignored`, with any further lines of its documentation.
macro_rules! ignore_label_builder {
    ($(#[$doc:meta])*) => {
        /// Gives examples with this label a weight of zero, such as the void pixels that are marked 255.
        $(#[$doc])*
        #[doc(alias = "ignore_index")]
        #[must_use]
        pub const fn ignore_label(mut self, label: i64) -> Self {
            self.ignored = Some(label);
            self
        }
    };
}

mod accuracy;
pub(crate) mod auc;
mod calibration;
pub(crate) mod case;
mod class_scores;
mod comparison;
mod confusion;
mod curve;
mod distribution;
mod exact_auc;
mod examples;
mod labelled;
pub(crate) mod mean;
#[cfg(feature = "serde")]
pub(crate) mod saved;
mod setting;
pub(crate) mod state;
mod tally;
mod temperature;
pub(crate) mod threshold;

pub use accuracy::{Accuracy, TopKAccuracy};
pub use auc::Auc;
pub use calibration::{Calibration, CalibrationBin};
pub use class_scores::ClassScores;
pub use comparison::{Estimate, ModelComparison};
pub use confusion::ConfusionMatrix;
pub use distribution::ClassDistribution;
pub use exact_auc::{ExactAuc, Scored};
pub use mean::{Mean, Perplexity};
pub use tally::{MAX_TALLIES, Tally};
pub use temperature::{fit_binary_temperature, fit_temperature};
pub use threshold::PrecisionRecall;

pub(crate) use examples::{Block, SPAN};
pub(crate) use setting::Setting;
pub(crate) use tally::{merge, ratio};
