//! The choice of a head from the number of classes.

use super::evaluation::Opened;
use super::interface::Evaluate;
use super::key::Reporter;
use super::options::{head_options, vocabulary_options};
use super::signature::Signature;
use super::{Binary, ClassPredictions, Head, MultiClass};
use crate::error::Result;
use crate::loss::{Call, Compute, Reduced, Writes};
use crate::metric::Tally;
use crate::operand::{Logits, Real};

/// The head for a classifier whose number of classes may be two or more.
///
/// It is a [`Binary`] head for two classes and a [`MultiClass`] head for more. For an option that only one of
/// them has, build that variant yourself.
///
/// ```
/// use losskit::head::{Classifier, Head};
/// assert_eq!([2, 3].map(|classes| Classifier::<f32>::new(classes).logits_dimension()), [1, 3]);
/// assert_eq!(Classifier::new(2).predict(&[-1.0, 1.0])?.class_id(1), Some(1));
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "binary_or_multi_class_head")]
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Classifier<'a, T> {
    /// Two classes from one logit.
    Binary(Binary<'a, T>),
    /// One logit per class.
    MultiClass(MultiClass<'a, T>),
}

head_options!(
    Classifier,
    |head| match head {
        Self::Binary(Binary { options, .. }) | Self::MultiClass(MultiClass { options, .. }) => options,
    },
    match head {
        Self::Binary(Binary { options, .. }) | Self::MultiClass(MultiClass { options, .. }) => options,
    }
);
vocabulary_options!(Classifier);

impl<'a, T: Real> Classifier<'a, T> {
    /// Creates the head for 2 or more classes.
    pub const fn new(classes: usize) -> Self {
        if classes == 2 { Self::Binary(Binary::new()) } else { Self::MultiClass(MultiClass::new(classes)) }
    }

    /// The number of tallies in its state.
    pub const fn state_len(&self) -> usize {
        match self {
            Self::Binary(head) => head.state_len(),
            Self::MultiClass(head) => head.state_len(),
        }
    }

    /// Checks the logits, and returns predictions that are computed only when you ask for them.
    ///
    /// # Errors
    /// If the shape or an option is wrong.
    pub fn predict(&self, logits: impl Into<Logits<'a, T>>) -> Result<ClassPredictions<'a, T>> {
        match self {
            Self::Binary(head) => head.predict(logits).map(|predictions| *predictions),
            Self::MultiClass(head) => head.predict(logits),
        }
    }

    fn chosen(&self) -> &dyn Head<T> {
        match self {
            Self::Binary(head) => head,
            Self::MultiClass(head) => head,
        }
    }
}

impl<T: Real> Compute<T> for Classifier<'_, T> {
    fn run(&self, call: &Call<'_, T>, outputs: &mut Writes<'_, '_, T>) -> Result<Reduced<T>> {
        self.chosen().run(call, outputs)
    }
}

impl<T: Real> Evaluate<T> for Classifier<'_, T> {
    fn describe(&self, signature: &mut Signature) -> Result<()> {
        self.chosen().describe(signature)
    }

    fn describe_options(&self, signature: &mut Signature, is_member: bool) {
        self.chosen().describe_options(signature, is_member);
    }

    fn class_axis(&self) -> isize {
        self.options().axis
    }

    fn add_batch(&self, call: &Call<'_, T>, state: &mut Opened<'_, T>) -> Result<Reduced<T>> {
        self.chosen().add_batch(call, state)
    }

    fn report_body<'a>(&'a self, body: &[Tally<T>], reporter: &mut Reporter<'a, '_, T>) -> Option<()> {
        self.chosen().report_body(body, reporter)
    }
}
