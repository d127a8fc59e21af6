//! The trait that every head is evaluated through.

use super::evaluation::{Opened, open};
use super::key::{Reporter, Wanted};
use super::signature::Signature;
use super::{Key, Metric};
use crate::error::{Error, ErrorKind, Result};
use crate::kernel::sum;
use crate::loss::{Call, Loss, Reduced};
use crate::metric::{Tally, mean};
use crate::operand::{Labels, Logits, Real, Weights};
use core::fmt;

/// What a head implements besides its loss. Its *body* is the state after the common header.
pub(crate) trait Evaluate<T: Real> {
    /// Checks the options, and adds those that give the body its layout to the signature.
    fn describe(&self, signature: &mut Signature) -> Result<()>;

    /// Adds the other options that change what the body gathers. They are already checked.
    fn describe_options(&self, signature: &mut Signature, is_member: bool);

    /// The option that names the axis of its dimension.
    fn class_axis(&self) -> isize;

    /// Adds a batch to the state, and returns its loss. If it fails, it has written nothing.
    fn add_batch(&self, call: &Call<'_, T>, state: &mut Opened<'_, T>) -> Result<Reduced<T>>;

    /// `None` if the body is too short, which its callers rule out.
    fn report_body<'a>(&'a self, body: &[Tally<T>], reporter: &mut Reporter<'a, '_, T>) -> Option<()>;

    /// Empty but for a multi-head.
    fn members(&self) -> &[&dyn Head<T>] {
        &[]
    }
}

/// The methods that every head shares: those of a [`Loss`], and the evaluation of metrics.
///
/// Only this crate implements the trait. A `dyn Head` evaluates through [`accumulate`](Self::accumulate).
///
/// The state of an evaluation is [`state_len`](Self::state_len) [tallies](Tally), all zero at the
/// start. [`Evaluation`](super::Evaluation) wraps them, to merge or save them.
///
/// ```
/// use losskit::head::{Head, Metric, Regression};
/// use losskit::{Labels, Weights, metric::Tally};
/// let head = Regression::new(1).named("age");
/// let mut state = vec![Tally::ZERO; head.state_len()];
/// head.evaluate(&[1.0, 5.0], Labels::dense(&[2.0, 2.0]), Weights::ONE, &mut state)?;
/// assert_eq!(head.metric(&state, Metric::AverageLoss)?, Some(5.0));
///
/// let mut lines = Vec::new();
/// head.results(&state, &mut |key, value| lines.push(format!("{key} {value:?}")))?;
/// assert_eq!(lines, ["average_loss/age Some(5.0)", "label/mean/age Some(2.0)", "prediction/mean/age Some(3.0)"]);
/// # Ok::<(), losskit::Error>(())
/// ```
#[expect(private_bounds, reason = "a private supertrait seals the trait and hides its methods")]
pub trait Head<T: Real>: Loss<T> + Evaluate<T> + Sync {
    /// What ends the key of each of its metrics.
    fn name(&self) -> Option<&str>;

    /// The number of logits per example.
    fn logits_dimension(&self) -> usize;

    /// The number of tallies in its state. Each single head also has this as a `const fn`.
    fn state_len(&self) -> usize;

