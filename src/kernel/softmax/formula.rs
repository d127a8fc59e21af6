//! The softmax family as row formulas.

use super::top::{Term, Top, shift};
use crate::math::log1p_finite;
use crate::operand::Real;
use crate::rows::{Class, Inputs, Row, RowFormula, Scaling, inlined};
#[cfg(simd)]
use crate::rows::{Statistics, Summed};
use crate::simd::Lanes;

/// The top of a row that has a softmax, for the row and for its classes.
#[inline(always)]
pub(crate) fn top_of<T: Real, R: Row<T>>(row: &mut R) -> (Top<R::Stat>, Top<R::Each>) {
    let top = Top::new(shift(row.top()));
    (top, top.spread(row))
}

/// Writes a linear function of the exponentials, which a pass has asked to keep.
#[inline(always)]
pub(crate) fn write_scaled<T: Real, R: Row<T>>(row: &mut R, top: Top<R::Each>, scaling: Scaling<R::Stat>) {
    if !row.scale_kept(scaling) {
        let (factor, offset) = (row.spread(scaling.factor), row.spread(scaling.offset));
        let own = row.spread(scaling.own.unwrap_or(scaling.factor));
        inlined!(row.write(|class| {
            let scaled = top.kept(class).mul_add(factor, offset);
            if scaling.own.is_some() { class.if_own(own, scaled) } else { scaled }
        }));
    }
}

/// Writes the probabilities, which are also the gradient of the log-sum-exp. The result is `Σ e`.
pub(crate) struct Softmax;

impl<T: Real> RowFormula<T> for Softmax {
    #[cfg(simd)]
    const IS_PIPELINED: bool = true;

    #[inline(always)]
    fn evaluate<R: Row<T>>(&self, row: &mut R) -> R::Stat {
        let (_, top) = top_of(row);
        let [sum] = inlined!(row.keep(|class| {
            let e = top.exponential(class.logit());
            (e, [e])
        }));
        write_scaled(row, top, Self::scaling(row.factor(), sum));
        sum
    }

    #[cfg(simd)]
    #[inline(always)]
    fn summed(&self) -> Summed<T> {
        Summed::All
    }

    #[cfg(simd)]
    #[inline(always)]
    fn finish<S: Lanes<T>>(
        &self,
        Statistics { factor, sums: [sum, _], .. }: Statistics<S>,
    ) -> (S, Scaling<S>) {
        (sum, Self::scaling(factor, sum))
    }
}

impl Softmax {
    #[inline(always)]
    fn scaling<T: Real, S: Lanes<T>>(factor: S, sum: S) -> Scaling<S> {
        // Adding -0 changes nothing, not even the sign of a zero.
        Scaling { factor: factor / sum, offset: sum.constant(-0.0), own: None }
    }
}

/// Writes `x - log Σ exp(x)`. The result is that log-sum-exp.
pub(crate) struct LogSoftmax;

impl<T: Real> RowFormula<T> for LogSoftmax {
    #[cfg(simd)]
    const IS_PIPELINED: bool = true;

    #[inline(always)]
    fn evaluate<R: Row<T>>(&self, row: &mut R) -> R::Stat {
        // A row of `-inf` has no softmax, but unshifted it has a log-sum-exp of `-inf`.
        let max = row.top();
        let top = Top::new(if row.wants_output() { shift(max) } else { max }).spread(row);
        let [whole, below] = inlined!(row.keep(|class| {
            let Term { whole, below, .. } = top.term(class.logit(), class.logit());
            (top.gap(class.logit()), [whole, below])
        }));
        let log_sum = log1p_finite(top.excess(whole, below));
        if !row.scale_kept(Scaling { factor: max.constant(1.0), offset: -log_sum, own: None }) {
            let offset = row.spread(log_sum);
            inlined!(
                row.write(
                    |class| if class.is_kept() { class.logit() } else { top.gap(class.logit()) } - offset
                )
            );
        }
        max + log_sum
    }

