//! Streaming metrics: weighted, of fixed memory, and exact far past 2²⁴ examples.
//!
//! `update` folds in a batch, or refuses it and changes nothing. `merge` combines what devices or
//! workers have gathered, and with the `serde` feature the state travels. A result is `None` while
//! it is undefined. A zero weight leaves its example out; under any other, NaN propagates.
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

/// Adds `Default` and `merge` to a metric that has no setting, only a field `tallies`.
macro_rules! plain_metric {
    ($name:ident) => {
        impl<T: $crate::Real> $name<T> {
            /// Adds what `other` has seen.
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

mod accuracy;
pub(crate) mod auc;
mod confusion;
mod curve;
mod distribution;
mod exact_auc;
mod examples;
pub(crate) mod mean;
#[cfg(feature = "serde")]
pub(crate) mod saved;
mod setting;
mod tally;
pub(crate) mod threshold;

pub use accuracy::{Accuracy, TopKAccuracy};
pub use auc::Auc;
pub use confusion::ConfusionMatrix;
pub use distribution::ClassDistribution;
pub use exact_auc::{ExactAuc, Scored};
pub use mean::{Mean, Perplexity};
pub use tally::{MAX_TALLIES, Tally};
pub use threshold::PrecisionRecall;

pub(crate) use examples::{Block, SPAN};
pub(crate) use setting::Setting;
pub(crate) use tally::{merge, ratio};
