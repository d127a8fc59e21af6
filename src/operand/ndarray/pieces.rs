//! Reads and writes a view with gaps. Safe Rust has no slice that spans one, since the gaps may be
//! borrowed by someone else, so the view is taken a piece at a time.

use crate::error::{Error, ErrorKind, InRange, Result, impossible};
use crate::operand::Real;
use core::ops::Range;
use ndarray::{ArrayBase, ArrayView, ArrayViewMut, Axis, Dimension, Ix3, RawData, Slice, ViewRepr};

/// Narrows a view, which must have an element at `index` in row-major order, to the largest piece
/// around it that is contiguous, or else to its lane along the last axis. Returns its index there.
fn narrow<S: RawData, D: Dimension>(view: &mut ArrayBase<S, D>, mut index: usize) -> usize {
    debug_assert!(index < view.len());
    for axis in (0..view.ndim().saturating_sub(1)).map(Axis) {
        if view.is_standard_layout() {
            break;
        }
        let inner = view.len() / view.len_of(axis);
        view.collapse_axis(axis, index / inner);
        index %= inner;
    }
    index
}

/// Narrows a lane to these of its elements.
fn cut<S: RawData, D: Dimension>(lane: &mut ArrayBase<S, D>, range: Range<usize>) {
    lane.slice_axis_inplace(Axis(lane.ndim() - 1), Slice::from(range));
}

/// The elements in `range`, if they are neighbours.
pub(super) fn lend<'a, A, D: Dimension>(
    mut view: ArrayView<'a, A, D>,
    range: Range<usize>,
) -> Option<&'a [A]> {
    let first = (range.start < view.len()).then(|| narrow(&mut view, range.start))?;
    view.to_slice()?.get(first..)?.get(..range.len())
}

/// Fills `out` from the elements from `start` on. `convert` gets neighbours, and as many slots.
pub(super) fn read<A, D: Dimension, E>(
    view: ArrayView<'_, A, D>,
    start: usize,
    out: &mut [E],
    convert: impl Fn(&[A], &mut [E]),
) {
    if start + out.len() > view.len() {
        return impossible(());
    }
    let mut done = 0;
    while done < out.len() {
        let mut piece = view.clone();
        let first = narrow(&mut piece, start + done);
        let len = (piece.len() - first).min(out.len() - done);
        let slots = out.part_mut(done..done + len);
        if let Some(values) = piece.to_slice() {
            convert(values.part(first..first + len), slots);
        } else {
            cut(&mut piece, first..first + len);
            for (value, slot) in piece.iter().zip(slots) {
                convert(core::slice::from_ref(value), core::slice::from_mut(slot));
            }
        }
        done += len;
    }
}

/// A gradient with gaps. `ArrayViewMut` leaves the last parameter to a projection, through which a
/// type that holds it would be invariant in its lifetime.
pub(in crate::operand) type Scattered<'a, T> = ArrayBase<ViewRepr<&'a mut T>, Ix3, T>;

/// The same elements in the same order, on three axes.
pub(super) fn merged<T, D: Dimension>(view: ArrayViewMut<'_, T, D>) -> Result<Scattered<'_, T>> {
    let mut view = view.into_dyn();
    for outer in (0..view.ndim().saturating_sub(1)).rev() {
        if view.merge_axes(Axis(outer), Axis(outer + 1)) {
            view.index_axis_inplace(Axis(outer), 0);
        }
    }
    while view.ndim() < 3 {
        view.insert_axis_inplace(Axis(0));
    }
    let problem = "has more than three axes that do not merge; write to a new `Array::zeros(shape)`, then `assign` that";
    view.into_dimensionality().map_err(|_| Error::new(ErrorKind::Unsupported, "output array", problem))
}

/// Stores `values` as the elements from `start` on, or adds them to those.
pub(in crate::operand) fn write<T: Real>(
    view: &mut Scattered<'_, T>,
    start: usize,
    values: &[T],
    accumulate: bool,
) {
    if start + values.len() > view.len() {
        return impossible(());
    }
    let store = |(slot, &value): (&mut T, &T)| *slot = if accumulate { value + *slot } else { value };
    let mut done = 0;
    while done < values.len() {
        let mut piece = view.view_mut();
        let first = narrow(&mut piece, start + done);
        let len = (piece.len() - first).min(values.len() - done);
        let values = values.part(done..done + len);
        if let Some(slots) = piece.as_slice_mut() {
            slots.part_mut(first..first + len).iter_mut().zip(values).for_each(store);
        } else {
            cut(&mut piece, first..first + len);
            piece.iter_mut().zip(values).for_each(store);
        }
        done += len;
    }
}

/// The elements before `index` and the others, if that is a cut across the outermost axis.
#[cfg(feature = "rayon")]
pub(in crate::operand) fn split_at<'a, T>(
    view: &'a mut Scattered<'_, T>,
    index: usize,
) -> Option<[Scattered<'a, T>; 2]> {
    let axis = Axis(view.shape().iter().position(|&size| size > 1)?);
    let inner = view.len() / view.len_of(axis);
    (index < view.len() && index.is_multiple_of(inner))
        .then(|| view.view_mut().split_at(axis, index / inner).into())
}