    #[cfg(simd)]
    #[inline(always)]
    fn summed(&self) -> Summed<T> {
        Summed::Excess
    }

    #[cfg(simd)]
    #[inline(always)]
    fn finish<S: Lanes<T>>(
        &self,
        Statistics { max, sums: [all, below], .. }: Statistics<S>,
    ) -> (S, Scaling<S>) {
        let log_sum = log1p_finite(super::top::excess(all, below));
        (max + log_sum, Scaling { factor: max.constant(1.0), offset: -log_sum, own: None })
    }
}

/// Writes the gradient through softmax, `p · (u - Σ p · u)`, where the targets are the upstream `u`.
pub(crate) struct SoftmaxBackward;

impl<T: Real> RowFormula<T> for SoftmaxBackward {
    const INPUTS: Inputs = Inputs::Targets;

    #[inline(always)]
    fn evaluate<R: Row<T>>(&self, row: &mut R) -> R::Stat {
        let (_, top) = top_of(row);
        // Measured from the top class's upstream value, that class's gradient does not cancel.
        let lowest = top.max.splat(-T::INFINITY);
        let [origin] = inlined!(row.maxima(|class| [Lanes::select(
            class.logit().equal(top.max),
            class.target(),
            lowest
        )]));
        let origin = row.spread(origin);
        let [sum, moment] = inlined!(row.keep(|class| {
            let e = top.exponential(class.logit());
            (e, [e, (class.target() - origin).weighted(e)])
        }));
        let (mean, share) = (row.spread(moment / sum), row.spread(row.factor() / sum));
        inlined!(row.write(|class| (class.target() - origin - mean).weighted(top.kept(class)) * share));
        sum
    }
}

/// Labels become `kept · y + spread`.
#[derive(Clone, Copy)]
pub(crate) struct Smoothing<T> {
    amount: T,
    pub(crate) kept: T,
    pub(crate) spread: T,
}

impl<T: Real> Smoothing<T> {
    /// `None` for an amount of zero, which has faster loops.
    #[inline(always)]
    pub(crate) fn new(amount: T, classes: usize) -> Option<Self> {
        (!amount.is_zero()).then(|| Self {
            amount,
            kept: T::ONE - amount,
            spread: amount / T::from_len(classes),
        })
    }
}

/// Cross-entropy against the row's own class.
pub(crate) struct ClassEntropy<T>(pub(crate) Option<Smoothing<T>>);

impl<T: Real> RowFormula<T> for ClassEntropy<T> {
    #[cfg(simd)]
    const IS_PIPELINED: bool = true;

    #[inline(always)]
    fn evaluate<R: Row<T>>(&self, row: &mut R) -> R::Stat {
        let (logit, smoothing) = (row.own_logit(), self.0);
        let (row_top, top) = top_of(row);
        let zero = top.max.constant(0.0);
        let [others, spread_cost] = match smoothing {
            None => {
                let [others] = inlined!(row.keep(|class| {
                    let e = top.exponential(class.logit());
                    (e, [class.if_own(zero, e)])
                }));
                [others, others.constant(-0.0)]
            }
            Some(Smoothing { spread, .. }) => inlined!(row.keep(|class| {
                let Term { e, half_cost, .. } = top.term(class.logit(), zero.splat(spread));
                (e, [class.if_own(zero, e), half_cost])
            })),
        };
        let Term { e, half_cost, .. } =
            row_top.term(logit, logit.splat(smoothing.map_or(T::ONE, |by| by.kept)));
        write_scaled(row, top, self.scaling(row.factor(), others, e));
        Self::loss(others, e, half_cost + spread_cost)
    }

    #[cfg(simd)]
    #[inline(always)]
    fn summed(&self) -> Summed<T> {
        self.0.filter(|by| !by.spread.is_zero()).map_or(Summed::Others, |by| Summed::OthersAndCost(by.spread))
    }

