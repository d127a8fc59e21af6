//! The Kullback-Leibler divergence between two softmaxes.
//!
//! With `u = log(q / p)`, the textbook sum `-Σ p·u` has terms of both signs, which cancel as the
//! student nears the teacher. Adding `Σ (q - p) = 0` gives `Σ p·(eᵘ - 1 - u)`, whose terms are
//! never negative and have a series for small `u`.

use super::driver::{Plan, Takes, planned};
use super::{Call, Compute, Reduced, Writes};
use crate::error::Result;
use crate::kernel::softmax::top::{gap, shift};
use crate::math::{exp_nonpositive, log, log1p, two_sum};
use crate::operand::{LAST_AXIS, Real, Reduction, check_option};
use crate::rows::{Class, Inputs, Row, RowFormula, inlined};
use crate::simd::Lanes;

/// The distillation loss over the classes of one [axis](Self::axis): `l = Σⱼ pⱼ·log(pⱼ / qⱼ)`, with
/// `q = softmax(x / τ)` from the student's logits and `p = softmax(y / τ)` from the teacher's,
/// which are the [dense](crate::Labels::dense) labels. Pass probabilities as their logarithms.
///
/// There is no factor of `τ²`; for one, use it as a [scalar weight](crate::Weights::scalar). A
/// class that the teacher masks with `-inf` needs no mass from the student.
///
/// ```
/// use losskit::{Grad, Labels, Loss, View, Weights, loss::KlDivergence};
/// let (student, teacher) = (View::matrix(&[[3.0, 3.0]]), View::matrix(&[[0.0, f32::NEG_INFINITY]]));
/// let (loss, mut grad) = (KlDivergence::new().temperature(2.0), [0.0; 2]);
/// let mean = loss.forward_backward(student, Labels::dense(teacher), Weights::ONE, Grad::overwrite(&mut grad))?;
/// assert!((mean.value() - std::f32::consts::LN_2).abs() < 1e-6);
/// assert!((grad[0] + 0.25).abs() < 1e-6 && grad[1] == 0.25);
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "kl_div", alias = "KLDivLoss", alias = "KLDivergence", alias = "distillation")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct KlDivergence<T> {
    temperature: T,
    axis: isize,
    reduction: Reduction<T>,
}

loss_options!(KlDivergence);
axis_option!(KlDivergence);

impl<T: Real> KlDivergence<T> {
    /// `τ = 1`, and the mean over the rows of nonzero weight. PyTorch's `batchmean` is
    /// [`Reduction::DivideBy`] the size of the first axis, which is the number of rows only in a matrix.
    pub const fn new() -> Self {
        Self { temperature: T::ONE, axis: LAST_AXIS, reduction: Reduction::MeanByNonzero }
    }

    /// `τ`, which divides both sets of logits: positive, finite and not subnormal.
    #[must_use]
    pub const fn temperature(self, temperature: T) -> Self {
        Self { temperature, ..self }
    }
}

impl<T: Real> Compute<T> for KlDivergence<T> {
    fn run(&self, call: &Call<'_, T>, outputs: &mut Writes<'_, '_, T>) -> Result<Reduced<T>> {
        let valid = self.temperature >= T::MIN_POSITIVE && self.temperature.is_finite();
        check_option("temperature", self.temperature, valid, "a positive, normal number")?;
        planned(Plan::classes(call, self.axis, Takes::Dense), |plan| {
            plan.run_rows(self, self.reduction, outputs)
        })
    }
}

impl<T: Real> RowFormula<T> for KlDivergence<T> {
    const INPUTS: Inputs = Inputs::Targets;

    #[inline(always)]
    fn evaluate<R: Row<T>>(&self, row: &mut R) -> R::Stat {
        let [student_top, teacher_top] = inlined!(row.maxima(|class| [class.logit(), class.target()]));
        let (half, whole) = (student_top.constant(0.5), student_top.constant(1.0));
        // Logits are halved first, so that their differences cannot overflow.
        let tops = [row.spread(shift(student_top) * half), row.spread(shift(teacher_top) * half)];
        let sharpness = half.splat(T::from(2.0) / self.temperature);
        let factor = row.spread(row.factor() * (sharpness * half));
        let (sharpness, one) = (row.spread(sharpness), row.spread(whole));

        let [student_sum, teacher_sum, surplus] = inlined!(row.sums(|class| {
            let Pair { student, teacher, lead } = Pair::new(class, tops, sharpness);
            let u = lead * sharpness;
            [
                student,
                teacher,
                Lanes::select(u.abs().less(one), teacher * (u + exp_remainder(u)), student - teacher),
            ]
        }));
        // Close sums would cancel in their ratio's logarithm; their difference was summed on its own.
        let growth = surplus / teacher_sum;
        let log_ratio =
            row.spread(Lanes::select((-half).less(growth), log1p(growth), log(student_sum / teacher_sum)));
        let shares = [row.spread(whole / student_sum), row.spread(whole / teacher_sum)];

        let [loss] = inlined!(row.write_and_sum(|class| {
            let Pair { student, teacher, lead } = Pair::new(class, tops, sharpness);
            let (q, p, u) = (student * shares[0], teacher * shares[1], lead.mul_add(sharpness, -log_ratio));
            let (near, remainder) = (u.abs().less(one), exp_remainder(u));
            // A class that only the student masks costs infinity, even if `p` has underflowed.
            let mass = p + one.only_if(lead.equal(one.splat(-T::INFINITY)));
            let far_term = p.mul_add(log_ratio, q - p) - lead.weighted(mass) * sharpness;
            (
                Lanes::select(near, p * (u + remainder), q - p) * factor,
                [Lanes::select(near, p * remainder, far_term)],
            )
        }));
        loss
    }
}

/// One class, with each logit measured from the top of its row.
struct Pair<V> {
    /// The exponentials, not yet divided by their sums.
    student: V,
    teacher: V,
    /// Half the student's logit less half the teacher's, without the rounding of either.
    lead: V,
}

impl<V: Copy> Pair<V> {
    #[inline(always)]
    fn new<T: Real>(class: impl Class<T, V>, half_tops: [V; 2], sharpness: V) -> Self
    where
        V: Lanes<T>,
    {
        let half = sharpness.constant(0.5);
        let (x, y) = (class.logit() * half, class.target() * half);
        let (student, teacher) = (gap(x, half_tops[0]), gap(y, half_tops[1]));
        let lost = two_sum(x, -half_tops[0]).1 - two_sum(y, -half_tops[1]).1;
        Self {
            student: exp_nonpositive(student * sharpness),
            teacher: exp_nonpositive(teacher * sharpness),
            lead: student - teacher + lost.only_if(lost.equal(lost)),
        }
    }
}

/// `eᵘ - 1 - u` for `|u| <= 1`, by its Taylor series scaled to whole coefficients.
#[inline(always)]
fn exp_remainder<T: Real, V: Lanes<T>>(u: V) -> V {
    let degree = if size_of::<T>() == 4 { 11 } else { 19 };
    let (mut sum, mut coefficient) = (u.constant(1.0), T::ONE);
    for k in (3..degree + 1).rev() {
        coefficient = coefficient * T::from_small_integer(k);
        sum = sum.mul_add(u, u.splat(coefficient));
    }
    u * u * (sum * u.splat(T::from(0.5) / coefficient))
}
