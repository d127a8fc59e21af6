//! All the memory that a sweep needs for its batch, taken before the sweep changes anything.

use super::stack::{Pass, Scratch, Stack};
use crate::error::Result;
use crate::model::memory::{BATCH, reserve};
use crate::operand::Real;
use std::vec::Vec;

impl<T: Real> Stack<T> {
    fn widths(&self) -> impl Iterator<Item = usize> {
        self.layers.iter().map(|layer| layer.dense.outputs())
    }

    pub(super) fn room_for_forward(&self, pass: &mut Pass<T>, rows: usize) -> Result<()> {
        let depth = self.layers.len();
        pass.values.resize_with(depth + 1, Vec::new);
        pass.slopes.resize_with(depth - 1, Vec::new);
        let widths = [self.inputs()].into_iter().chain(self.widths()).chain(self.widths());
        let reserved = reserve_each(buffers(pass), widths, rows);
        if reserved.is_err() {
            // A smaller batch may need what this one took before it was refused.
            buffers(pass).for_each(Vec::shrink_to_fit);
        }
        reserved
    }

    pub(super) fn room_for_backward(&self, scratch: &mut Scratch<T>, rows: usize) -> Result<()> {
        reserve_each(&mut scratch.deltas, self.widths(), rows)
    }

    pub(super) fn room_for_mixed(&self, scratch: &mut Scratch<T>, rows: usize) -> Result<()> {
        self.room_for_backward(scratch, rows)?;
        let widest = self.layers.iter().fold(0, |widest, layer| layer.dense.inputs().max(widest));
        reserve_each(&mut scratch.spare, [widest; 2], rows)
    }
}

/// The input, each layer's output, and then each layer's slopes or, for the last, its ports.
fn buffers<T>(pass: &mut Pass<T>) -> impl Iterator<Item = &mut Vec<T>> {
    pass.values.iter_mut().chain(&mut pass.slopes).chain([&mut pass.ports])
}

fn reserve_each<'a, T: 'a>(
    buffers: impl IntoIterator<Item = &'a mut Vec<T>>,
    widths: impl IntoIterator<Item = usize>,
    rows: usize,
) -> Result<()> {
    let mut pairs = buffers.into_iter().zip(widths);
    pairs.try_for_each(|(buffer, width)| reserve(BATCH, buffer, rows.saturating_mul(width)))
}
