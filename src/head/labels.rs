//! Turns names into ids, and lists into zeros and ones, as a loss wants them.

use super::memo::{self, Memo};
use super::multi_hot::MultiHot;
use super::names::Names;
use crate::error::{Error, ErrorKind, Result};
use crate::loss::{Call, Reduced};
use crate::operand::{Broadcast, Expanded, Given, LAST_AXIS, Real, Shape, Source};

/// How a head's labels lie over its logits.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Labelling {
    /// One per logit.
    Dense,
    /// Weights are then only per example.
    DenseOrLists,
    /// One per example.
    Classes,
}

type Task<'a, T> = &'a mut dyn FnMut(&Call<'_, T>) -> Result<Reduced<T>>;

/// Runs `task` on the call with labels that are numbers, where the head takes those that it has.
#[inline(always)]
pub(super) fn with_numbers<T: Real>(
    vocabulary: &Names<'_>,
    classes: usize,
    labelling: Labelling,
    call: &Call<'_, T>,
    task: Task<'_, T>,
) -> Result<Reduced<T>> {
    // In a multi-label head a name says that its class is present; its id is not the label.
    let takes_names = labelling == Labelling::Classes || (labelling == Labelling::Dense && classes == 1);
    let has_memo = memo::pays_for(classes);
    match *call.labels {
        Given::Names(names) if takes_names && has_memo && matches!(vocabulary, Names::Listed(_)) => {
            with_noted_ids(vocabulary, names, call, task)
        }
        Given::Names(names) if takes_names => {
            with_ids(vocabulary, names, &|index| vocabulary.id_at(names, index).ok(), call, task)
        }
        Given::Lists(lists) if labelling == Labelling::DenseOrLists => {
            let lists = &MultiHot { lists, names: vocabulary, classes };
            if has_memo { with_noted_matrix(lists, call, task) } else { with_matrix(lists, call, task) }
        }
        _ => task(call),
    }
}

type IdAt<'a> = &'a (dyn Fn(usize) -> Option<usize> + Sync + core::panic::RefUnwindSafe);

#[inline(never)]
fn with_ids<T: Real>(
    vocabulary: &Names<'_>,
    names: &[&str],
    id_at: IdAt<'_>,
    call: &Call<'_, T>,
    task: Task<'_, T>,
) -> Result<Reduced<T>> {
    check_names(vocabulary, names, id_at, call)?;
    let fill = |start: usize, out: &mut [i64]| {
        (start..).zip(out).for_each(|(index, id)| *id = id_at(index).map_or(-1, |id| id as i64));
    };
    task(&Call { labels: &Given::computed_ids(Source::computed(&fill)), ..*call })
}

/// A function of its own, so that only its callers have a memo on the stack.
#[inline(never)]
fn with_noted_ids<T: Real>(
    vocabulary: &Names<'_>,
    names: &[&str],
    call: &Call<'_, T>,
    task: Task<'_, T>,
) -> Result<Reduced<T>> {
    let memo = Memo::new();
    with_ids(
        vocabulary,
        names,
        &|index| memo.with(|notes| vocabulary.noted_id(notes, names, index)),
        call,
        task,
    )
}

#[inline(never)]
fn check_names<T: Real>(
    vocabulary: &Names<'_>,
    names: &[&str],
    id_at: IdAt<'_>,
    call: &Call<'_, T>,
) -> Result<()> {
    let (axis, examples, weights) = examples_of(call)?;
    if !call.label_shape.is_one_per_row(axis, &examples) {
        return Err(Error::shape(
            "labels",
            call.label_shape.sizes(),
            "one name per example,",
            Some(examples.sizes()),
        ));
    }
    weights.try_each_present(names.len(), |index, _| match id_at(index) {
        Some(_) => Ok(()),
        None => vocabulary.id_at(names, index).map(drop),
    })
}

#[inline(never)]
fn with_matrix<T: Real>(lists: &MultiHot<'_>, call: &Call<'_, T>, task: Task<'_, T>) -> Result<Reduced<T>> {
    check_lists(lists, call, &|_| false)?;
    let fill = |start, out: &mut [T]| lists.fill(start, out);
    task(&Call {
        labels: &Given::Dense(Source::computed(&fill)),
        label_shape: call.shape,
        labels_were_lists: true,
        ..*call
    })
}

#[inline(never)]
fn with_noted_matrix<T: Real>(
    lists: &MultiHot<'_>,
    call: &Call<'_, T>,
    task: Task<'_, T>,
) -> Result<Reduced<T>> {
    let (memo, len) = (Memo::new(), call.shape.count());
    memo.with(|notes| check_lists(lists, call, &|index| lists.noted_class(notes, index).is_some()))?;
    let fill = |start, out: &mut [T]| memo.with(|notes| lists.fill_from_notes(notes, len, start, out));
    task(&Call {
        labels: &Given::Dense(Source::computed(&fill)),
        label_shape: call.shape,
        labels_were_lists: true,
        ..*call
    })
}

/// Refuses a list that names no class, unless its weight is zero. Items that are `known` to be
/// classes need no look.
#[inline(never)]
fn check_lists<T: Real>(
    lists: &MultiHot<'_>,
    call: &Call<'_, T>,
    known: &dyn Fn(usize) -> bool,
) -> Result<()> {
    if call.axis != LAST_AXIS {
        return Err(Error::new(
            ErrorKind::Unsupported,
            "labels",
            "are lists, which need the classes on the last axis",
        ));
    }
    let (_, examples, weights) = examples_of(call)?;
    Error::check_length("label lists", call.label_shape.count(), examples.count())?;
    weights.try_each_present(examples.count(), |example, _| lists.check(example, known))
}

/// The class axis, the shape of the examples, and their weights.
fn examples_of<'a, T: Real>(call: &Call<'a, T>) -> Result<(usize, Shape, Expanded<'a, T>)> {
    let axis = call.shape.class_axis(call.axis)?;
    let examples = call.shape.without(axis);
    let layout = Broadcast::of_weights(call.weight_shape, true, &examples)
        .ok_or_else(|| call.weight_shape.misfit(true, &examples))?;
    Ok((axis, examples, Expanded { source: call.weights, layout }))
}
