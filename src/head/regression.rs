//! Real values, counts and fractions.

use super::evaluation::HEADER;
use super::interface::Evaluate;
use super::key::Reporter;
use super::labels::Labelling;
use super::options::{Options, head_options, single_evaluation};
use super::predictions::Checked;
use super::scoring::{add_means, next, next_mut, report_means};
use super::signature::Signature;
use super::single::{self, Single};
use super::{Metric, RegressionPredictions};
use crate::error::{Assured, Error, ErrorKind, Result};
use crate::kernel::{exp, sigmoid};
use crate::loss::driver::Plan;
use crate::loss::{Call, Compute, LogPoisson, Reduced, SigmoidCrossEntropy, SquaredError, Writes};
use crate::metric::{Block, SPAN, Tally, mean};
use crate::operand::{Buffer, Logits, Real};

/// The head for predicting real values, counts or proportions.
///
/// There is one label and one loss per logit. Weights may also be one per logit.
///
/// | constructor | loss | prediction |
/// |---|---|---|
/// | [`new`](Self::new) | [`SquaredError`] | `x` |
/// | [`poisson`](Self::poisson) | [`LogPoisson`] | `eˣ` |
/// | [`logistic`](Self::logistic) | [`SigmoidCrossEntropy`] | `sigmoid(x)` |
///
/// It reports `average_loss`, `label/mean` and `prediction/mean`.
///
/// It follows `tf.estimator`'s `RegressionHead`, `PoissonRegressionHead` and `LogisticRegressionHead`.
///
/// ```
/// use losskit::{Labels, Loss, View, Weights, head::Regression, loss::AbsoluteDifference};
/// let (logits, labels) = (View::matrix(&[[1.0, 2.0]]), Labels::dense(View::matrix(&[[4.0, 0.0]])));
/// assert_eq!(Regression::new(2).forward(logits, labels, Weights::ONE)?.value(), 13.0);
/// let absolute = AbsoluteDifference::new();
/// assert_eq!(Regression::new(2).loss(&absolute).forward(logits, labels, Weights::ONE)?.value(), 5.0);
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "RegressionHead", alias = "PoissonRegressionHead", alias = "LogisticRegressionHead")]
#[derive(Clone, Copy, Debug)]
pub struct Regression<'a, T> {
    options: Options<'a, T>,
    link: Link<T>,
    full_loss: Option<bool>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Link<T> {
    family: Family,
    custom: Option<fn(T) -> T>,
}

/// The numbers are part of a state's signature.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Family {
    Normal = 0,
    Poisson = 1,
    Logistic = 2,
}

impl<T: Real> Link<T> {
    /// A function's address differs from build to build, so it is known by some of its values. They
    /// are rounded to ten bits, so that another platform's last bits do not count.
    fn describe(self, signature: &mut Signature) {
        const LOGITS: [f32; 5] = [-7.3, -0.7, 0.3, 1.9, 37.0];
        let Some(link) = self.custom else { return signature.add(0) };
        signature.add_all(LOGITS.iter().map(|&logit| match link(T::from(logit)).to_single() + 0.0 {
            value if value.is_nan() => usize::MAX,
            value => ((value.to_bits() + (1 << 13)) >> 14) as usize,
        }));
    }

    /// The lengths are equal.
    pub(super) fn invert(self, logits: &[T], out: &mut [T]) {
        match (self.custom, self.family) {
            (None, Family::Poisson) => exp(logits, out).ok().assured(),
            (None, Family::Logistic) => sigmoid(logits, out).ok().assured(),
            (link, _) => {
                out.iter_mut().zip(logits).for_each(|(slot, &x)| *slot = link.map_or(x, |link| link(x)))
            }
        }
    }
}

head_options!(Regression);

impl<'a, T: Real> Regression<'a, T> {
    /// Creates a least-squares head, for `dimension` values per example.
    pub const fn new(dimension: usize) -> Self {
        Self::of(Family::Normal, dimension)
    }

    /// Creates a head for `dimension` counts per example. A logit is the logarithm of a rate.
    pub const fn poisson(dimension: usize) -> Self {
        Self::of(Family::Poisson, dimension)
    }

    /// Creates a head for one label in [0, 1] per example.
    pub const fn logistic() -> Self {
        Self::of(Family::Logistic, 1)
    }

