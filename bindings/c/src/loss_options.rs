//! The options that losses share.

use crate::batch::reduction;
use crate::memory::{Growable, Memory};
use crate::status::*;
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
pub(crate) struct Options<'a> {
    pub(crate) reduction: Option<Reduction<f32>>,
    pub(crate) class_weights: Option<&'a [f32]>,
    pub(crate) ignore_label: Option<i64>,
    pub(crate) alpha: Option<f32>,
    pub(crate) label_smoothing: Option<f32>,
}

impl<'a> Options<'a> {
    /// The loss that `build` makes, if it takes every option that is set.
    pub(crate) fn apply<L>(
        memory: &'a Memory,
        options: *const LossOptions,
        build: impl FnOnce(&mut Self) -> L,
    ) -> Result<L> {
        let mut options = Self::read(memory, options)?;
        let loss = build(&mut options);
        options.check_all_taken().map(|()| loss)
    }

    #[inline(never)]
    fn read(memory: &'a Memory, options: *const LossOptions) -> Result<Self> {
        let given =
            if options.is_null() { &LossOptions::default() } else { memory.borrowed(&"options", options)? };
        Ok(Self {
            reduction: reduction(given.reduction, given.divisor)?,
            class_weights: memory.list(&"class_weights", given.class_weights, given.class_weights_len)?,
            ignore_label: memory.option(&"ignore_label", given.ignore_label)?,
            alpha: memory.option(&"alpha", given.alpha)?,
            label_smoothing: Some(given.label_smoothing).filter(|&amount| amount != 0.0),
        })
    }

    #[inline(never)]
    fn check_all_taken(&self) -> Result<()> {
        let left = [
            ("class_weights", self.class_weights.is_some()),
            ("ignore_label", self.ignore_label.is_some()),
            ("alpha", self.alpha.is_some()),
            ("label_smoothing", self.label_smoothing.is_some()),
        ];
        refuse_any(&left, "is not an option of this loss")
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
