//! The logarithm of a Gumbel-softmax sample.

use super::beta::log_gamma;
use super::check_positive;
use crate::error::{Error, Result};
use crate::kernel::argmax;
use crate::kernel::softmax::formula::{excess, exponential, gap, shift};
use crate::loss::driver::split_classes;
use crate::math::{At, Operand, Total, log, log1p, sweep};
use crate::operand::{Grad, Real, View};
use crate::simd::{Step, dispatch};

/// The distribution of the logarithm of a relaxed one-hot (Concrete) sample, one per row. With `k`
/// classes on the last axis and temperature `t`:
///
/// `log p(x) = log Γ(k) + (k - 1) · log t + Σⱼ log softmax(logits - t · x)ⱼ`
///
/// Values have the shape of the logits. That their exponentials sum to 1 is not checked.
///
/// ```
/// use losskit::{Grad, density::ExpRelaxedCategorical};
/// let relaxed = ExpRelaxedCategorical::new(&[0.0, 0.0], &[2.0])?;
/// let (even, mut log_prob, mut grad) = ([0.5_f32.ln(); 2], [0.0], [0.0]);
/// relaxed.log_prob(&even, &mut log_prob)?;
/// assert!((log_prob[0] - 0.5_f32.ln()).abs() < 1e-6);
/// relaxed.temperature_grad(&even, &[1.0], Grad::overwrite(&mut grad))?;
/// assert_eq!(grad, [0.5]);
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "ExpRelaxedOneHotCategorical", alias = "ExpConcrete")]
#[derive(Clone, Copy, Debug)]
pub struct ExpRelaxedCategorical<'a, T> {
    logits: View<'a, T>,
    temperatures: &'a [T],
    rows: usize,
    classes: usize,
}

impl<'a, T: Real> ExpRelaxedCategorical<'a, T> {
    /// With one temperature for all rows, or one for each.
    ///
    /// # Errors
    /// If there are no classes, or the temperatures are too many, too few, or not positive and finite.
    pub fn new(logits: impl Into<View<'a, T>>, temperatures: &'a [T]) -> Result<Self> {
        let logits = logits.into();
        let (rows, classes) = split_classes(&logits.shape)?;
        if temperatures.len() != 1 {
            Error::check_length("temperatures", temperatures.len(), rows.count())?;
        }
        check_positive("temperatures", temperatures)?;
        Ok(Self { logits, temperatures, rows: rows.count(), classes })
    }

