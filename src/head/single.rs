//! The course of a call, for every head but the multi-head: one plan, for its loss and its metrics.

use super::labels::{Labelling, with_numbers};
use super::options::Options;
use crate::error::{Error, Result};
use crate::loss::driver::{Plan, Takes, planned};
use crate::loss::{Call, Loss, Reduced, Writes};
use crate::metric::Tally;
use crate::operand::{Given, LAST_AXIS, Real, Shape};

/// What differs from one such head to the next. Its *body* is its state after the common header.
pub(super) trait Single<T: Real> {
    const LABELLING: Labelling;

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

    /// Adds a batch that the loss has accepted, and so fails only before it writes.
    fn add_metrics(&self, plan: &Plan<'_, T>, loss: &Reduced<T>, body: &mut [Tally<T>]) -> Result<()>;
}

/// `Compute::run`.
#[inline(always)]
pub(super) fn run<T: Real, H: Single<T>>(
    head: &H,
    call: &Call<'_, T>,
    outputs: &mut Writes<'_, '_, T>,
) -> Result<Reduced<T>> {
    with_plan(head, call, &mut |plan| loss(head, plan, outputs))
}

/// `Evaluate::add_batch`.
#[inline(always)]
pub(super) fn add_batch<T: Real, H: Single<T>>(
    head: &H,
    call: &Call<'_, T>,
    body: &mut [Tally<T>],
) -> Result<Reduced<T>> {
    with_plan(head, call, &mut |plan| {
        let mut result = loss_alone(head, plan);
        if let Ok(loss) = &result
            && let Err(error) = head.add_metrics(plan, loss, body)
        {
            result = Err(error);
        }
        result
    })
}

#[inline(never)]
fn loss_alone<T: Real>(head: &impl Single<T>, plan: &Plan<'_, T>) -> Result<Reduced<T>> {
    loss(head, plan, &mut Writes::none())
}

#[inline(always)]
fn loss<T: Real, H: Single<T>>(
    head: &H,
    plan: &Plan<'_, T>,
    outputs: &mut Writes<'_, '_, T>,
) -> Result<Reduced<T>> {
    match head.common().custom {
        None => head.standard_loss(plan, outputs),
        Some(custom) => custom_loss(head, custom.0, plan, outputs),
    }
}

#[inline(never)]
fn custom_loss<T: Real>(
    head: &impl Single<T>,
    custom: &dyn Loss<T>,
    plan: &Plan<'_, T>,
    outputs: &mut Writes<'_, '_, T>,
) -> Result<Reduced<T>> {
    head.check_labels(plan)?;
    // A loss over rows would take integer labels for class ids.
    let dense = plan.dense().map(|&labels| Given::Dense(labels));
    let call = &Call { labels: dense.as_ref().unwrap_or(plan.call.labels), ..*plan.call };
    custom.run(call, outputs)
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
    fn of<T: Real>(options: &Options<'_, T>, labelling: Labelling, call: &Call<'_, T>) -> Result<Self> {
        let (logits, axis) = shaped(call.shape, call.axis_or_own(options.axis), options.dimension)?;
        let (examples, given) = (logits.without(axis), call.weight_shape);
        Ok(Self {
            logits,
            weights: if given.has_spare_axis(axis, &examples) { given.without(axis) } else { *given },
            axis: if axis + 1 == logits.rank() { LAST_AXIS } else { axis.cast_signed() },
            labels_fit_logits: labelling != Labelling::Classes
                && options.dimension == 1
                && !matches!(call.labels, Given::Lists(_))
                && call.label_shape.is_one_per_row(axis, &examples),
        })
    }
}

type Task<'a, T> = &'a mut dyn FnMut(&Plan<'_, T>) -> Result<Reduced<T>>;

/// Validates the call, and runs `task` on its plan.
#[inline(always)]
fn with_plan<T: Real, H: Single<T>>(head: &H, call: &Call<'_, T>, task: Task<'_, T>) -> Result<Reduced<T>> {
    match head.check_options() {
        Ok(()) => plan_and_run(head.common(), H::LABELLING, head.ignored(), call, task),
        Err(error) => Err(error),
    }
}

#[inline(never)]
fn plan_and_run<T: Real>(
    options: &Options<'_, T>,
    labelling: Labelling,
    ignored: Option<i64>,
    call: &Call<'_, T>,
    task: Task<'_, T>,
) -> Result<Reduced<T>> {
    let shapes = Shapes::of(options, labelling, call);
    let shapes = shapes.as_ref().map_err(|error| *error)?;
    let call = &Call {
        shape: &shapes.logits,
        label_shape: if shapes.labels_fit_logits { &shapes.logits } else { call.label_shape },
        weight_shape: &shapes.weights,
        leading_weights: true,
        axis: shapes.axis,
        reduction: call.reduction.or(Some(&options.reduction)),
        ..*call
    };
    with_numbers(&options.names, options.dimension, labelling, call, &mut |call| {
        let plan = match labelling {
            Labelling::Dense => Plan::elements(call, Takes::Numbers),
            Labelling::DenseOrLists => Plan::classes(call, LAST_AXIS, Takes::Numbers),
            Labelling::Classes => Plan::classes(call, LAST_AXIS, Takes::Ids),
        };
        planned(plan, |plan| {
            plan.ignored = ignored;
            task(plan)
        })
    })
}
