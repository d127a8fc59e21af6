//! Softmax, sigmoid and cross-entropies on quantized logits, with no float arithmetic.
//!
//! A logit `q` stands for `scale · (q - zero_point)`. A table made once for that scale takes the
//! place of the exponential. The softmax family takes a batch: rows of `classes` logits, one after
//! another. The results are the same on every CPU. [The manual](crate::manual::integer) has the
//! formats of the outputs and their errors.
//!
//! ```
//! use losskit::kernel::integer::{self, ExpTable};
//!
//! // The compiler builds this, so it lies in flash.
//! static TABLE: ExpTable<i8> = match ExpTable::new(0.125, 0) {
//!     Ok(table) => table,
//!     Err(_) => panic!("bad scale"),
//! };
//! let mut scores = [0; 6];
//! integer::softmax(&TABLE, &[8, 8, -128, 0, 8, 16], 3, &mut scores)?;
//! assert_eq!(scores, [0, 0, -128, -105, -65, 42]);
//! # Ok::<(), losskit::Error>(())
//! ```

mod batched;
mod cross_entropy;
mod element;
mod fixed_point;
mod levels;
mod logarithm;
mod row;
mod sigmoid;
mod softmax;
mod table;

pub use cross_entropy::{sigmoid_cross_entropy, sparse_softmax_cross_entropy};
pub use element::Quantized;
pub use sigmoid::sigmoid;
pub use softmax::{log_softmax, softmax};
pub use table::{ExpTable, SigmoidTable};
