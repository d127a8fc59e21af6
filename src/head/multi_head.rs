//! Several heads on one model.

use super::evaluation::{HEADER, Opened};
use super::interface::{Evaluate, find};
use super::key::Reporter;
use super::scoring::next;
use super::signature::Signature;
use super::single::shaped;
use super::{Head, Metric};
use crate::error::{Assured, Error, ErrorKind, Result};
use crate::kernel::sum_and_count;
use crate::loss::{Call, Compute, Loss, Outputs, Reduced, Writes, value_of};
use crate::math::{Total, Values};
use crate::metric::{Tally, mean};
use crate::operand::{
    Given, Grad, LAST_AXIS, Labels, Logits, Real, Reduction, Shape, Source, View, Weights, check_factors,
};
use core::ops::Range;

/// The head for a model that learns several tasks at once.
///
/// It holds several named heads, whose losses are weighed and summed: `Σₕ weightₕ · lossₕ`, each with its own
/// reduction. It reports the metrics of every member, and each one's `loss`.
///
/// As a [`Loss`] and a [`Head`] it takes *joined* logits, with the members' side by side on one
/// [axis](Self::axis), and [`Labels::per_head`]. For logits that are apart, weights per logit, or outputs other
/// than the gradient, use [`compute_each`](Self::compute_each) and [`evaluate_each`](Self::evaluate_each).
///
/// It follows `tf.estimator.MultiHead`.
///
/// ```
/// use losskit::head::{Binary, Head, Metric, MultiHead, Regression};
/// use losskit::{Grad, Labels, Loss, View, Weights, metric::Tally};
/// let (click, time) = (Binary::new().named("click"), Regression::new(1).named("time"));
/// let members: [&dyn Head<f32>; 2] = [&click, &time];
/// let head = MultiHead::new(&members).head_weights(&[1.0, 0.25]);
///
/// let logits = View::matrix(&[[0.0, 3.0]]);
/// let labels = [(Labels::classes(&[1]), None), (Labels::dense(&[1.0]), None)];
/// let mut grad = [0.0; 2];
/// head.forward_backward(logits, Labels::per_head(&labels), Weights::ONE, Grad::overwrite(&mut grad))?;
/// assert_eq!(grad, [-0.5, 1.0]);
///
/// let mut state = vec![Tally::ZERO; head.state_len()];
/// head.evaluate(logits, Labels::per_head(&labels), Weights::ONE, &mut state)?;
/// assert_eq!(head.member_metric(&state, "time", Metric::Loss)?, Some(4.0));
///
/// let mut own = [0.0];
/// assert_eq!(click.predict(head.split(logits, "click", &mut own)?)?.class_id(0), Some(0));
/// # Ok::<(), losskit::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct MultiHead<'a, T: Real> {
    members: &'a [&'a dyn Head<T>],
    weights: Option<&'a [T]>,
    axis: isize,
}

/// The operands of one member of a [`MultiHead`].
///
/// ```
/// use losskit::head::{Batch, Head, MultiHead, Regression};
/// use losskit::{Grad, Labels, Outputs, Weights};
/// let (x, y) = (Regression::new(1).named("x"), Regression::new(1).named("y"));
/// let batches = [&[1.0], &[2.0]].map(|logits| Batch::new(logits, Labels::constant(0.0), Weights::ONE));
/// let mut grad = [0.0];
/// let outputs = &mut [Outputs::new(), Outputs::new().grad(Grad::overwrite(&mut grad))];
/// assert_eq!(MultiHead::new(&[&x, &y]).compute_each(&batches, outputs)?.value(), 5.0);
/// assert_eq!(grad, [4.0]);
/// # Ok::<(), losskit::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Batch<'a, T> {
    logits: Logits<'a, T>,
    labels: Labels<'a, T>,
    weights: Weights<'a, T>,
}

