#![doc = include_str!("../README.md")]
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

#[cfg(all(doctest, feature = "std"))]
#[doc = include_str!("../docs/heads.md")]
struct HeadsManual;

#[cfg(doctest)]
#[doc = include_str!("../docs/embedded.md")]
#[doc = include_str!("../docs/integer.md")]
#[doc = include_str!("../docs/learning.md")]
struct EmbeddedManual;

#[cfg(all(doctest, feature = "ndarray", feature = "defmt"))]
#[doc = include_str!("../docs/ecosystem.md")]
struct EcosystemManual;
