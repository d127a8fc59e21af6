//! What calls take: tensors, labels, weights, gradient buffers and reductions.

mod addressing;
mod broadcast;
mod geometry;
mod grad;
#[cfg(feature = "half")]
mod half;
mod ids;
mod labels;
mod lists;
mod logits;
#[cfg(feature = "ndarray")]
mod ndarray;
mod quantized;
mod real;
mod reduction;
mod sink;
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

pub(crate) use crate::math::{BLOCK, Buffer};
use addressing::Addressing;
pub(crate) use broadcast::{Broadcast, Expanded};
pub(crate) use geometry::{Geometry, LAST_AXIS, no_such_axis};
pub(crate) use ids::{Ids, PackedIds, class_of};
pub(crate) use labels::{Given, Reader};
pub(crate) use lists::Items;
pub(crate) use real::{
    Entry, check_factors, check_finite, check_fraction, check_normal, check_option, precompiled,
};
pub(crate) use sink::Sink;
pub(crate) use source::Source;
pub(crate) use view::Shape;