impl<'a, T: Real> Batch<'a, T> {
    /// What the member would be called with alone.
    pub fn new(logits: impl Into<Logits<'a, T>>, labels: Labels<'a, T>, weights: Weights<'a, T>) -> Self {
        Self { logits: logits.into(), labels, weights }
    }

    #[inline(always)]
    fn call(&self, axis: isize) -> Call<'_, T> {
        Call { axis, ..Call::new(&self.logits, &self.labels, &self.weights) }
    }
}

/// A member's part of the body: the mean of its batch losses, then its own body.
fn part_len<T: Real>(member: &dyn Head<T>) -> usize {
    member.state_len().saturating_sub(HEADER) + 2
}

/// Adds a batch that has been checked to the member's part of the body, and moves past that part.
#[inline(always)]
fn add_part<T: Real>(member: &dyn Head<T>, call: &Call<'_, T>, state: &mut Opened<'_, T>) -> Result<T> {
    let (losses, part) = next_part(member, state);
    let loss = value_of(member.add_batch(call, &mut Opened::of_member(part)));
    loss.inspect(|&loss| losses.map(|losses| add_loss(losses, loss)).assured())
}

#[inline(never)]
fn next_part<'b, T: Real>(
    member: &dyn Head<T>,
    state: &mut Opened<'b, T>,
) -> (Option<&'b mut mean::Sums<T>>, &'b mut [Tally<T>]) {
    let (losses, body) =
        state.accept().split_off_mut(..part_len(member)).and_then(<[_]>::split_first_chunk_mut).unzip();
    (losses, body.assured())
}

#[inline(never)]
fn add_loss<T: Real>(losses: &mut mean::Sums<T>, loss: T) {
    mean::add_one(losses, loss, T::ONE);
}

/// The member's loss, with its gradients multiplied by `weight`.
#[inline(always)]
fn run_weighted<T: Real>(
    member: &dyn Head<T>,
    call: &Call<'_, T>,
    weight: T,
    outputs: &mut Writes<'_, '_, T>,
) -> Result<T> {
    if !call.only_checks {
        weigh(outputs, weight);
    }
    let loss = value_of(member.run(call, outputs));
    if weight.is_zero() && !call.only_checks {
        clear(outputs);
    }
    loss
}

/// Zero hides even a NaN: it adds nothing, and what it overwrites is [cleared](clear) afterwards.
#[inline(never)]
fn weigh<T: Real>(outputs: &mut Writes<'_, '_, T>, weight: T) {
    if weight.is_zero() {
        outputs.grad.take_if(|grad| grad.accumulate);
        outputs.weight_grad.take_if(|weights| weights.grad.accumulate);
    }
    outputs.grads().for_each(|grad| grad.scale = grad.scale * weight);
}

/// Outputs whose scales can be changed.
#[inline(never)]
fn copy_of<'a, T: Real>(outputs: Option<&'a mut Outputs<'_, T>>) -> Outputs<'a, T> {
    outputs.map_or(Outputs::new(), Outputs::reborrow)
}

#[inline(never)]
fn clear<T: Real>(outputs: &mut Writes<'_, '_, T>) {
    outputs.grads().for_each(|grad| grad.zero(0, 1, grad.len));
}

