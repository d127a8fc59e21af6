//! The logarithm of a Gumbel-softmax sample.

use super::beta::log_gamma;
use super::check_positive;
use crate::error::{Error, Result};
use crate::kernel::softmax::top::{Term, Top, excess, shift};
use crate::math::{BLOCK, Buffer, Total, Values, log, log1p, spans};
use crate::operand::{Geometry, Grad, LAST_AXIS, Real, Source, View};
use crate::rows::{self, Batch, Class, Inputs, Row, RowFormula, Work, inlined};
use crate::simd::Lanes;

/// A differentiable stand-in for a choice among classes, for models with discrete latent variables.
///
/// It is the distribution of the logarithm of a relaxed one-hot (Concrete) sample, one per row. With `k`
/// classes on the last axis and temperature `t`:
///
/// `log p(x) = log Γ(k) + (k - 1) · log t + Σⱼ log softmax(logits - t · x)ⱼ`
///
/// Values have the shape of the logits. That their exponentials sum to 1 is not checked.
///
/// It is from Maddison et al. (2017), and follows TensorFlow Probability's `ExpRelaxedOneHotCategorical`.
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
    geometry: Geometry,
}

impl<'a, T: Real> ExpRelaxedCategorical<'a, T> {
    /// Creates the distributions, with one temperature for all rows, or one for each.
    ///
    /// # Errors
    /// If there are no classes, or the temperatures are too many, too few, or not positive and finite.
    pub fn new(logits: impl Into<View<'a, T>>, temperatures: &'a [T]) -> Result<Self> {
        let logits = logits.into();
        let geometry = Geometry::along(&logits.shape, logits.shape.class_axis(LAST_AXIS)?);
        if temperatures.len() != 1 {
            Error::check_length("temperatures", temperatures.len(), geometry.rows)?;
        }
        check_positive("temperatures", temperatures)?;
        Ok(Self { logits, temperatures, geometry })
    }

    /// The log-probability of each row of values.
    ///
    /// # Errors
    /// If a shape or length is wrong.
    pub fn log_prob<'v>(&self, values: impl Into<View<'v, T>>, out: &mut [T]) -> Result<()> {
        let values = self.check(values.into(), "out", out.len())?;
        self.run(Wanted::LogProb, values, &mut Work::all(&self.geometry, Some(out), None));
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
        self.score_grad(values.into(), upstream, grad, Wanted::LogitsGrad)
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
        self.score_grad(values.into(), upstream, grad, Wanted::ValueGrad)
    }

    /// The gradient with respect to the temperatures, as many as were given.
    ///
    /// # Errors
    /// If a shape or length is wrong.
    pub fn temperature_grad<'v>(
        &self,
        values: impl Into<View<'v, T>>,
        upstream: &[T],
        grad: Grad<'_, T>,
    ) -> Result<()> {
        let values = self.check(values.into(), "upstream", upstream.len())?;
        let mut grad = grad.into_sink("grad", self.temperatures.len())?;
        let (mut shared, mut buffer) = (Total::ZERO, Buffer::<T>::new());
        for rows in spans(0..upstream.len(), BLOCK) {
            let slopes = buffer.take(rows.len());
            let work = &mut Work { rows: rows.clone(), ..Work::all(&self.geometry, Some(slopes), None) };
            self.run(Wanted::TemperatureGrad, values, work);
            for (index, slope) in rows.zip(slopes) {
                let slope = slope.weighted(Values::each(upstream).get(index));
                match self.temperatures {
                    [_] => shared = shared.merge(Total::of(slope)),
                    _ => grad.put(index, &[slope]),
                }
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
        wanted: Wanted,
    ) -> Result<()> {
        let values = self.check(values, "upstream", upstream.len())?;
        grad.check_length(values.len())?;
        let work =
            &mut Work { weights: Values::each(upstream), ..Work::all(&self.geometry, None, Some(&mut grad)) };
        self.run(wanted, values, work);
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
        Error::check_length(name, len, self.geometry.rows).map(|()| values.data)
    }

    #[inline(never)]
    fn run(&self, wanted: Wanted, values: &[T], work: &mut Work<'_, '_, T>) {
        let temperatures = if let &[shared] = self.temperatures {
            Values::all(shared)
        } else {
            Values::each(self.temperatures)
        };
        let formula =
            Relaxed { wanted, temperatures, log_gamma: log_gamma(T::from_len(self.geometry.classes)) };
        let (logits, values) = (Source::native(self.logits.data), Source::native(values));
        rows::run(&formula, &Batch { targets: Some(&values), ..Batch::new(self.geometry, &logits) }, work);
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Wanted {
    LogProb,
    LogitsGrad,
    ValueGrad,
    TemperatureGrad,
}

/// The softmax of the scores `s = logits - temperature · values`, where the values are the targets.
struct Relaxed<'a, T> {
    wanted: Wanted,
    temperatures: Values<'a, T>,
    /// Of the number of classes.
    log_gamma: T,
}

impl<T: Real> RowFormula<T> for Relaxed<'_, T> {
    const INPUTS: Inputs = Inputs::Targets;

    #[inline(always)]
    fn evaluate<R: Row<T>>(&self, row: &mut R) -> R::Stat {
        let temperature = row.entry(self.temperatures, 0);
        let (one, classes) = (temperature.constant(1.0), temperature.splat(T::from_len(row.classes())));
        // The top logit is taken off first, or a large common offset would round the values away.
        let origin = row.top();
        let scores = [row.spread(origin), row.spread(-temperature)];
        let [max] = inlined!(row.maxima(|class| [score(class, scores)]));
        let top = Top::new(shift(max)).spread(row);
        let [all, below, gaps] = inlined!(row.sums(|class| {
            let Term { e, below, .. } = top.term(score(class, scores), top.max);
            [e, below, top.gap(score(class, scores))]
        }));
        if self.wanted == Wanted::LogProb {
            let constant = one.splat(self.log_gamma) + (classes - one) * log(temperature);
            return constant + (gaps - classes * log1p(excess(all, below)));
        }
        let factor =
            if self.wanted == Wanted::ValueGrad { -temperature * row.factor() } else { row.factor() };
        let (share, factor) = (row.spread(-classes / all), row.spread(factor));
        let [moment] = inlined!(row.write_and_sum(|class| {
            let slope = top.exponential(score(class, scores)).mul_add(share, share.constant(1.0));
            (slope * factor, [slope * class.target()])
        }));
        (classes - one) / temperature - moment
    }
}

#[inline(always)]
fn score<T: Real, V: Lanes<T>>(class: impl Class<T, V>, [origin, minus_temperature]: [V; 2]) -> V {
    class.target().mul_add(minus_temperature, class.logit() - origin)
}
