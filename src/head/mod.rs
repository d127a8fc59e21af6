//! Heads: from logits to predictions, a training loss and evaluation metrics, for one kind of
//! problem each. They follow `tf.estimator`'s, and need no allocator.
//! [The manual](crate::manual::heads) compares the heads and lists their metrics.
//!
//! | mode | call |
//! |---|---|
//! | predict | `predict`, which checks the logits and computes only what you then ask for |
//! | train | any method of [`Loss`](crate::Loss) |
//! | evaluate | [`Head::evaluate`], into state that you own; then [`Head::metric`] or [`Head::results`] |
//!
//! ```
//! use losskit::head::{Binary, Head, Metric};
//! use losskit::{Grad, Labels, Loss, Weights, metric::Tally};
//!
//! const HEAD: Binary<f32> = Binary::new().vocabulary(&["ham", "spam"]);
//! let (logits, labels) = ([2.0, -1.0, 0.0], Labels::names(&["spam", "ham", "spam"]));
//!
//! assert_eq!(HEAD.predict(&logits)?.class_name(0).unwrap().as_str(), Some("spam"));
//!
//! let mut grad = [0.0; 3];
//! HEAD.forward_backward(&logits, labels, Weights::ONE, Grad::overwrite(&mut grad))?;
//! assert_eq!(grad[2], -0.5);
//!
//! let mut state = [Tally::ZERO; HEAD.state_len()];
//! HEAD.evaluate(&logits, labels, Weights::ONE, &mut state)?;
//! assert_eq!(HEAD.metric(&state, Metric::Recall)?, Some(0.5));
//! # Ok::<(), losskit::Error>(())
//! ```
//!
//! Logits have the head's dimension on its `axis`, by default the last, and the others are examples. A
//! vector is one example, or if the dimension is 1, one logit per example. Labels and weights may
//! have or lack that axis with a size of 1, and weights line up with the examples' leading axes.

mod binary;
mod classifier;
mod evaluation;
pub(crate) mod flat;
mod interface;
mod key;
mod label_loss;
mod labels;
mod memo;
mod multi_class;
mod multi_head;
mod multi_hot;
mod multi_label;
mod names;
mod options;
mod predictions;
mod regression;
#[cfg(feature = "std")]
mod report;
mod scoring;
mod signature;
mod single;
#[cfg(feature = "std")]
mod vocabulary;

pub use crate::operand::LabelLists;
pub use binary::Binary;
pub use classifier::Classifier;
pub use evaluation::Evaluation;
pub use interface::Head;
pub use key::{Key, Metric};
pub use multi_class::MultiClass;
pub use multi_head::{Batch, MultiHead};
pub use multi_label::MultiLabel;
pub use names::ClassName;
pub use predictions::{BinaryPredictions, ClassPredictions, LabelPredictions, RegressionPredictions};
pub use regression::Regression;
#[cfg(feature = "std")]
pub use report::Report;
#[cfg(feature = "std")]
pub use vocabulary::Vocabulary;
