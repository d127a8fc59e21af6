//! Softmax cross-entropy with a soft cap, a z-loss or a weight on each class's term.

use super::class_options::ClassOptions;
use super::driver::{Takes, weigh_classes};
use super::{Call, Compute, Reduced, SoftmaxCrossEntropy, Writes};
use crate::error::{Error, ErrorKind, Result};
use crate::kernel::softmax::formula::Smoothing;
use crate::kernel::softmax::top::{Term, Top, shift};
use crate::math::{Values, log1p_finite, tanh_and_slope};
use crate::operand::{Given, Real, Reduction, check_factors, check_normal};
use crate::rows::{Class, Inputs, Row, RowFormula, inlined};
use crate::simd::Lanes;
use core::fmt;

type Run<T> = fn(&SoftmaxCrossEntropy<'_, T>, &Call<'_, T>, &mut Writes<'_, '_, T>) -> Result<Reduced<T>>;

/// These options, with the code that they need. So only a program that sets one links that.
#[derive(Clone, Copy)]
pub(super) struct Extension<'a, T> {
    pub(super) extras: Extras<'a, T>,
    run: Run<T>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Extras<'a, T> {
    pub(super) cap: Option<T>,
    pub(super) z_loss: T,
    pub(super) term_weights: Option<&'a [T]>,
}

impl<T: PartialEq> PartialEq for Extension<'_, T> {
    fn eq(&self, other: &Self) -> bool {
        self.extras == other.extras
    }
}

impl<T: fmt::Debug> fmt::Debug for Extension<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.extras.fmt(f)
    }
}

impl<T: Real> Extension<'_, T> {
    #[inline(always)]
    pub(super) fn run(
        &self,
        loss: &SoftmaxCrossEntropy<'_, T>,
        call: &Call<'_, T>,
        outputs: &mut Writes<'_, '_, T>,
    ) -> Result<Reduced<T>> {
        (self.run)(loss, call, outputs)
    }
}

impl<'a, T: Real> SoftmaxCrossEntropy<'a, T> {
    /// Keeps the logits bounded, by replacing each with `cap · tanh(x / cap)`, as Gemma does. A logit that is
    /// masked with `-inf` stays masked. The cap is positive, finite and not subnormal.
    ///
    /// ```
    /// use losskit::{Labels, Loss, Weights, loss::SoftmaxCrossEntropy};
    /// let loss = SoftmaxCrossEntropy::new().soft_cap(30.0).z_loss(1.0 / 1024.0);
    /// let mean = loss.forward(&[40.0_f32, 35.0, -10.0], Labels::classes(&[0]), Weights::ONE)?;
    /// assert!((mean.value() - 0.895_830_4).abs() < 1e-5);
    /// # Ok::<(), losskit::Error>(())
    /// ```
    #[doc(alias = "softcap")]
    #[must_use]
    pub const fn soft_cap(self, cap: T) -> Self {
        self.extended(Extras { cap: Some(cap), ..self.extras() })
    }

    /// Adds `factor · (log Σ exp x)²` to each row's loss, after the cap. That keeps the logits from drifting.
    /// The factor is finite and not negative.
    #[must_use]
    pub const fn z_loss(self, factor: T) -> Self {
        self.extended(Extras { z_loss: factor, ..self.extras() })
    }

    /// Weighs each class's term after smoothing, `l = -Σⱼ weightsⱼ · yⱼ · log softmax(x)ⱼ`, as PyTorch's `weight`
    /// does. They are finite and not negative, and cannot be combined with [`class_weights`](Self::class_weights).
    ///
    /// [`Reduction::MeanByWeight`] then gives PyTorch's mean. For class ids it divides by the weights of the rows'
    /// own classes, and has no [`weight_grad`](crate::Outputs::weight_grad). No other divisor includes them.
    #[must_use]
    pub const fn term_weights(self, weights: &'a [T]) -> Self {
        self.extended(Extras { term_weights: Some(weights), ..self.extras() })
    }

    pub(super) const fn extras(&self) -> Extras<'a, T> {
        match self.extension {
            Some(extension) => extension.extras,
            None => Extras { cap: None, z_loss: T::ZERO, term_weights: None },
        }
    }

    const fn extended(self, extras: Extras<'a, T>) -> Self {
        Self { extension: Some(Extension { extras, run }), ..self }
    }

    /// Runs `task` with the reduction that gives this loss its divisor.
    pub(super) fn with_divisor(
        &self,
        call: &Call<'_, T>,
        has_weight_grad: bool,
        task: &mut dyn FnMut(Reduction<T>) -> Result<Reduced<T>>,
    ) -> Result<Reduced<T>> {
        let reduction = call.reduction.copied().unwrap_or(self.reduction);
        let weights = self.extras().term_weights;
        if weights.is_none()
            || reduction != Reduction::MeanByWeight
            || !matches!(call.labels, Given::Integers(..))
        {
            return task(reduction);
        }
        if has_weight_grad {
            return Err(Error::new(
                ErrorKind::Unsupported,
                "weight_grad",
                "is not available for term weights under MeanByWeight",
            ));
        }
        let by_class = Self { extension: None, classes: ClassOptions { weights, ..self.classes }, ..*self };
        let weight = by_class.run(&Call { only_checks: true, ..*call }, &mut Writes::none())?.weight;
        // A weight of NaN spoils the plain mean just as well.
        task(if weight.value().is_nan() { reduction } else { Reduction::DivideBy(weight.value()) })
            .map(|reduced| Reduced { weight, reduction, ..reduced })
    }
}

