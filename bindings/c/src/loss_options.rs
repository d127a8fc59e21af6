//! The options that losses share.

use crate::memory::{Growable, Reader};
use losskit::Reduction;

/// The options of a loss; NULL means all defaults. A loss refuses options that it does not have.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct LossOptions {
    /// `sizeof(losskit_loss_options)`.
    pub size: usize,
    /// `LOSSKIT_REDUCTION_SUM` or another reduction. The default is `LOSSKIT_REDUCTION_MEAN_BY_NONZERO`, unless the
    /// loss says otherwise.
    pub reduction: u32,
    /// For `LOSSKIT_REDUCTION_DIVIDE_BY`.
    pub divisor: f32,
    /// One factor for each class.
    pub class_weights: *const f32,
    /// The number of `class_weights`.
    pub class_weights_len: usize,
    /// Points to a label whose losses are left out, such as 255 for void pixels.
    pub ignore_label: *const i64,
    /// Points to the weight of the positive class, in [0, 1]; the negative one gets the rest.
    pub alpha: *const f32,
    /// In [0, 1].
    pub label_smoothing: f32,
}

impl Growable for LossOptions {}

/// The options that a loss has not yet taken.
#[derive(Default)]
pub(crate) struct Options<'a> {
    pub(crate) reduction: Option<Reduction<f32>>,
    pub(crate) class_weights: Option<&'a [f32]>,
    pub(crate) ignore_label: Option<i64>,
    pub(crate) alpha: Option<f32>,
    pub(crate) label_smoothing: Option<f32>,
}

impl<'a> Options<'a> {
    /// The loss that `build` makes. It must take every option that is set.
    #[inline(always)]
    pub(crate) fn apply<L>(
        reader: &mut Reader<'a>,
        options: *const LossOptions,
        build: impl FnOnce(&mut Self) -> L,
    ) -> L {
        let mut options = Self::read(reader, options);
        let loss = build(&mut options);
        let left = match options {
            Self { class_weights: Some(_), .. } => &"class_weights",
            Self { ignore_label: Some(_), .. } => &"ignore_label",
            Self { alpha: Some(_), .. } => &"alpha",
            Self { label_smoothing: Some(_), .. } => &"label_smoothing",
            _ => return loss,
        };
        reader.refuse_option(left, "is not an option of this loss");
        loss
    }

    #[inline(never)]
    fn read(reader: &mut Reader<'a>, options: *const LossOptions) -> Self {
        let Some(given) = (!options.is_null()).then(|| reader.borrowed(&"options", options)).flatten() else {
            return Self::default();
        };
        Self {
            reduction: reader.reduction(given.reduction, given.divisor),
            class_weights: reader.list(&"class_weights", given.class_weights, given.class_weights_len),
            ignore_label: reader.option(&"ignore_label", given.ignore_label),
            alpha: reader.option(&"alpha", given.alpha),
            label_smoothing: Some(given.label_smoothing).filter(|&amount| amount != 0.0),
        }
    }
}

/// Calls a builder method if its option is set.
pub(crate) trait With: Sized {
    fn with<T>(self, option: Option<T>, set: impl FnOnce(Self, T) -> Self) -> Self {
        match option {
            Some(value) => set(self, value),
            None => self,
        }
    }
}

impl<B> With for B {}

/// Gives `$loss` the reduction and the options listed, each by the method named.
macro_rules! configure {
    ($loss:expr, $reader:ident, $options:ident $(, $option:ident => $set:expr)*) => {{
        let loss = $loss;
        $crate::loss_options::Options::apply($reader, $options, |options| {
            loss$(.with(options.$option.take(), $set))*.with(options.reduction, |loss, how| loss.reduction(how))
        })
    }};
}

pub(crate) use configure;
