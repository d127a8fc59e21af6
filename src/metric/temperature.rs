//! The temperature that calibrates a model's logits.
//!
//! The cross-entropy of `β · logits` is convex in `β`, so its least value is where its slope changes sign.

use crate::error::{Error, ErrorKind, Result};
use crate::kernel::Formula;
use crate::kernel::softmax::top::{gap, shift};
use crate::loss::driver::{Plan, Takes, planned};
use crate::loss::{Call, Reduced, Writes};
use crate::math::exp_nonpositive;
use crate::operand::{LAST_AXIS, Labels, Logits, Real, Reduction, Weights};
use crate::rows::{Class, Row, RowFormula, inlined};
use crate::simd::Lanes;

/// Calibrates a classifier, by finding the temperature to divide its logits by.
///
/// That is the `T` for which `softmax(logits / T)` has the least cross-entropy on held-out examples, with the
/// classes on the last axis and a class id for each row. It takes about 35 passes over them, and 65 in `f64`.
///
/// This is the temperature scaling of Guo et al. (2017).
///
/// ```
/// use losskit::{Labels, View, Weights, metric::fit_temperature};
/// let logits = View::matrix(&[[8.0_f32, 0.0, -2.0], [0.0, 6.0, 1.0], [5.0, -1.0, 4.0], [-3.0, 7.0, 2.0]]);
/// let temperature = fit_temperature(logits, Labels::classes(&[0, 1, 2, 0]), Weights::ONE)?;
/// assert!((temperature - 8.177_426).abs() < 1e-4);
/// # Ok::<(), losskit::Error>(())
/// ```
///
/// # Errors
/// If a shape or label is wrong, the loss is not finite, or no `T` from 2⁻⁴⁰ to 2⁴⁰ is best. That is so if every
/// example is classified right, or if the logits are no better than a guess.
#[doc(alias = "temperature_scaling")]
pub fn fit_temperature<'a, T: Real>(
    logits: impl Into<Logits<'a, T>>,
    labels: Labels<'_, T>,
    weights: Weights<'_, T>,
) -> Result<T> {
    planned(Plan::classes(&Call::new(&logits.into(), &labels, &weights), LAST_AXIS, Takes::Ids), |plan| {
        bisect(&|beta| plan.run_rows(&Slope(beta), Reduction::MeanByWeight, &mut Writes::none()))
    })
}

/// Calibrates yes-or-no decisions: as [`fit_temperature`] for `sigmoid(logits / T)`, with a label in [0, 1]
/// for each logit.
///
/// # Errors
/// As `fit_temperature`.
pub fn fit_binary_temperature<'a, T: Real>(
    logits: impl Into<Logits<'a, T>>,
    labels: Labels<'_, T>,
    weights: Weights<'_, T>,
) -> Result<T> {
    let logits = logits.into();
    let call = Call::new(&logits, &labels, &weights);
    bisect(&|beta| call.run_elementwise(Slope(beta), Reduction::MeanByWeight, &mut Writes::none()))
}

fn bisect<T: Real>(slope: &dyn Fn(T) -> Result<Reduced<T>>) -> Result<T> {
    let slope = |beta| slope(beta).map(|mean| mean.value());
    let refusal = |problem| Err(Error::new(ErrorKind::Unsupported, "logits", problem));
    let mut high = T::from(1_099_511_627_776.0);
    let mut low = T::ONE / high;
    let (first, last) = (slope(low)?, slope(high)?);
    if !first.is_finite() || last.is_nan() {
        return refusal("have a loss that is not finite");
    } else if first >= T::ZERO {
        return refusal("have no best temperature: the loss does not rise as it grows");
    } else if last <= T::ZERO {
        return refusal("have no best temperature: the loss falls as it goes to 0");
    }
    loop {
        let middle = (low * high).sqrt();
        if middle <= low || middle >= high {
            return Ok(T::ONE / middle);
        }
        *(if slope(middle)? < T::ZERO { &mut low } else { &mut high }) = middle;
    }
}

/// The derivative of the cross-entropy in `β`, at this `β`.
#[derive(Clone, Copy)]
struct Slope<T>(T);

impl<T: Real> RowFormula<T> for Slope<T> {
    #[cfg(simd)]
    const TUNES_SMALL_CALLS: bool = false;

    #[inline(always)]
    fn evaluate<R: Row<T>>(&self, row: &mut R) -> R::Stat {
        let (own, max) = (row.own_logit(), shift(row.top()));
        let top = row.spread(max);
        let [sum, moment] = inlined!(row.sums(|class| {
            let gap = gap(class.logit(), top);
            let e = exp_nonpositive(gap * gap.splat(self.0));
            [e, gap.weighted(e)]
        }));
        moment / sum - gap(own, max)
    }
}

impl<T: Real> Formula<T> for Slope<T> {
    const BINARY_LABELS: bool = true;

    #[inline(always)]
    fn evaluate<V: Lanes<T>>(self, x: V, y: V, _: V) -> (V, V) {
        let (one, small) = (x.constant(1.0), exp_nonpositive(-x.abs() * x.splat(self.0)));
        let against = V::select(x.less(x.constant(0.0)), y, one - y);
        (x.abs().weighted(against - small / (one + small)), one)
    }
}
