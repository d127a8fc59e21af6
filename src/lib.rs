//! Loss functions, their gradients and metrics for any CPU, from a Cortex-M0 to a server.
//!
//! The core is `no_std`, allocates nothing and cannot panic. You pass it a model's logits and the labels, as
//! they lie in your memory, and get back the loss and its gradient.
//!
//! ```
//! use losskit::{Grad, Labels, Loss, View, Weights, loss::SoftmaxCrossEntropy};
//!
//! let logits = View::matrix(&[[0.0_f32, 0.0], [1.0, 1.0]]);
//! let (loss, labels, mut grad) = (SoftmaxCrossEntropy::new(), Labels::classes(&[0, 1]), [0.0; 4]);
//! let mean = loss.forward_backward(logits, labels, Weights::ONE, Grad::overwrite(&mut grad))?;
//! assert!((mean.value() - 2.0_f32.ln()).abs() < 1e-6);
//! assert_eq!(grad, [-0.25, 0.25, 0.25, -0.25]);
//! # Ok::<(), losskit::Error>(())
//! ```
//!
//! # Where to begin
//!
//! [Getting started](manual::getting_started) has five complete programs, and is the first page of
//! [the manual](manual). [The ten rules](manual::rules) say what happens with padding, NaN and bad labels.
//!
//! | tier | use it when |
//! |---|---|
//! | [`kernel`] | you handle one example at a time, or flash is scarce |
//! | [`loss`] | you train on batches, or port a loss from [PyTorch](manual::pytorch) or [TensorFlow](manual::tensorflow) |
//! | [`head`] | you also want predictions and metrics for a classifier or a regression |
//!
//! # Features
//!
//! | feature | adds |
//! |---|---|
//! | `std` (default) | AVX2 and AVX-512 chosen at run time, owned conveniences, and the module `gan` |
//! | `train` | `Mlp`, the training loop, checkpoints and TensorBoard summaries |
//! | `half` | f16 and bf16 logits, labels and gradients |
//! | `rayon` | threads for large calls, with the same bits on any number of them |
//! | `serde` | serialization of metric state |
//! | `ndarray` | its views as inputs and outputs, without a copy |
//! | `defmt` | errors in firmware logs |

#![no_std]
#![forbid(unsafe_code)]
#![cfg_attr(docsrs, feature(doc_cfg))]

#[cfg(feature = "std")]
extern crate std;

// An x87 FPU keeps more bits than the type has, which undoes the rounding that the exponential and
// the compensated sums are built on. UEFI emulates floats instead, and rounds as it should.
#[cfg(all(target_arch = "x86", not(target_feature = "sse2"), not(target_os = "uefi")))]
compile_error!(
    "losskit would give wrong results on an x87 FPU; use an i686 target, or -Ctarget-feature=+sse2"
);

// The layers, lowest first. Each imports only from those before it.

mod error;

mod simd;

mod math;

mod operand;

mod product;
mod rows;

pub mod kernel;

pub mod tensor;

pub mod loss;
pub mod metric;

pub mod density;

pub mod adversarial;
pub mod penalty;

pub mod model;

pub mod head;

pub mod saved;

#[cfg(feature = "std")]
pub mod gan;

#[cfg(feature = "train")]
pub mod train;

#[doc(hidden)]
#[path = "for_c.rs"]
pub mod __private;

pub use error::{Error, ErrorKind, Result};
pub use loss::{JointLoss, Loss, Outputs, Reduced};
#[cfg(feature = "ndarray")]
pub use operand::NdarrayExt;
pub use operand::{ClassId, Grad, Labels, Logits, Real, Reduction, View, Weights};
pub use simd::Backend;

#[cfg(any(doc, doctest))]
pub mod manual;