impl<'a, T: Real> MultiHead<'a, T> {
    /// Joins one or more heads with distinct names, each of weight 1.
    pub const fn new(members: &'a [&'a dyn Head<T>]) -> Self {
        Self { members, weights: None, axis: LAST_AXIS }
    }

    /// Sets one weight per member, finite and not negative. A weight of 0 leaves its loss out.
    #[must_use]
    pub const fn head_weights(self, weights: &'a [T]) -> Self {
        Self { weights: Some(weights), ..self }
    }

    /// The axis of the joined logits that the members share: 1 for `[N, C, H, W]`. A negative one
    /// counts from the end, and the default is the last. Members that name no axis follow it.
    #[must_use]
    pub const fn axis(self, axis: isize) -> Self {
        Self { axis, ..self }
    }

    /// The loss for one batch per member. `outputs` is empty or has one entry per member, whose
    /// gradients are then those of the weighed sum. The same entries can serve call after call.
    ///
    /// # Errors
    /// If a length or option is wrong, or a member refuses its batch. Nothing is then written.
    pub fn compute_each(
        &self,
        batches: &[Batch<'_, T>],
        outputs: &mut [Outputs<'_, T>],
    ) -> Result<Reduced<T>> {
        self.check_each(batches, outputs)?;
        let mut total = Total::ZERO;
        for (index, (&member, batch)) in self.members.iter().zip(batches).enumerate() {
            let outputs = &mut copy_of(outputs.get_mut(index));
            let loss = run_weighted(member, &batch.call(self.axis), self.weight(index), &mut outputs.lend())?;
            self.add_term(&mut total, index, loss);
        }
        Ok(self.reduced(total))
    }

    /// Adds one batch per member to `state`, and returns their loss.
    ///
    /// # Errors
    /// As [`Head::evaluate`].
    pub fn evaluate_each(&self, batches: &[Batch<'_, T>], state: &mut [Tally<T>]) -> Result<Reduced<T>> {
        let state = &mut Opened::new(self, state)?;
        self.check_each(batches, &mut [])?;
        let mut total = Total::ZERO;
        for (index, (&member, batch)) in self.members.iter().zip(batches).enumerate() {
            self.add_term(&mut total, index, add_part(member, &batch.call(self.axis), state)?);
        }
        Ok(self.reduced(total))
    }

    /// Copies the logits of the member of this name out of the joined ones, for its `predict`.
    ///
    /// # Errors
    /// If there is no such member, or a shape, length or option is wrong.
    pub fn split<'l, 'o>(
        &self,
        logits: impl Into<Logits<'l, T>>,
        name: &str,
        out: &'o mut [T],
    ) -> Result<View<'o, T>> {
        self.check_options()?;
        let logits = logits.into();
        let (joined, axis) = shaped(&logits.shape, self.axis, self.logits_dimension())?;
        let (_, columns) = self.columns().find(|(member, _)| member.name() == Some(name)).ok_or(NO_MEMBER)?;
        let shape = joined.with_size(axis, columns.len());
        Error::check_length("out", out.len(), shape.count())?;
        logits.source.narrowed(&joined, axis, columns)?.copy_to(0, out);
        Ok(View { data: out, shape })
    }

    /// One metric of the member of this name; `None` while it is undefined.
    ///
    /// # Errors
    /// If there is no such member, or as [`Head::metric`].
    pub fn member_metric(&self, state: &[Tally<T>], name: &str, metric: Metric<T>) -> Result<Option<T>> {
        self.members.iter().find(|member| member.name() == Some(name)).ok_or(NO_MEMBER)?;
        find(self, state, Some(name), metric)
    }

    fn weight(&self, index: usize) -> T {
        self.weights.map_or(Values::all(T::ONE), Values::each).get(index)
    }

    #[inline(never)]
    fn add_term(&self, total: &mut Total<T>, index: usize, loss: T) {
        *total = total.merge(Total::of(loss.weighted(self.weight(index))));
    }

    /// The members are the terms of the sum: what it counts, and whose weights it adds up.
    #[inline(never)]
    fn reduced(&self, sum: Total<T>) -> Reduced<T> {
        let count = self.members.len();
        let (weight, nonzero) = sum_and_count(self.weights.map_or(Values::ONE, Values::each), count);
        Reduced { sum, weight, nonzero: nonzero as u64, count: count as u64, reduction: Reduction::Sum }
    }

    /// Finds every error of [`compute_each`](Self::compute_each).
    #[inline(never)]
    fn check_each(&self, batches: &[Batch<'_, T>], outputs: &mut [Outputs<'_, T>]) -> Result<()> {
        self.check_options()?;
        Error::check_length("batches", batches.len(), self.members.len())?;
        if !outputs.is_empty() {
            Error::check_length("outputs", outputs.len(), self.members.len())?;
        }
        for (index, (member, batch)) in self.members.iter().zip(batches).enumerate() {
            let call = &Call { only_checks: true, ..batch.call(self.axis) };
            value_of(member.run(call, &mut outputs.get_mut(index).map_or(Writes::none(), Outputs::lend)))?;
        }
        Ok(())
    }

    #[inline(never)]
    fn check_options(&self) -> Result<()> {
        let refuse = |problem| Err(Error::new(ErrorKind::InvalidOption, "members", problem));
        if self.members.is_empty() {
            return refuse("must be one or more heads");
        }
        for (index, member) in self.members.iter().enumerate() {
            let Some(name) = member.name() else { return refuse("must each be a single head with a name") };
            if self.members.iter().take(index).any(|earlier| earlier.name() == Some(name)) {
                return Err(Error::name(
                    ErrorKind::InvalidOption,
                    "members",
                    name,
                    index,
                    "is a repeated name",
                ));
            }
            member.describe(&mut Signature::new())?;
        }
        self.weights.map_or(Ok(()), |weights| {
            Error::check_length("head_weights", weights.len(), self.members.len())?;
            check_factors("head_weights", weights)
        })
    }

    /// Each member with its place along the axis of the joined logits.
    fn columns(&self) -> impl Iterator<Item = (&'a dyn Head<T>, Range<usize>)> {
        self.members.iter().scan(0_usize, |next, &member| {
            let first = core::mem::replace(next, next.saturating_add(member.logits_dimension()));
            Some((member, first..*next))
        })
    }

    /// The labels of each member.
    #[inline(never)]
    fn check_joined<'c>(&self, call: &Call<'c, T>) -> Result<PerHead<'c, T>> {
        self.check_options()?;
        let (shape, axis) = shaped(call.shape, self.axis, self.logits_dimension())?;
        let Given::PerHead(labels) = *call.labels else {
            return Err(Error::new(
                ErrorKind::Label,
                "labels",
                "must be `Labels::per_head` for a multi-head",
            ));
        };
        Error::check_length("labels", labels.len(), self.members.len())?;
        if self
            .members
            .iter()
            .map(|member| member.class_axis())
            .any(|own| own != LAST_AXIS && shape.axis(own) != Some(axis))
        {
            return Err(Error::new(
                ErrorKind::InvalidOption,
                "axis",
                "of a member must be that of the joined logits",
            ));
        }
        Ok(labels)
    }

    /// Calls `visit` with each member's index and call, and the part of `grad` for its columns: first
    /// to check them all, and then in earnest. Returns the weighed sum of the losses that it gives.
    #[inline(always)]
    fn each_joined(
        &self,
        call: &Call<'_, T>,
        mut grad: Option<&mut Grad<'_, T>>,
        mut visit: impl FnMut(usize, &dyn Head<T>, &Call<'_, T>, &mut Writes<'_, '_, T>) -> Result<T>,
    ) -> Result<Reduced<T>> {
        let labels = self.check_joined(call)?;
        let (mut total, mut only_checks) = (Total::ZERO, true);
        loop {
            let mut first = 0;
            for (index, (&member, (labels, weights))) in self.members.iter().zip(labels).enumerate() {
                let grad = grad.as_deref_mut().map(Grad::reborrow);
                let part = &mut Part { logits: *call.logits, shape: *call.shape, axis: self.axis, grad };
                self.narrow(part, member, &mut first)?;
                let (logits, shape, axis) = (&part.logits, &part.shape, part.axis);
                let mut own =
                    Call { logits, shape, axis, only_checks, reduction: None, ..call.labelled(labels) };
                if let Some(weights) = weights {
                    (own.weights, own.weight_shape) = (&weights.source, &weights.shape);
                }
                let loss = visit(index, member, &own, &mut Writes::only(part.grad.as_mut()))?;
                if !only_checks {
                    self.add_term(&mut total, index, loss);
                }
            }
            if !only_checks || call.only_checks {
                return Ok(self.reduced(total));
            }
            only_checks = false;
        }
    }

    /// Narrows the joined operands to the member's columns, which start at `first`, and moves past them.
    #[inline(never)]
    fn narrow(&self, part: &mut Part<'_, '_, T>, member: &dyn Head<T>, first: &mut usize) -> Result<()> {
        let (joined, axis) = shaped(&part.shape, self.axis, self.logits_dimension())?;
        let columns = *first..*first + member.logits_dimension();
        part.logits = part.logits.narrowed(&joined, axis, columns.clone())?;
        (part.shape, part.axis, *first) =
            (joined.with_size(axis, columns.len()), axis.cast_signed(), columns.end);
        part.grad.as_mut().map_or(Ok(()), |grad| grad.narrow(&joined, axis, columns))
    }
}

