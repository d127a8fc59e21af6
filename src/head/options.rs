//! What every single head has, and how it reads the shapes of a call.

use super::memo::{self, Memo};
use super::multi_hot::MultiHot;
use super::names::Names;
use super::signature::Signature;
use crate::error::{Error, ErrorKind, Result};
use crate::loss::{Call, Compute, Loss, Outputs, Reduced};
use crate::operand::{
    ComputedIds, ComputedValues, Expanded, Given, Ids, Labels, Logits, Real, Reduction, Shape, Source,
    Weights,
};
use core::fmt;

#[derive(Clone, Copy, Debug)]
pub(super) struct Options<'a, T> {
    pub(super) name: Option<&'a str>,
    pub(super) dimension: usize,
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

/// How a head's labels lie over its logits.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Labelling {
    /// One per logit.
    Dense,
    /// Weights are then only per example.
    DenseOrLists,
    /// One per example.
    Classes,
}

/// The logits with `dimension` on a last axis, and the shape of the examples.
#[inline(never)]
pub(super) fn shaped<'a, T: Real>(
    logits: &Logits<'a, T>,
    dimension: usize,
) -> Result<(Logits<'a, T>, Shape)> {
    match (logits.shape(), logits.shape.split_last()) {
        (&[examples], _) if dimension == 1 => {
            Ok((Logits { shape: Shape::matrix(examples, 1), ..*logits }, logits.shape))
        }
        (_, Some((examples, last))) if last == dimension => Ok((*logits, examples)),
        (found, _) => {
            Err(Error::shape("logits", found, "the head's dimension on the last axis,", Some(&[dimension])))
        }
    }
}

impl<T: Real> Weights<'_, T> {
    /// As a head reads them: along the leading axes, and without a last axis of 1.
    pub(super) fn over_examples(&self, examples: &Shape) -> Self {
        Self { shape: self.shape.squeezed_to(examples), leading: true, ..*self }
    }
}

impl<'a, T: Real> Call<'a, T> {
    /// The axes of the logits before the last.
    pub(super) fn examples(&self) -> Shape {
        self.logits.shape.split_last().map_or(Shape::SCALAR, |(examples, _)| examples)
    }

    #[inline(never)]
    pub(super) fn example_weights(&self) -> Result<Expanded<'a, T>> {
        self.weights.expand(&self.examples(), false)
    }
}

