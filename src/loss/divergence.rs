//! The formulas that compare a student's softmax `q` with a teacher's `p`.
//!
//! With `u = log(q / p)`, the textbook sum `-Σ p·u` has terms of both signs, which cancel as the
//! student nears the teacher. Adding `Σ (q - p) = 0` gives `Σ p·(eᵘ - 1 - u)`, whose terms are
//! never negative and have a series for small `u`.

use super::driver::{Domain, Plan, Takes, Targets, planned};
use super::{Call, Reduced};
use crate::error::{Assured, InRange, Result};
use crate::kernel::softmax::top::{gap, shift};
use crate::math::{
    BLOCK, Buffer, exp_and_less_one, exp_nonpositive, log, log1p, log1p_finite, spans, two_sum,
};
use crate::operand::{Real, Source, check_normal};
use crate::rows::{Class, Inputs, Row, RowFormula, inlined};
use crate::simd::{Lanes, WIDEST};

/// How the two are read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Comparison<T> {
    pub(super) temperature: T,
    pub(super) has_probabilities: bool,
}

type Task<'t, T> = &'t mut dyn FnMut(&Plan<'_, T>) -> Result<Reduced<T>>;

impl<T: Real> Comparison<T> {
    pub(super) const PLAIN: Self = Self { temperature: T::ONE, has_probabilities: false };

    /// Runs `task` on a plan whose targets are the teacher's logits.
    #[inline(always)]
    pub(super) fn run(&self, call: &Call<'_, T>, axis: isize, task: Task<'_, T>) -> Result<Reduced<T>> {
        check_normal("temperature", self.temperature)?;
        planned(Plan::classes(call, axis, Takes::Dense), |plan| {
            if self.has_probabilities { self.run_on_logarithms(plan, task) } else { task(plan) }
        })
    }

    #[inline(never)]
    fn run_on_logarithms(&self, plan: &Plan<'_, T>, task: Task<'_, T>) -> Result<Reduced<T>> {
        let probabilities = plan.dense().assured_or(Source::bits::<true>());
        plan.check_domain(probabilities, Domain::Probabilities)?;
        let logits = |start: usize, out: &mut [T]| {
            let (given, logs) = (&mut Buffer::<T>::new(), &mut Buffer::<T>::new());
            for span in spans(0..out.len(), BLOCK) {
                // Padded, so that each pass sees the same bits however it cuts the row.
                let (given, logs) = (given.take(span.len().max(WIDEST)), logs.take(span.len().max(WIDEST)));
                probabilities.copy_to(start + span.start, given.part_mut(0..span.len()));
                crate::kernel::log(given, logs).ok().assured();
                out.part_mut(span)
                    .iter_mut()
                    .zip(&*logs)
                    .for_each(|(slot, &log)| *slot = log * self.temperature);
            }
        };
        task(&Plan { targets: Targets::Dense(Source::computed(&logits)), ..*plan })
    }
}

/// What two passes over a row have found, for each of its classes.
#[derive(Clone, Copy)]
struct Scales<V> {
    half_tops: [V; 2],
    /// `2 / τ`.
    sharpness: V,
    /// The logarithm of the student's sum of exponentials over the teacher's.
    log_ratio: V,
    /// The inverses of those sums.
    shares: [V; 2],
    /// The row's factor over `τ`.
    factor: V,
}

#[inline(always)]
fn measure<T: Real, R: Row<T>>(row: &mut R, temperature: T) -> Scales<R::Each> {
    let [student_top, teacher_top] = inlined!(row.maxima(|class| [class.logit(), class.target()]));
    let (half, whole) = (student_top.constant(0.5), student_top.constant(1.0));
    // Logits are halved first, so that their differences cannot overflow.
    let half_tops = [row.spread(shift(student_top) * half), row.spread(shift(teacher_top) * half)];
    let sharpness = half.splat(T::from(2.0) / temperature);
    let factor = row.spread(row.factor() * (sharpness * half));
    let (sharpness, one) = (row.spread(sharpness), row.spread(whole));

    let [student_sum, teacher_sum, surplus] = inlined!(row.sums(|class| {
        let Pair { student, teacher, lead } = Pair::new(class, half_tops, sharpness);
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
    Scales { half_tops, sharpness, log_ratio, shares, factor }
}

/// One class's two probabilities, and `u = lead · sharpness - log_ratio`.
#[derive(Clone, Copy)]
struct Shares<V> {
    q: V,
    p: V,
    lead: V,
    log_ratio: V,
    u: V,
}

impl<V: Copy> Scales<V> {
    #[inline(always)]
    fn at<T: Real>(self, class: impl Class<T, V>) -> Shares<V>
    where
        V: Lanes<T>,
    {
        let Pair { student, teacher, lead } = Pair::new(class, self.half_tops, self.sharpness);
        let (log_ratio, u) = (self.log_ratio, lead.mul_add(self.sharpness, -self.log_ratio));
        Shares { q: student * self.shares[0], p: teacher * self.shares[1], lead, log_ratio, u }
    }

    /// `q - p`, and the class's term of `KL(p ‖ q)`.
    #[inline(always)]
    fn divergence<T: Real>(self, Shares { q, p, lead, log_ratio, u }: Shares<V>) -> (V, V)
    where
        V: Lanes<T>,
    {
        let one = u.constant(1.0);
        let (near, remainder) = (u.abs().less(one), exp_remainder(u));
        // A class that only `q` masks costs infinity, even if `p` has underflowed.
        let mass = p + one.only_if(lead.equal(one.splat(-T::INFINITY)));
        let far_term = p.mul_add(log_ratio, q - p) - lead.weighted(mass) * self.sharpness;
        (V::select(near, p * (u + remainder), q - p), V::select(near, p * remainder, far_term))
    }
}

/// `KL(p ‖ q)`.
pub(crate) struct Forward<T> {
    pub(crate) temperature: T,
}

impl<T: Real> RowFormula<T> for Forward<T> {
    const INPUTS: Inputs = Inputs::Targets;

    #[inline(always)]
    fn evaluate<R: Row<T>>(&self, row: &mut R) -> R::Stat {
        let scales = measure(row, self.temperature);
        let [loss] = inlined!(row.write_and_sum(|class| {
            let (surplus, term) = scales.divergence(scales.at(class));
            (surplus * scales.factor, [term])
        }));
        loss
    }
}

/// `KL(q ‖ p)`, or Jensen-Shannon. Both have the gradient `q · (g - Σ q·g)`, where `g` is the derivative in `q`.
pub(super) struct Centred<T> {
    pub(super) temperature: T,
    pub(super) is_symmetric: bool,
}

/// For a class with this `u`: its Jensen-Shannon term over `m = (p + q) / 2`, and `g = log(q / m) / 2`.
#[inline(always)]
fn against_mixture<T: Real, V: Lanes<T>>(u: V) -> (V, V) {
    let (size, half) = (u.abs(), u.constant(0.5));
    let (small, less_one) = exp_and_less_one(-size);
    let (near, sum) = (size.less(u.constant(1.0)), u.constant(2.0) + less_one);
    // Near 0 the term is of second order, and is built from `tanh(|u| / 2)` so that the first does not cancel.
    let tanh = -less_one / sum;
    let log = log1p_finite(V::select(near, -tanh * tanh, less_one * half));
    let log_larger = V::select(near, (size + log) * half, -log);
    let term = V::select(near, tanh.mul_add(size, log) * half, log_larger - size.weighted(small) / sum);
    (term, (log_larger + u.at_most(u.constant(0.0))) * half)
}

impl<T: Real> RowFormula<T> for Centred<T> {
    const INPUTS: Inputs = Inputs::Targets;
    #[cfg(simd)]
    const TUNES_SMALL_CALLS: bool = false;

    #[inline(always)]
    fn evaluate<R: Row<T>>(&self, row: &mut R) -> R::Stat {
        let scales = measure(row, self.temperature);
        let [loss, mean] = inlined!(row.sums(|class| {
            let Shares { q, p, lead, log_ratio, u } = scales.at(class);
            if self.is_symmetric {
                let (term, slope) = against_mixture(u);
                return [term.weighted((p + q) * u.constant(0.5)), slope.weighted(q)];
            }
            [scales.divergence(Shares { q: p, p: q, lead: -lead, log_ratio: -log_ratio, u: -u }).1; 2]
        }));
        let mean = row.spread(mean);
        inlined!(row.write(|class| {
            let Shares { q, u, .. } = scales.at(class);
            let slope = if self.is_symmetric { against_mixture(u).1 } else { u };
            // A class without mass has no gradient, unless the whole row is NaN.
            ((slope - mean).weighted(q) + mean.at_least(q.constant(0.0)).at_most(q.constant(0.0)))
                * scales.factor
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
