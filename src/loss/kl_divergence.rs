//! The Kullback-Leibler divergence between two softmaxes.
//!
//! With `u = log(q / p)`, the textbook sum `-Σ p·u` has terms of both signs, which cancel as the
//! student nears the teacher. Adding `Σ (q - p) = 0` gives `Σ p·(eᵘ - 1 - u)`, whose terms are
//! never negative and have a series for small `u`.

use super::driver::{Layout, Span, Terms, drive, split_classes};
use super::each_row::{Rows, dense_labels};
use super::{Call, Compute, Outputs, Reduced};
use crate::error::Result;
use crate::kernel::softmax::formula::{gap, shift};
use crate::kernel::{Loaded, Row};
use crate::math::{Operand, Total, exp_nonpositive, log, log1p, two_sum};
use crate::operand::{Buffer, Grad, Real, Reduction, Source, check_option};
use crate::simd::{Lanes, Step, dispatch};

/// The distillation loss over the classes of the last axis: `l = Σⱼ pⱼ·log(pⱼ / qⱼ)`, with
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
    reduction: Reduction<T>,
}

loss_options!(KlDivergence);

impl<T: Real> KlDivergence<T> {
    /// `τ = 1`, and the mean over the rows of nonzero weight: PyTorch's `batchmean`.
    pub const fn new() -> Self {
        Self { temperature: T::ONE, reduction: Reduction::MeanByNonzero }
    }

    /// `τ`, which divides both sets of logits: positive, finite and not subnormal.
    #[must_use]
    pub const fn temperature(self, temperature: T) -> Self {
        Self { temperature, ..self }
    }
}

impl<T: Real> Compute<T> for KlDivergence<T> {
    fn run(&self, call: &Call<'_, T>, outputs: &mut Outputs<'_, T>) -> Result<Reduced<T>> {
        let valid = self.temperature >= T::MIN_POSITIVE && self.temperature.is_finite();
        check_option("temperature", self.temperature, valid, "a positive, normal number")?;
        let (shape, classes) = split_classes(&call.logits.shape)?;
        let (student, teacher) = (&call.logits.source, dense_labels(call)?);
        let terms = Divergences { student, teacher, classes, sharpness: T::from(2.0) / self.temperature };
        drive(&terms, &Layout::rows(shape, classes), call.weights, self.reduction, outputs)
    }
}

struct Divergences<'a, T> {
    student: &'a Source<'a, T>,
    teacher: Operand<'a, T>,
    classes: usize,
    /// `2 / τ`: logits are halved first, so that their differences cannot overflow.
    sharpness: T,
}

impl<T: Real> Terms<T> for Divergences<'_, T> {
    fn evaluate(&self, span: Span<'_, T>) -> Total<T> {
        span.with_rows(|rows| dispatch!(T, self.classes, divergences(self, rows)))
    }
}

#[inline(always)]
fn divergences<T: Real, V: Step<T>>(zero: V, batch: &Divergences<'_, T>, rows: Rows<'_, T>) {
    let (len, mut buffer) = (batch.classes, Buffer::new());
    rows.each(
        len,
        #[inline(always)]
        |index, grad| {
            let start = index * len;
            let row =
                Row { source: *batch.student, start, len, beside: batch.teacher.slice(start..start + len) };
            divergence(zero, &row, &mut buffer, batch.sharpness, grad)
        },
    );
}

#[inline(always)]
fn divergence<T: Real, V: Step<T>>(
    zero: V,
    row: &Row<'_, T>,
    buffer: &mut Buffer<T>,
    sharpness: T,
    Grad { out, scale, accumulate }: Grad<'_, T>,
) -> T {
    let (one, half) = (zero.constant(1.0), T::from(0.5));
    let mut tops = [zero.splat(-T::INFINITY); 2];
    row.pass(
        zero,
        buffer,
        &mut [],
        #[inline(always)]
        |at| {
            tops = [tops[0].at_least(at.logit), tops[1].at_least(at.beside)];
            (zero, [])
        },
    );
    let tops = [zero.splat(shift(tops[0].max_lane()) * half), zero.splat(shift(tops[1].max_lane()) * half)];
    let factor = zero.splat(scale * (sharpness * half));
    let sharpness = zero.splat(sharpness);

    let [student_sum, teacher_sum, surplus] = row.pass(
        zero,
        buffer,
        &mut [],
        #[inline(always)]
        |at| {
            let Class { student, teacher, lead } = Class::new(at, tops, sharpness);
            let u = lead * sharpness;
            let surplus = V::select(u.abs().less(one), teacher * (u + exp_remainder(u)), student - teacher);
            (zero, [student, teacher, surplus])
        },
    );
    let (student_sum, teacher_sum) = (student_sum.value(), teacher_sum.value());
    // Close sums would cancel in their ratio's logarithm; their difference was summed on its own.
    let growth = surplus.value() / teacher_sum;
    let log_ratio = zero.splat(if growth > -half { log1p(growth) } else { log(student_sum / teacher_sum) });
    let shares = [zero.splat(T::ONE / student_sum), zero.splat(T::ONE / teacher_sum)];

    let [loss] = row.pass(
        zero,
        buffer,
        out,
        #[inline(always)]
        |at| {
            let Class { student, teacher, lead } = Class::new(at, tops, sharpness);
            let (q, p, u) = (student * shares[0], teacher * shares[1], lead.mul_add(sharpness, -log_ratio));
            let (near, remainder) = (u.abs().less(one), exp_remainder(u));
            // A class that only the student masks costs infinity, even if `p` has underflowed.
            let mass = p + one.only_if(lead.equal(zero.splat(-T::INFINITY)));
            let far_term = p.mul_add(log_ratio, q - p) - lead.weighted(mass) * sharpness;
            let gradient = V::select(near, p * (u + remainder), q - p) * factor;
            (
                if accumulate { gradient + at.old } else { gradient },
                [V::select(near, p * remainder, far_term)],
            )
        },
    );
    loss.value()
}

/// One class, with each logit measured from the top of its row.
struct Class<V> {
    /// The exponentials, not yet divided by their sums.
    student: V,
    teacher: V,
    /// Half the student's logit less half the teacher's, without the rounding of either.
    lead: V,
}

impl<V: Copy> Class<V> {
    #[inline(always)]
    fn new<T: Real>(at: Loaded<V>, half_tops: [V; 2], sharpness: V) -> Self
    where
        V: Lanes<T>,
    {
        let half = sharpness.constant(0.5);
        let (x, y) = (at.logit * half, at.beside * half);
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