    /// Adds a batch to `state`, and returns the batch's loss.
    ///
    /// # Errors
    /// If a shape, label or option is wrong, or the state is not this head's. It is then untouched.
    fn evaluate<'a>(
        &self,
        logits: impl Into<Logits<'a, T>>,
        labels: Labels<'_, T>,
        weights: Weights<'_, T>,
        state: &mut [Tally<T>],
    ) -> Result<Reduced<T>>
    where
        Self: Sized,
    {
        let state = &mut Opened::new(self, state)?;
        self.add_batch(&Call::new(&logits.into(), &labels, &weights), state)
    }

    /// [`evaluate`](Self::evaluate) for a `dyn Head`.
    ///
    /// # Errors
    /// As `evaluate`.
    fn accumulate(
        &self,
        logits: Logits<'_, T>,
        labels: Labels<'_, T>,
        weights: Weights<'_, T>,
        state: &mut [Tally<T>],
    ) -> Result<Reduced<T>> {
        let state = &mut Opened::new(self, state)?;
        self.add_batch(&Call::new(&logits, &labels, &weights), state)
    }

    /// Calls `visit` with each metric and its value, which is `None` while it is undefined.
    ///
    /// # Errors
    /// If an option is wrong, or the state is that of a head with other metrics.
    fn results<'a>(&'a self, state: &[Tally<T>], visit: &mut dyn FnMut(Key<'a, T>, Option<T>)) -> Result<()> {
        report_state(self, state, None, visit)
    }

    /// One metric, without computing the others; `None` while it is undefined.
    ///
    /// # Errors
    /// As [`results`](Self::results), or if the head does not keep that metric.
    fn metric(&self, state: &[Tally<T>], metric: Metric<T>) -> Result<Option<T>> {
        find(self, state, self.name(), metric)
    }

    /// Empty state, on the heap.
    ///
    /// # Errors
    /// If an option is wrong, or the state would be more than [`MAX_TALLIES`](crate::metric::MAX_TALLIES).
    #[cfg(feature = "std")]
    fn evaluation(&self) -> Result<super::Evaluation<T, std::vec::Vec<Tally<T>>>> {
        self.describe(&mut Signature::new())?;
        match self.state_len() {
            len @ ..=crate::metric::MAX_TALLIES => Ok(super::Evaluation::new(std::vec![Tally::ZERO; len])),
            len => Err(Error::integer(ErrorKind::Overflow, "state length", len, "at most 2^22 tallies")),
        }
    }

    /// All [`results`](Self::results), by key.
    ///
    /// # Errors
    /// As `results`.
    #[cfg(feature = "std")]
    fn report(&self, state: &[Tally<T>]) -> Result<super::Report<T>> {
        let mut report = super::Report::default();
        self.results(state, &mut |key, value| report.insert(&key, value)).map(|()| report)
    }
}

// Not a supertrait: that would put float formatting into the vtable, and so into firmware.
impl<T: Real> fmt::Debug for dyn Head<T> + '_ {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Head").field("name", &self.name()).finish_non_exhaustive()
    }
}

fn report_state<'a, T: Real>(
    head: &'a (impl Head<T> + ?Sized),
    state: &[Tally<T>],
    only: Option<&Wanted<'_, T>>,
    visit: &mut dyn FnMut(Key<'a, T>, Option<T>),
) -> Result<()> {
    let (regularization, body) = open(head, state)?;
    let mut reporter = Reporter { head: head.name(), members: &[], only, visit };
    head.report_body(body, &mut reporter);
    if let value @ Some(_) = mean::value(regularization) {
        Reporter { head: head.name(), members: head.members(), ..reporter }
            .put(Metric::RegularizationLoss, || value);
    }
    Ok(())
}

/// The metric that the head or member of this name reports.
pub(super) fn find<T: Real>(
    head: &(impl Head<T> + ?Sized),
    state: &[Tally<T>],
    name: Option<&str>,
    metric: Metric<T>,
) -> Result<Option<T>> {
    let mut found = (metric == Metric::RegularizationLoss).then_some(None);
    report_state(head, state, Some(&Wanted { head: name, metric }), &mut |_, value| found = Some(value))?;
    found.ok_or(Error::new(ErrorKind::Unsupported, "metric", "is not one that this head keeps"))
}

impl<T: Real> Reduced<T> {
    /// The training loss of a head with regularization: the [`value`](Self::value) plus each of
    /// `losses`. Their gradients go to the parameters, not to the logits.
    ///
    /// ```
    /// use losskit::{Labels, Loss, Weights, head::Regression};
    /// let loss = Regression::new(1).forward(&[3.0], Labels::dense(&[1.0]), Weights::ONE)?;
    /// assert_eq!(loss.regularized(&[0.25, 0.5]), 4.75);
    /// # Ok::<(), losskit::Error>(())
    /// ```
    #[doc(alias = "regularization_losses")]
    pub fn regularized(&self, losses: &[T]) -> T {
        self.value() + sum(losses)
    }
}
