//! Turns names into ids, and lists into zeros and ones, as a loss wants them.

use super::memo::{self, Memo};
use super::multi_hot::MultiHot;
use super::names::Names;
use super::options::Options;
use crate::error::{Error, ErrorKind, InRange, Result};
use crate::loss::{Call, Reduced};
use crate::operand::{
    Broadcast, Expanded, Given, LAST_AXIS, LabelLists, Labels, Reader, Real, Shape, Source, View,
};
use core::any::Any;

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

type Read<T> = fn(&Options<'_, T>, Labelling, &Call<'_, T>, Task<'_, T>) -> Result<Reduced<T>>;

impl<'a, T: Real> Labels<'a, T> {
    /// One class name per example, for a [head](crate::head) with a vocabulary.
    ///
    /// ```
    /// use losskit::{Labels, Loss, Weights, head::Binary};
    /// let head = Binary::new().vocabulary(&["ham", "spam"]);
    /// let loss = |labels| head.forward(&[2.0, -1.0], labels, Weights::ONE);
    /// assert_eq!(loss(Labels::names(&["spam", "ham"]))?, loss(Labels::classes(&[1, 0]))?);
    /// # Ok::<(), losskit::Error>(())
    /// ```
    pub fn names(names: impl Into<View<'a, &'a str>>) -> Self {
        let View { data, shape } = names.into();
        Self { given: Given::Names(data, Reader(const { &(read_names as Read<T>) })), shape }
    }

    /// One [list of classes](LabelLists) per example, for a [`MultiLabel`](crate::head::MultiLabel) head.
    pub const fn lists(lists: &'a LabelLists<'a>) -> Self {
        Self {
            given: Given::Lists(lists, Reader(const { &(read_lists as Read<T>) })),
            shape: Shape::vector(lists.examples()),
        }
    }
}

/// Runs `task` on the call with labels that are numbers, where the head takes those that it has.
#[inline(always)]
pub(super) fn with_numbers<T: Real>(
    options: &Options<'_, T>,
    labelling: Labelling,
    call: &Call<'_, T>,
    task: Task<'_, T>,
) -> Result<Reduced<T>> {
    match reader_of(call.labels) {
        Some(read) => read(options, labelling, call, task),
        None => task(call),
    }
}

#[inline(never)]
fn reader_of<T: Real>(labels: &Given<'_, T>) -> Option<Read<T>> {
    let (Given::Names(_, reader) | Given::Lists(_, reader)) = labels else { return None };
    let read = <dyn Any>::downcast_ref(reader.0);
    debug_assert!(read.is_some());
    read.copied()
}

fn read_names<T: Real>(
    Options { names: vocabulary, dimension, .. }: &Options<'_, T>,
    labelling: Labelling,
    call: &Call<'_, T>,
    task: Task<'_, T>,
) -> Result<Reduced<T>> {
    // In a multi-label head a name says that its class is present; its id is not the label.
    let takes_names = labelling == Labelling::Classes || (labelling == Labelling::Dense && *dimension == 1);
    let (&Given::Names(names, _), true) = (call.labels, takes_names) else { return task(call) };
    if memo::pays_for(*dimension) && matches!(vocabulary, Names::Listed(_)) {
        with_noted_ids(vocabulary, names, call, task)
    } else {
        with_ids(vocabulary, names, &|index| vocabulary.id(names.element(index)).ok(), call, task)
    }
}

fn read_lists<T: Real>(
    options: &Options<'_, T>,
    labelling: Labelling,
    call: &Call<'_, T>,
    task: Task<'_, T>,
) -> Result<Reduced<T>> {
    let (&Given::Lists(lists, _), Labelling::DenseOrLists) = (call.labels, labelling) else {
        return task(call);
    };
    let lists = &MultiHot { lists, names: &options.names, classes: options.dimension };
    if memo::pays_for(lists.classes) {
        with_noted_matrix(lists, call, task)
    } else {
        with_matrix(lists, call, task)
    }
}

type IdAt<'a> = &'a (dyn Fn(usize) -> Option<usize> + Sync + core::panic::RefUnwindSafe);

#[cfg_attr(hosted, inline(never))]
#[cfg_attr(not(hosted), inline(always))]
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

#[inline(always)]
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
