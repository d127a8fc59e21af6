//! The course of a call, for every head but the multi-head: one plan, for its loss and its metrics.

use super::evaluation::Opened;
use super::labels::{Labelling, with_numbers};
use super::options::Options;
use crate::error::{Assured, Error, Result};
use crate::loss::driver::{Plan, Takes, planned};
use crate::loss::{Call, Loss, Reduced, Writes};
use crate::metric::Tally;
use crate::operand::{Given, LAST_AXIS, Real, Shape};

/// What differs from one such head to the next. Its *body* is its state after the common header.
pub(super) trait Single<T: Real> {
    fn labelling(&self) -> Labelling;
    fn common(&self) -> &Options<'_, T>;
    fn check_options(&self) -> Result<()>;

    /// The label of examples that count as having no weight.
    fn ignored(&self) -> Option<i64> {
        None
    }

    /// Its own loss, which refuses bad labels.
    fn standard_loss(&self, plan: &Plan<'_, T>, outputs: &mut Writes<'_, '_, T>) -> Result<Reduced<T>>;

    /// Refuses the labels that the standard loss would, ahead of a custom one.
    fn check_labels(&self, plan: &Plan<'_, T>) -> Result<()>;

    /// Adds a batch that the loss has accepted. `None` if the body is too short, which its callers rule out.
    fn add_metrics(&self, plan: &Plan<'_, T>, loss: &Reduced<T>, body: &mut [Tally<T>]) -> Option<()>
    where
        Self: Sized;
}

/// What an evaluation does with a batch that the loss has accepted.
type Metrics<'a, T> = &'a mut dyn FnMut(&Plan<'_, T>, &Reduced<T>);

/// One call of a head. The course below is compiled once for all heads.
struct Errand<'a, 'w, 'g, T> {
    head: &'a dyn Single<T>,
    outputs: &'a mut Writes<'w, 'g, T>,
    metrics: Option<Metrics<'a, T>>,
}

/// `Compute::run`.
#[inline(always)]
pub(super) fn run<T: Real>(
    head: &impl Single<T>,
    call: &Call<'_, T>,
    outputs: &mut Writes<'_, '_, T>,
) -> Result<Reduced<T>> {
    Errand { head, outputs, metrics: None }.run(call)
}

/// `Evaluate::add_batch`.
#[inline(always)]
pub(super) fn add_batch<T: Real>(
    head: &impl Single<T>,
    call: &Call<'_, T>,
    state: &mut Opened<'_, T>,
) -> Result<Reduced<T>> {
    let metrics: Metrics<'_, T> = &mut |plan, loss| head.add_metrics(plan, loss, state.accept()).assured();
    Errand { head, outputs: &mut Writes::none(), metrics: Some(metrics) }.run(call)
}

impl<T: Real> Errand<'_, '_, '_, T> {
    /// Gives the operands the shapes that the head reads them in, and numbers as labels.
    #[inline(never)]
    fn run(&mut self, call: &Call<'_, T>) -> Result<Reduced<T>> {
        let (head, shapes) = (self.head, Shapes::of(self.head, call));
        let shapes = shapes.as_ref().map_err(|error| *error)?;
        let call = &Call {
            shape: &shapes.logits,
            label_shape: if shapes.labels_fit_logits { &shapes.logits } else { call.label_shape },
            weight_shape: &shapes.weights,
            leading_weights: true,
            axis: shapes.axis,
            reduction: call.reduction.or(Some(&head.common().reduction)),
            ..*call
        };
        with_numbers(head.common(), head.labelling(), call, &mut move |call| self.plan_and_run(call))
    }

    #[inline(never)]
    fn plan_and_run(&mut self, call: &Call<'_, T>) -> Result<Reduced<T>> {
        let plan = match self.head.labelling() {
            Labelling::Dense => Plan::elements(call, Takes::Numbers),
            Labelling::DenseOrLists => Plan::classes(call, LAST_AXIS, Takes::Numbers),
            Labelling::Classes => Plan::classes(call, LAST_AXIS, Takes::Ids),
        };
        planned(plan, |plan| {
            plan.ignored = self.head.ignored();
            if self.metrics.is_some() { self.loss_and_metrics(plan) } else { self.loss(plan) }
        })
    }

    #[inline(never)]
    fn loss_and_metrics(&mut self, plan: &Plan<'_, T>) -> Result<Reduced<T>> {
        let result = self.loss(plan);
        if let (Some(metrics), Ok(loss)) = (&mut self.metrics, &result) {
            metrics(plan, loss);
        }
        result
    }

    #[inline(always)]
    fn loss(&mut self, plan: &Plan<'_, T>) -> Result<Reduced<T>> {
        match self.head.common().custom {
            None => self.head.standard_loss(plan, self.outputs),
            Some(custom) => self.custom_loss(custom.0, plan),
        }
    }

    #[inline(never)]
    fn custom_loss(&mut self, custom: &dyn Loss<T>, plan: &Plan<'_, T>) -> Result<Reduced<T>> {
        self.head.check_labels(plan)?;
        // A loss over rows would take integer labels for class ids.
        let dense = plan.dense().map(|&labels| Given::Dense(labels));
        custom.run(&Call { labels: dense.as_ref().unwrap_or(plan.call.labels), ..*plan.call }, self.outputs)
    }
}

/// The logits' shape with the head's dimension on an axis of its own, and the index of that axis.
#[inline(never)]
pub(super) fn shaped(shape: &Shape, axis: isize, dimension: usize) -> Result<(Shape, usize)> {
    let shaped = match shape.sizes() {
        &[examples] if dimension == 1 && axis != 0 => Shape::matrix(examples, 1),
        _ => *shape,
    };
    match shaped.axis(axis) {
        Some(index) if shaped.size(index) == dimension => Ok((shaped, index)),
        _ if axis == LAST_AXIS => Err(Error::shape(
            "logits",
            shape.sizes(),
            "the head's dimension on the last axis,",
            Some(&[dimension]),
        )),
        Some(_) => Err(Error::shape(
            "logits",
            shape.sizes(),
            "the head's dimension on its axis,",
            Some(&[dimension]),
        )),
        None => Err(crate::operand::no_such_axis(axis)),
    }
}

/// The shapes of a call as a head reads them.
struct Shapes {
    logits: Shape,
    weights: Shape,
    axis: isize,
    /// Whether the labels are one per example, where that is also one per logit.
    labels_fit_logits: bool,
}

impl Shapes {
    #[inline(never)]
    fn of<T: Real>(head: &dyn Single<T>, call: &Call<'_, T>) -> Result<Self> {
        head.check_options()?;
        let options = head.common();
        let (logits, axis) = shaped(call.shape, call.axis_or_own(options.axis), options.dimension)?;
        let (examples, given) = (logits.without(axis), call.weight_shape);
        Ok(Self {
            logits,
            weights: if given.has_spare_axis(axis, &examples) { given.without(axis) } else { *given },
            axis: if axis + 1 == logits.rank() { LAST_AXIS } else { axis.cast_signed() },
            labels_fit_logits: head.labelling() != Labelling::Classes
                && options.dimension == 1
                && !matches!(call.labels, Given::Lists(..))
                && call.label_shape.is_one_per_row(axis, &examples),
        })
    }
}