type PerHead<'a, T> = &'a [(Labels<'a, T>, Option<Weights<'a, T>>)];

/// One member's part of the joined logits and their gradient.
struct Part<'l, 'g, T> {
    logits: Source<'l, T>,
    shape: Shape,
    axis: isize,
    grad: Option<Grad<'g, T>>,
}

const NO_MEMBER: Error = Error::new(ErrorKind::InvalidOption, "name", "is not that of a member");

impl<T: Real> Loss<T> for MultiHead<'_, T> {}

impl<T: Real> Compute<T> for MultiHead<'_, T> {
    fn run(&self, call: &Call<'_, T>, outputs: &mut Writes<'_, '_, T>) -> Result<Reduced<T>> {
        if !outputs.is_only_grad() {
            let problem = "can be only the gradient for joined logits; use `compute_each`";
            return Err(Error::new(ErrorKind::Unsupported, "outputs", problem));
        }
        outputs.grad.as_ref().map_or(Ok(()), |grad| grad.check_length(call.shape.count()))?;
        self.each_joined(call, outputs.grad.as_deref_mut(), |index, member, call, outputs| {
            run_weighted(member, call, self.weight(index), outputs)
        })
    }
}

impl<T: Real> Head<T> for MultiHead<'_, T> {
    fn name(&self) -> Option<&str> {
        None
    }

    fn logits_dimension(&self) -> usize {
        self.members.iter().map(|member| member.logits_dimension()).fold(0, usize::saturating_add)
    }

    fn state_len(&self) -> usize {
        self.members.iter().map(|&member| part_len(member)).fold(HEADER, usize::saturating_add)
    }
}

