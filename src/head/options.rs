//! The options that every single head has.

use super::names::Names;
use super::signature::Signature;
use crate::error::{Error, ErrorKind, Result};
use crate::loss::Loss;
use crate::operand::{LAST_AXIS, Real, Reduction};
use core::fmt;

#[derive(Clone, Copy, Debug)]
pub(super) struct Options<'a, T> {
    pub(super) name: Option<&'a str>,
    pub(super) dimension: usize,
    pub(super) axis: isize,
    pub(super) reduction: Reduction<T>,
    pub(super) custom: Option<Custom<'a, T>>,
    pub(super) names: Names<'a>,
}

#[derive(Clone, Copy)]
pub(super) struct Custom<'a, T>(pub(super) &'a (dyn Loss<T> + Sync));

impl<T> fmt::Debug for Custom<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Loss")
    }
}

impl<T: Real> Options<'_, T> {
    pub(super) const fn new(dimension: usize) -> Self {
        Self {
            name: None,
            dimension,
            axis: LAST_AXIS,
            reduction: Reduction::Sum,
            custom: None,
            names: Names::None,
        }
    }

    pub(super) fn check_dimension(
        &self,
        option: &'static str,
        least: usize,
        needs: &'static str,
    ) -> Result<()> {
        if self.dimension < least {
            Err(Error::integer(ErrorKind::InvalidOption, option, self.dimension, needs))
        } else {
            Ok(())
        }
    }

    /// A custom loss may be any closure, so only that there is one is known.
    pub(super) fn describe(&self, signature: &mut Signature, is_member: bool) {
        signature.add(self.custom.is_some().into());
        // Only a member's `loss` is reduced. A divisor belongs to the batch, so it may vary.
        signature.add(match self.reduction {
            _ if !is_member => 0,
            Reduction::Sum => 1,
            Reduction::MeanByWeight => 2,
            Reduction::MeanByNonzero => 3,
            Reduction::MeanByCount => 4,
            Reduction::DivideBy(_) => 5,
        });
    }
}

/// Adds the common builders and the `Loss` and `Head` impls. The type needs `Compute` and
/// `Evaluate` impls and a `const fn state_len`. Its options are at `$place`, or in a field.
macro_rules! head_options {
    ($name:ident) => {
        head_options!($name, |head| &head.options, &mut head.options);
    };
    ($name:ident, |$head:ident| $shared:expr, $mutable:expr) => {
        impl<'a, T: Real> $name<'a, T> {
            const fn options(&self) -> &$crate::head::options::Options<'a, T> {
                let $head = self;
                $shared
            }

            const fn options_mut(&mut self) -> &mut $crate::head::options::Options<'a, T> {
                let $head = self;
                $mutable
            }

            /// Ends each metric's key with `/name`. A member of a multi-head needs one.
            #[must_use]
            pub const fn named(mut self, name: &'a str) -> Self {
                self.options_mut().name = Some(name);
                self
            }

            /// The axis of the logits that has the head's dimension: 1 for `[N, C, H, W]`. A negative
            /// one counts from the end, and the default is the last. A custom loss follows it.
            #[must_use]
            pub const fn axis(mut self, axis: isize) -> Self {
                self.options_mut().axis = axis;
                self
            }

            /// Sets how the weighted losses become one number. The default is their sum.
            #[must_use]
            pub const fn reduction(mut self, reduction: $crate::Reduction<T>) -> Self {
                self.options_mut().reduction = reduction;
                self
            }

            /// Trains and reports `average_loss` with any other loss, or with a closure in a
            /// [`PerRow`](crate::loss::PerRow). The head's checks and reduction still apply.
            #[doc(alias = "loss_fn")]
            #[must_use]
            pub const fn loss(mut self, loss: &'a (dyn $crate::Loss<T> + Sync)) -> Self {
                self.options_mut().custom = Some($crate::head::options::Custom(loss));
                self
            }
        }

        impl<T: Real> $crate::Loss<T> for $name<'_, T> {}

        impl<T: Real> $crate::head::Head<T> for $name<'_, T> {
            fn name(&self) -> Option<&str> {
                self.options().name
            }

            fn logits_dimension(&self) -> usize {
                self.options().dimension
            }

            fn state_len(&self) -> usize {
                Self::state_len(self)
            }
        }
    };
}

/// Within the `Evaluate` impl of a head that is `Single`, adds what follows from that.
macro_rules! single_evaluation {
    () => {
        fn class_axis(&self) -> isize {
            self.options.axis
        }

        fn add_batch(
            &self,
            call: &Call<'_, T>,
            state: &mut $crate::head::evaluation::Opened<'_, T>,
        ) -> Result<Reduced<T>> {
            single::add_batch(self, call, state)
        }
    };
}

/// Adds the builders of a head with classes.
macro_rules! vocabulary_options {
    ($name:ident) => {
        impl<'a, T: Real> $name<'a, T> {
            /// Names each class, for labels, predictions and keys. A call searches the whole list
            /// for its names, up to 1,024 at a time.
            #[doc(alias = "label_vocabulary")]
            #[must_use]
            pub const fn vocabulary(mut self, names: &'a [&'a str]) -> Self {
                self.options_mut().names = $crate::head::names::Names::Listed(names);
                self
            }

            /// As [`vocabulary`](Self::vocabulary), finding a name in constant time.
            #[cfg(feature = "std")]
            #[must_use]
            pub const fn owned_vocabulary(mut self, names: &'a $crate::head::Vocabulary) -> Self {
                self.options_mut().names = $crate::head::names::Names::Indexed(names);
                self
            }

            /// The class of a name in the vocabulary.
            pub fn class_id(&self, name: &str) -> Option<usize> {
                self.options().names.id(name).ok()
            }
        }
    };
}

pub(super) use {head_options, single_evaluation, vocabulary_options};