    /// The log-probability of each row of values.
    ///
    /// # Errors
    /// If a shape or length is wrong.
    pub fn log_prob<'v>(&self, values: impl Into<View<'v, T>>, out: &mut [T]) -> Result<()> {
        let values = self.check(values.into(), "out", out.len())?;
        let classes = T::from_count(self.classes as u64);
        let constant = log_gamma(classes);
        for (index, out) in out.iter_mut().enumerate() {
            let row = self.row(values, index);
            *out = constant + (classes - T::ONE) * log(row.temperature) + row.measure(Grad::none()).0;
        }
        Ok(())
    }

    /// The gradient with respect to the logits: `upstream · (1 - k · softmax(logits - t · x))`.
    ///
    /// # Errors
    /// If a shape or length is wrong.
    pub fn logits_grad<'v>(
        &self,
        values: impl Into<View<'v, T>>,
        upstream: &[T],
        grad: Grad<'_, T>,
    ) -> Result<()> {
        self.score_grad(values.into(), upstream, grad, |_| T::ONE)
    }

    /// The gradient with respect to the values: `-t` times that of the logits.
    ///
    /// # Errors
    /// If a shape or length is wrong.
    pub fn value_grad<'v>(
        &self,
        values: impl Into<View<'v, T>>,
        upstream: &[T],
        grad: Grad<'_, T>,
    ) -> Result<()> {
        self.score_grad(values.into(), upstream, grad, |temperature| -temperature)
    }

    /// The gradient with respect to the temperatures, as many as were given.
    ///
    /// # Errors
    /// If a shape or length is wrong.
    pub fn temperature_grad<'v>(
        &self,
        values: impl Into<View<'v, T>>,
        upstream: &[T],
        mut grad: Grad<'_, T>,
    ) -> Result<()> {
        let values = self.check(values.into(), "upstream", upstream.len())?;
        grad.check_length(self.temperatures.len())?;
        let (others, mut shared) = (T::from_count(self.classes as u64) - T::ONE, Total::ZERO);
        for (index, &upstream) in upstream.iter().enumerate() {
            let row = self.row(values, index);
            let slope = (others / row.temperature - row.measure(Grad::none()).1).weighted(upstream);
            match self.temperatures {
                [_] => shared = shared.merge(Total::of(slope)),
                _ => grad.put(index, &[slope]),
            }
        }
        if let [_] = self.temperatures {
            grad.put(0, &[shared.value()]);
        }
        Ok(())
    }

    fn score_grad(
        &self,
        values: View<'_, T>,
        upstream: &[T],
        mut grad: Grad<'_, T>,
        chain: fn(T) -> T,
    ) -> Result<()> {
        let values = self.check(values, "upstream", upstream.len())?;
        grad.check_length(values.len())?;
        for (index, &upstream) in upstream.iter().enumerate() {
            let row = self.row(values, index);
            let mut grad = grad.slice(index * self.classes..(index + 1) * self.classes);
            if upstream.is_zero() {
                grad.zero();
            } else {
                row.measure(grad.scale(upstream * chain(row.temperature)));
            }
        }
        Ok(())
    }

    /// Checks the values, and the length of the slice `name` that has one element per row.
    fn check<'v>(&self, values: View<'v, T>, name: &'static str, len: usize) -> Result<&'v [T]> {
        if values.shape != self.logits.shape {
            return Err(Error::shape(
                "values",
                values.shape(),
                "that of the logits,",
                Some(self.logits.shape()),
            ));
        }
        Error::check_length(name, len, self.rows).map(|()| values.data)
    }

    fn row<'r>(&'r self, values: &'r [T], index: usize) -> Scores<'r, T> {
        let of = |all: &'r [T]| all.get(index * self.classes..(index + 1) * self.classes).unwrap_or_default();
        let temperature =
            Operand::each(self.temperatures).get(if self.temperatures.len() == 1 { 0 } else { index });
        let logits = of(self.logits.data);
        let origin = Operand::each(logits).get(argmax(logits).unwrap_or(0));
        Scores { logits, origin, values: of(values), temperature }
    }
}

/// One row of `s = logits - temperature · values`.
struct Scores<'a, T> {
    logits: &'a [T],
    /// Taken from the logits first, or a large common offset would round the values away.
    origin: T,
    values: &'a [T],
    temperature: T,
}

impl<T: Real> Scores<'_, T> {
    /// With `f = Σ log softmax(s)`, returns `f` and `Σ values · ∂f/∂s`, and records `∂f/∂s`.
    #[inline(never)]
    fn measure(&self, grad: Grad<'_, T>) -> (T, T) {
        dispatch!(T, self.logits.len(), measure(self, grad))
    }

    #[inline(always)]
    fn load<V: Step<T>>(&self, at: At<V>) -> V {
        let value = at.load(self.values);
        value.mul_add(value.splat(-self.temperature), at.load(self.logits) - value.splat(self.origin))
    }
}

#[inline(always)]
fn measure<T: Real, V: Step<T>>(zero: V, scores: &Scores<'_, T>, grad: Grad<'_, T>) -> (T, T) {
    let (len, mut max) = (scores.logits.len(), zero.splat(-T::INFINITY));
    sweep(
        zero,
        len,
        &mut [],
        #[inline(always)]
        |at, _| {
            max = max.at_least(scores.load(at));
            (zero, [])
        },
    );
    let max = zero.splat(shift(max.max_lane()));
    let [all, below, gaps] = sweep(
        zero,
        len,
        &mut [],
        #[inline(always)]
        |at, _| {
            let (_, [all, below]) = exponential(scores.load(at), max);
            (zero, [all, below, gap(scores.load(at), max)])
        },
    );
    let classes = T::from_count(len as u64);
    let share = zero.splat(-classes / all.value());
    let [moment] = sweep(
        zero,
        len,
        grad.out,
        #[inline(always)]
        |at, old| {
            let slope = exponential(scores.load(at), max).0.mul_add(share, zero.constant(1.0));
            (
                Grad::combine(grad.accumulate, at, old, slope * zero.splat(grad.scale)),
                [slope * at.load(scores.values)],
            )
        },
    );
    (gaps.value() - classes * log1p(excess([all.value(), below.value()])), moment.value())
}
