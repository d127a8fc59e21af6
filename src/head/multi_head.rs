//! Several heads on one model.

use super::evaluation::{HEADER, open_mut};
use super::interface::{Evaluate, find};
use super::joined::Columns;
use super::key::Reporter;
use super::options::shaped;
use super::scoring::{SHORT, next, next_mut};
use super::signature::Signature;
use super::{Head, Metric};
use crate::error::{Error, ErrorKind, Result};
use crate::loss::{Call, Compute, Loss, Outputs, Reduced};
use crate::math::{Operand, Total};
use crate::metric::{Tally, mean};
use crate::operand::{Given, Grad, Labels, Logits, Real, Reduction, View, Weights, check_factors};

/// Several named heads, whose losses are weighed and summed: `Σₕ weightₕ · lossₕ`, each with its own
/// reduction. It reports the metrics of every member, and each one's `loss`.
///
/// As a [`Loss`] and a [`Head`] it takes *joined* logits, with the members' side by side on the last
/// axis, and [`Labels::per_head`]. For logits that are apart, weights per logit, or outputs other
/// than the gradient, use [`compute_each`](Self::compute_each) and [`evaluate_each`](Self::evaluate_each).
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

    fn call(&self) -> Call<'_, T> {
        Call { logits: &self.logits, labels: &self.labels, weights: &self.weights }
    }
}

/// A member's part of the body: the mean of its batch losses, then its own body.
fn part_len<T: Real>(member: &dyn Head<T>) -> usize {
    member.state_len().saturating_sub(HEADER) + 2
}

/// Has `fold` add a batch to the member's own body and return the loss, then passes both.
fn fold_part<T: Real>(
    member: &dyn Head<T>,
    body: &mut &mut [Tally<T>],
    fold: impl FnOnce(&mut [Tally<T>]) -> Result<Reduced<T>>,
) -> Result<()> {
    let mut part = body.split_off_mut(..part_len(member)).ok_or(SHORT)?;
    let losses = next_mut(&mut part)?;
    fold(part).map(|loss| mean::add_one(losses, loss.value(), T::ONE))
}

impl<'a, T: Real> MultiHead<'a, T> {
    /// One or more heads with distinct names, each of weight 1.
    pub const fn new(members: &'a [&'a dyn Head<T>]) -> Self {
        Self { members, weights: None }
    }

    /// One weight per member, finite and not negative. A weight of 0 leaves its loss out.
    #[must_use]
    pub const fn head_weights(self, weights: &'a [T]) -> Self {
        Self { weights: Some(weights), ..self }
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
        self.check_options()?;
        Error::check_length("batches", batches.len(), self.members.len())?;
        if !outputs.is_empty() {
            Error::check_length("outputs", outputs.len(), self.members.len())?;
        }
        let mut total = Reduced::empty(Reduction::Sum);
        for (index, (member, batch)) in self.members.iter().zip(batches).enumerate() {
            let weight_grad_follows = outputs.get(index).is_some_and(|own| own.weight_grad.is_some());
            let loss = member.run(&batch.call(), &mut Outputs { weight_grad_follows, ..Outputs::new() })?;
            if let Some(outputs) = outputs.get(index) {
                outputs.check_lengths(
                    loss.count as usize,
                    batch.logits.shape.count(),
                    batch.weights.shape.count(),
                )?;
            }
            self.add_term(&mut total, index, &loss);
        }
        for (index, ((member, batch), outputs)) in self.members.iter().zip(batches).zip(outputs).enumerate() {
            let outputs = &mut outputs.reborrow();
            for slot in [&mut outputs.grad, &mut outputs.weight_grad] {
                *slot = slot.take().and_then(|grad| scaled(grad, self.weight(index)));
            }
            member.run(&batch.call(), outputs)?;
        }
        Ok(total)
    }

    /// Folds one batch per member into `state`, and returns their loss.
    ///
    /// # Errors
    /// As [`Head::evaluate`].
    pub fn evaluate_each(&self, batches: &[Batch<'_, T>], state: &mut [Tally<T>]) -> Result<Reduced<T>> {
        open_mut(self, state, |mut body| {
            let total = self.compute_each(batches, &mut [])?;
            for (&member, batch) in self.members.iter().zip(batches) {
                fold_part(member, &mut body, |body| {
                    let loss = member.run(&batch.call(), &mut Outputs::new())?;
                    member.fold(&batch.call(), &loss, body).map(|()| loss)
                })?;
            }
            Ok(total)
        })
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
        let (logits, _) = shaped(&logits.into(), self.logits_dimension())?;
        let columns =
            self.columns(&logits).find(|columns| columns.member.name() == Some(name)).ok_or(NO_MEMBER)?;
        let shape = logits.shape.with_last(columns.width);
        Error::check_length("out", out.len(), shape.count())?;
        columns.gather(0, out);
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
        self.weights.map_or(Operand::all(T::ONE), Operand::each).get(index)
    }

    /// The members are the terms of the sum: what it counts, and whose weights it adds up.
    fn add_term(&self, total: &mut Reduced<T>, index: usize, loss: &Reduced<T>) {
        let weight = self.weight(index);
        total.sum = total.sum.merge(Total::of(loss.value().weighted(weight)));
        total.weight = total.weight.merge(Total::of(weight));
        total.nonzero += u64::from(!weight.is_zero());
        total.count += 1;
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

    /// Each member's place in the joined logits, whose last axis is known to fit.
    fn columns<'c>(&'c self, logits: &'c Logits<'c, T>) -> impl Iterator<Item = Columns<'c, T>> {
        let stride = self.logits_dimension();
        self.members.iter().scan(0, move |next, &member| {
            let (first, width) = (*next, member.logits_dimension());
            *next += width;
            Some(Columns { member, logits, stride, first, width })
        })
    }

    /// Calls `visit` with each member's index, place, labels and weights.
    #[inline(always)]
    fn each_joined(
        &self,
        call: &Call<'_, T>,
        mut visit: impl FnMut(usize, &Columns<'_, T>, &Labels<'_, T>, &Weights<'_, T>) -> Result<()>,
    ) -> Result<()> {
        let (logits, examples) = shaped(call.logits, self.logits_dimension())?;
        let Given::PerHead(labels) = call.labels.given else {
            return Err(Error::new(
                ErrorKind::Label,
                "labels",
                "must be `Labels::per_head` for a multi-head",
            ));
        };
        Error::check_length("labels", labels.len(), self.members.len())?;
        for (index, (columns, (labels, weights))) in self.columns(&logits).zip(labels).enumerate() {
            visit(
                index,
                &columns,
                labels,
                &weights.as_ref().unwrap_or(call.weights).over_examples(&examples),
            )?;
        }
        Ok(())
    }
}