fn run<T: Real>(
    loss: &SoftmaxCrossEntropy<'_, T>,
    call: &Call<'_, T>,
    outputs: &mut Writes<'_, '_, T>,
) -> Result<Reduced<T>> {
    let Extras { cap, z_loss, term_weights } = loss.extras();
    let classes = call.shape.size(call.shape.class_axis(call.axis_or_own(loss.axis))?);
    cap.map_or(Ok(()), |cap| check_normal("soft_cap", cap))?;
    check_factors("z_loss", &[z_loss])?;
    if let Some(weights) = term_weights {
        if loss.classes.weights.is_some() {
            return Err(Error::new(
                ErrorKind::InvalidOption,
                "term_weights",
                "cannot be combined with class_weights",
            ));
        }
        Error::check_length("term_weights", weights.len(), classes)?;
        check_factors("term_weights", weights)?;
    }
    let (kept, spread) =
        Smoothing::new(loss.smoothing, classes).map_or((T::ONE, T::ZERO), |by| (by.kept, by.spread));
    let terms = &Terms { cap, z_loss, weights: term_weights.map_or(Values::ONE, Values::each), kept, spread };
    loss.with_divisor(call, outputs.weight_grad.is_some(), &mut |reduction| {
        let (call, labels) = (&Call { reduction: None, ..*call }, (loss.axis, Takes::IdsOrDense));
        loss.classes.run(call, labels, reduction, outputs, &|plan, logits, work| match plan.ids() {
            Some(_) => weigh_classes(&Entropy::<T, false>(terms), &plan.batch(logits), work),
            None => weigh_classes(&Entropy::<T, true>(terms), &plan.batch(logits), work),
        })
    })
}

/// The capped logit and its derivative.
#[inline(always)]
pub(super) fn capped<T: Real, V: Lanes<T>>(x: V, cap: Option<T>) -> (V, V) {
    let Some(cap) = cap else { return (x, x.constant(1.0)) };
    let (tanh, slope) = tanh_and_slope(x * x.splat(T::ONE / cap));
    (V::select(x.equal(x.splat(-T::INFINITY)), x, tanh * x.splat(cap)), slope)
}

struct Terms<'a, T> {
    cap: Option<T>,
    z_loss: T,
    weights: Values<'a, T>,
    /// Labels become `kept · y + spread`.
    kept: T,
    spread: T,
}

struct Entropy<'a, T, const DENSE: bool>(&'a Terms<'a, T>);

impl<T: Real, const DENSE: bool> Entropy<'_, T, DENSE> {
    /// The factor on a class's `-log p`.
    #[inline(always)]
    fn mass<V: Lanes<T>>(&self, class: impl Class<T, V>) -> V {
        let any = class.logit();
        let y = if DENSE { class.target() } else { class.if_own(any.constant(1.0), any.constant(0.0)) };
        y.mul_add(any.splat(self.0.kept), any.splat(self.0.spread)) * class.entry(self.0.weights)
    }
}

impl<T: Real, const DENSE: bool> RowFormula<T> for Entropy<'_, T, DENSE> {
    const INPUTS: Inputs = if DENSE { Inputs::Targets } else { Inputs::Logits };
    #[cfg(simd)]
    const TUNES_SMALL_CALLS: bool = false;

    #[inline(always)]
    fn evaluate<R: Row<T>>(&self, row: &mut R) -> R::Stat {
        let (max, cap) = (shift(row.top()), self.0.cap);
        // Capped in the lanes, the top has the very bits that its class will have there.
        let top = Top::new(capped(row.spread(max), cap).0);
        let [whole, below, half_cost, mass] = inlined!(row.sums(|class| {
            let mass = self.mass(class);
            let Term { whole, below, half_cost, .. } =
                top.term(capped(class.logit(), cap).0.at_most(top.max), mass);
            [whole, below, half_cost, mass]
        }));
        let (excess, z_loss) = (top.excess(whole, below), max.splat(self.0.z_loss));
        let (log_sum, share) = (log1p_finite(excess), row.factor() / (excess + max.constant(1.0)));
        let log_partition = capped(max, cap).0 + log_sum;
        let drift = log_partition.weighted(z_loss);

        let [each_mass, each_excess, pull, share] =
            [row.spread(mass), row.spread(excess), row.spread(drift + drift), row.spread(share)];
        inlined!(row.write(|class| {
            let ((x, slope), own) = (capped(class.logit(), cap), self.mass(class));
            // At a one-hot label on the top class, `e · mass - own` is exactly 0 and the excess remains.
            let e = top.exponential(x.at_most(top.max));
            e.mul_add(pull, (-own).mul_add(each_excess, e.mul_add(each_mass, -own))) * share * slope
        }));
        mass.mul_add(log_sum, half_cost + half_cost) + log_partition.weighted(drift)
    }
}