impl<T: Real> Evaluate<T> for MultiHead<'_, T> {
    fn describe(&self, signature: &mut Signature) -> Result<()> {
        self.check_options()?;
        signature.add(b'M'.into());
        self.members.iter().try_for_each(|member| {
            signature.add_all(member.name().assured().bytes().map(usize::from));
            member.describe(signature)
        })
    }

    fn describe_options(&self, signature: &mut Signature, _: bool) {
        for (index, member) in self.members.iter().enumerate() {
            signature.add_real(self.weight(index));
            member.describe_options(signature, true);
        }
    }

    fn class_axis(&self) -> isize {
        self.axis
    }

    fn add_batch(&self, call: &Call<'_, T>, state: &mut Opened<'_, T>) -> Result<Reduced<T>> {
        self.each_joined(call, None, |_, member, call, outputs| {
            if call.only_checks { value_of(member.run(call, outputs)) } else { add_part(member, call, state) }
        })
    }

    fn report_body<'a>(&'a self, mut body: &[Tally<T>], reporter: &mut Reporter<'a, '_, T>) -> Option<()> {
        for &member in self.members {
            let mut part = body.split_off(..part_len(member))?;
            reporter.head = member.name();
            let sums = next(&mut part)?;
            reporter.put(Metric::Loss, || mean::value(sums));
            member.report_body(part, reporter)?;
        }
        Some(())
    }

    fn members(&self) -> &[&dyn Head<T>] {
        self.members
    }
}