const NO_MEMBER: Error = Error::new(ErrorKind::InvalidOption, "name", "is not that of a member");

/// `None`, with zeros recorded, for a factor of zero, which must hide even a NaN.
fn scaled<T: Real>(mut grad: Grad<'_, T>, factor: T) -> Option<Grad<'_, T>> {
    if factor.is_zero() {
        grad.zero();
        return None;
    }
    Some(grad.scale(factor))
}

impl<T: Real> Loss<T> for MultiHead<'_, T> {}

impl<T: Real> Compute<T> for MultiHead<'_, T> {
    fn run(&self, call: &Call<'_, T>, outputs: &mut Outputs<'_, T>) -> Result<Reduced<T>> {
        self.check_options()?;
        if outputs.losses.is_some() || outputs.upstream.is_some() || outputs.weight_grad.is_some() {
            let problem = "can be only the gradient for joined logits; use `compute_each`";
            return Err(Error::new(ErrorKind::Unsupported, "outputs", problem));
        }
        self.check(call)?;
        outputs.check_lengths(0, call.logits.shape.count(), 0)?;
        let mut total = Reduced::empty(Reduction::Sum);
        self.each_joined(call, |index, columns, labels, weights| {
            columns.forward(labels, weights, None).map(|loss| self.add_term(&mut total, index, &loss))
        })?;
        if let Some(grad) = &mut outputs.grad {
            self.each_joined(call, |index, columns, labels, weights| {
                columns.backward(labels, weights, self.weight(index), grad)
            })?;
        }
        Ok(total)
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
            signature.add_all(member.name().unwrap_or_default().bytes().map(usize::from));
            member.describe(signature)
        })
    }

    fn describe_options(&self, signature: &mut Signature, _: bool) {
        for (index, member) in self.members.iter().enumerate() {
            signature.add_real(self.weight(index));
            member.describe_options(signature, true);
        }
    }

    #[inline(never)]
    fn check(&self, call: &Call<'_, T>) -> Result<()> {
        self.each_joined(call, |_, columns, labels, weights| columns.check(labels, weights))
    }

    fn fold(&self, call: &Call<'_, T>, _: &Reduced<T>, mut body: &mut [Tally<T>]) -> Result<()> {
        self.each_joined(call, |_, columns, labels, weights| {
            fold_part(columns.member, &mut body, |body| columns.forward(labels, weights, Some(body)))
        })
    }

    fn tell<'a>(&'a self, mut body: &[Tally<T>], reporter: &mut Reporter<'a, '_, T>) -> Option<()> {
        for &member in self.members {
            let mut part = body.split_off(..part_len(member))?;
            reporter.head = member.name();
            let sums = next(&mut part)?;
            reporter.put(Metric::Loss, || mean::value(sums));
            member.tell(part, reporter)?;
        }
        Some(())
    }

    fn members(&self) -> &[&dyn Head<T>] {
        self.members
    }
}