impl<T: Real> Options<'_, T> {
    pub(super) const fn new(dimension: usize) -> Self {
        Self { name: None, dimension, reduction: Reduction::Sum, custom: None, names: Names::None }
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

    /// Runs `task` on the call as a plain loss wants it: with ids for names, and zeros and ones for
    /// lists. Little else stays on the stack meanwhile.
    #[inline(always)]
    pub(super) fn with_plain<R>(
        &self,
        call: &Call<'_, T>,
        labelling: Labelling,
        task: impl FnOnce(&Call<'_, T>) -> Result<R>,
    ) -> Result<R> {
        let (id_at, ids, fill, values);
        let (mut logits, mut labels, mut weights) = (*call.logits, *call.labels, *call.weights);
        self.reshape(&mut logits, &mut labels, &mut weights, labelling)?;
        let call = Call { logits: &logits, labels: &labels, weights: &weights };
        // In a multi-label head a name says that its class is present; its id is not the label.
        let takes_names =
            labelling == Labelling::Classes || (labelling == Labelling::Dense && self.dimension == 1);
        match labels.given {
            Given::Names(names) if takes_names => {
                if memo::pays_for(self.dimension) && matches!(self.names, Names::Listed(_)) {
                    return self.with_noted_names(names, &call, task);
                }
                self.check_names(names, &call, |_| false)?;
                let vocabulary = &self.names;
                id_at = move |index| vocabulary.id_at(names, index).map_or(-1, |id| id as i64);
                ids = ComputedIds(&id_at);
                labels.given = Given::Values(Source::Integers(Ids::Computed(&ids, 0)));
            }
            Given::Lists(lists, first) if labelling == Labelling::DenseOrLists => {
                let lists = MultiHot { lists, first, names: &self.names, classes: self.dimension };
                if memo::pays_for(self.dimension) {
                    return lists.with_memo(&call, task);
                }
                lists.check(&call, |_| false)?;
                fill = move |start, out: &mut [T]| lists.fill(start, out);
                values = ComputedValues(&fill);
                labels = Labels { given: Given::Values(Source::Computed(&values, 0)), shape: logits.shape };
            }
            _ => {}
        }
        task(&Call { logits: &logits, labels: &labels, weights: &weights })
    }

    /// A function of its own, so that only its callers have a memo on the stack.
    #[inline(never)]
    fn with_noted_names<R>(
        &self,
        names: &[&str],
        call: &Call<'_, T>,
        task: impl FnOnce(&Call<'_, T>) -> Result<R>,
    ) -> Result<R> {
        let (memo, vocabulary) = (Memo::new(), self.names);
        let id_at =
            |index| memo.with(|notes| vocabulary.noted_id(notes, names, index)).map_or(-1, |id| id as i64);
        self.check_names(names, call, |index| id_at(index) >= 0)?;
        let ids = ComputedIds(&id_at);
        let labels =
            &Labels { given: Given::Values(Source::Integers(Ids::Computed(&ids, 0))), ..*call.labels };
        task(&Call { labels, ..*call })
    }

    #[inline(never)]
    fn reshape(
        &self,
        logits: &mut Logits<'_, T>,
        labels: &mut Labels<'_, T>,
        weights: &mut Weights<'_, T>,
        labelling: Labelling,
    ) -> Result<()> {
        let examples;
        (*logits, examples) = shaped(logits, self.dimension)?;
        *weights = weights.over_examples(&examples);
        let one_each = labels.shape.squeezed_to(&examples) == examples;
        if labelling != Labelling::Classes && self.dimension == 1 && one_each {
            labels.shape = logits.shape;
        }
        if labelling == Labelling::DenseOrLists { weights.expand(&examples, false).map(drop) } else { Ok(()) }
    }

    /// Names that are `known` to be classes need no look.
    #[inline(never)]
    fn check_names(&self, names: &[&str], call: &Call<'_, T>, known: impl Fn(usize) -> bool) -> Result<()> {
        let (shape, examples) = (&call.labels.shape, call.examples());
        if shape.squeezed_to(&examples) != examples {
            return Err(Error::shape(
                "labels",
                shape.sizes(),
                "one name per example,",
                Some(examples.sizes()),
            ));
        }
        call.example_weights()?.try_each_present(names.len(), |index, _| {
            if known(index) { Ok(()) } else { self.names.id_at(names, index).map(drop) }
        })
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

    pub(super) fn takes_rows_alone(&self, rank: usize) -> bool {
        self.custom.is_none_or(|custom| custom.0.takes_rows_alone(rank))
    }

    /// Runs the custom loss, or else `standard`, on a plain call, with the head's reduction.
    #[inline(always)]
    pub(super) fn run(
        &self,
        standard: &impl Compute<T>,
        labelling: Labelling,
        call: &Call<'_, T>,
        outputs: &mut Outputs<'_, T>,
    ) -> Result<Reduced<T>> {
        outputs.reduction.get_or_insert(self.reduction);
        match self.custom {
            Some(custom) => custom.run(labelling, call, outputs),
            None => standard.run(call, outputs),
        }
    }
}

impl<T: Real> Custom<'_, T> {
    #[inline(never)]
    fn run(
        self,
        labelling: Labelling,
        call: &Call<'_, T>,
        outputs: &mut Outputs<'_, T>,
    ) -> Result<Reduced<T>> {
        let (Labelling::Dense | Labelling::DenseOrLists, Given::Values(Source::Integers(ids))) =
            (labelling, call.labels.given)
        else {
            return self.0.run(call, outputs);
        };
        // A loss over rows would take these integers for class ids.
        let fill = move |start: usize, out: &mut [T]| ids.slice(start..start + out.len()).widen(out);
        let values = ComputedValues(&fill);
        let labels = &Labels { given: Given::Values(Source::Computed(&values, 0)), ..*call.labels };
        self.0.run(&Call { labels, ..*call }, outputs)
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

            /// How the weighted losses become one number. The default is their sum.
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

pub(super) use {head_options, vocabulary_options};
