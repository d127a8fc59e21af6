//! What calls take: tensors, labels, weights, gradient buffers and reductions.

mod broadcast;
mod computed;
mod grad;
mod ids;
mod labels;
mod lists;
mod logits;
#[cfg(feature = "ndarray")]
mod ndarray;
mod real;
mod reduction;
mod source;
mod view;
mod weights;

pub use grad::Grad;
pub use ids::ClassId;
pub use labels::Labels;
pub use lists::LabelLists;
pub use logits::Logits;
#[cfg(feature = "ndarray")]
pub use ndarray::NdarrayExt;
pub use real::Real;
pub use reduction::Reduction;
pub use view::View;
pub use weights::Weights;

pub(crate) use broadcast::{Broadcast, Expanded};
pub(crate) use computed::{ComputedIds, ComputedValues};
pub(crate) use ids::Ids;
pub(crate) use labels::{Given, Targets};
pub(crate) use lists::Items;
pub(crate) use real::{check_factors, check_fraction, check_option};
pub(crate) use source::{BLOCK, Buffer, Source};
pub(crate) use view::Shape;