    /// Replaces what turns a logit into a prediction. The loss still sees the logit, so give a
    /// [`loss`](Self::loss) to match. An evaluation also calls it on five fixed logits, to tell this
    /// head's state from that of another link.
    #[doc(alias = "inverse_link_fn")]
    #[must_use]
    pub const fn inverse_link(mut self, link: fn(T) -> T) -> Self {
        self.link.custom = Some(link);
        self
    }

    /// Whether a Poisson loss includes Stirling's approximation of `log(y!)`, as it does by default.
    #[doc(alias = "compute_full_loss")]
    #[must_use]
    pub const fn full_loss(self, full: bool) -> Self {
        Self { full_loss: Some(full), ..self }
    }

    /// The number of tallies in its state: 8.
    pub const fn state_len(&self) -> usize {
        HEADER + 2 + 3
    }

    /// Checks the logits, and returns predictions that are computed only when you ask for them.
    ///
    /// # Errors
    /// If the shape or an option is wrong.
    pub fn predict(&self, logits: impl Into<Logits<'a, T>>) -> Result<RegressionPredictions<'a, T>> {
        self.check_options()?;
        Ok(RegressionPredictions(Checked::new(&self.options, logits.into())?, self.link))
    }

    const fn of(family: Family, dimension: usize) -> Self {
        Self { options: Options::new(dimension), link: Link { family, custom: None }, full_loss: None }
    }
}

impl<T: Real> Compute<T> for Regression<'_, T> {
    fn run(&self, call: &Call<'_, T>, outputs: &mut Writes<'_, '_, T>) -> Result<Reduced<T>> {
        single::run(self, call, outputs)
    }
}

impl<T: Real> Single<T> for Regression<'_, T> {
    fn labelling(&self) -> Labelling {
        Labelling::Dense
    }

    fn common(&self) -> &Options<'_, T> {
        &self.options
    }

    #[inline(never)]
    fn check_options(&self) -> Result<()> {
        if self.full_loss.is_some() && self.link.family != Family::Poisson {
            return Err(Error::new(ErrorKind::InvalidOption, "full_loss", "is only for a Poisson head"));
        }
        self.options.check_dimension("dimension", 1, "1 or more")
    }

    #[inline(always)]
    fn standard_loss(&self, plan: &Plan<'_, T>, outputs: &mut Writes<'_, '_, T>) -> Result<Reduced<T>> {
        let (reduction, full) = (self.options.reduction, self.full_loss.unwrap_or(true));
        match self.link.family {
            Family::Normal => plan.run_elements(SquaredError::new(), None, reduction, outputs),
            Family::Poisson => plan.run_elements(LogPoisson::new().full(full), None, reduction, outputs),
            Family::Logistic => SigmoidCrossEntropy::run_plain(plan, reduction, outputs),
        }
    }

    fn check_labels(&self, plan: &Plan<'_, T>) -> Result<()> {
        if self.link.family == Family::Logistic { plan.check_labels() } else { Ok(()) }
    }

    #[inline(never)]
    fn add_metrics(&self, plan: &Plan<'_, T>, loss: &Reduced<T>, mut body: &mut [Tally<T>]) -> Option<()> {
        mean::add_loss(next_mut(&mut body)?, loss);
        let (means, mut buffer) = (next_mut(&mut body)?, Buffer::<T, SPAN>::new());
        plan.for_each(&mut |block| {
            let scores = buffer.take(block.scores.len());
            self.link.invert(block.scores, scores);
            add_means(means, &Block { scores, ..*block });
        });
        Some(())
    }
}

impl<T: Real> Evaluate<T> for Regression<'_, T> {
    fn describe(&self, signature: &mut Signature) -> Result<()> {
        signature.add_all([b'R'.into(), self.link.family as usize, self.options.dimension].into_iter());
        self.check_options()
    }

    fn describe_options(&self, signature: &mut Signature, is_member: bool) {
        self.options.describe(signature, is_member);
        signature.add(self.full_loss.unwrap_or(true).into());
        self.link.describe(signature);
    }

    single_evaluation!();

    fn report_body<'a>(&'a self, mut body: &[Tally<T>], reporter: &mut Reporter<'a, '_, T>) -> Option<()> {
        let sums = next(&mut body)?;
        reporter.put(Metric::AverageLoss, || mean::value(sums));
        report_means(next(&mut body)?, reporter);
        Some(())
    }
}