    #[cfg(simd)]
    #[inline(always)]
    fn finish<S: Lanes<T>>(&self, row: Statistics<S>) -> (S, Scaling<S>) {
        let Statistics { max, own_logit, factor, sums: [others, spread_cost] } = row;
        let Term { e, half_cost, .. } =
            Top::new(max).term(own_logit, max.splat(self.0.map_or(T::ONE, |by| by.kept)));
        (Self::loss(others, e, half_cost + spread_cost), self.scaling(factor, others, e))
    }
}

impl<T: Real> ClassEntropy<T> {
    /// `e` is the exponential of the own class, and `others` the sum of the rest.
    #[inline(always)]
    pub(crate) fn scaling<S: Lanes<T>>(&self, factor: S, others: S, e: S) -> Scaling<S> {
        let share = factor / (others + e);
        let (offset, own) = match self.0 {
            None => (share.constant(-0.0), -others * share),
            Some(Smoothing { amount, kept, spread }) => {
                let offset = -factor * share.splat(spread);
                (offset, (e * e.splat(amount) - others * e.splat(kept)).mul_add(share, offset))
            }
        };
        Scaling { factor: share, offset, own: Some(own) }
    }

    #[inline(always)]
    pub(crate) fn loss<S: Lanes<T>>(others: S, e: S, half_cost: S) -> S {
        // The excess needs relative accuracy only if the class is on top, and then `e - 1` is 0.
        log1p_finite(others + (e - e.constant(1.0))) + (half_cost + half_cost)
    }
}

/// Cross-entropy against the targets, which need not sum to 1.
pub(crate) struct DenseEntropy<T>(pub(crate) Option<Smoothing<T>>);

impl<T: Real> RowFormula<T> for DenseEntropy<T> {
    const INPUTS: Inputs = Inputs::Targets;

    #[inline(always)]
    fn evaluate<R: Row<T>>(&self, row: &mut R) -> R::Stat {
        let ((_, top), smoothing) = (top_of(row), self.0);
        let [whole, below, half_cost, label_sum] = inlined!(row.keep(|class| {
            let y = class.target();
            let mass = match smoothing {
                None => y,
                Some(Smoothing { kept, spread, .. }) => y.mul_add(y.splat(kept), y.splat(spread)),
            };
            let Term { e, below, whole, half_cost } = top.term(class.logit(), mass);
            (e, [whole, below, half_cost, y])
        }));
        let excess = top.excess(whole, below);
        let share = row.factor() / (excess + excess.constant(1.0));
        let Smoothing { amount, kept, spread } =
            smoothing.unwrap_or(Smoothing { amount: -T::ZERO, kept: T::ONE, spread: T::ZERO });

        // factor · (kept · (p · Σy - y) + amount · (p - 1 / classes))
        let (hard, soft) = (row.spread(share * share.splat(kept)), row.spread(share * share.splat(amount)));
        let offset = row.spread(-row.factor() * share.splat(spread));
        let (each_sum, each_excess) = (row.spread(label_sum), row.spread(excess));
        inlined!(row.write(|class| {
            // At a one-hot label on the top class, e · Σy - y is exactly 0 and the excess remains.
            let (e, y) = (top.kept(class), class.target());
            let unsmoothed = (-y).mul_add(each_excess, e.mul_add(each_sum, -y));
            if smoothing.is_none() && e.as_scalar().is_some() {
                // One operation fewer, and as exact where products are rounded.
                e * (each_sum * hard) - y * hard - y * (each_excess * hard)
            } else if smoothing.is_none() {
                unsmoothed * hard
            } else {
                unsmoothed.mul_add(hard, e.mul_add(soft, offset))
            }
        }));
        let mass = label_sum.mul_add(share.splat(kept), share.splat(amount));
        mass.mul_add(log1p_finite(excess), half_cost + half_cost)
    }
}
