//! The sweeps through the layers. The caller has checked every length, and made [room](super::room).
//!
//! Layer `l` computes `zₗ = aₗ·Kₗ + bₗ`, and below the last `aₗ₊₁ = mask ⊙ f(zₗ)`.

use super::activation::{Activation, scale_each};
use crate::math::Values;
use crate::model::{Dense, Random};
use crate::operand::{Real, Sink, View};
use crate::product::{Matrix, Plain, multiply, sum_rows};
use core::ops::Range;
use std::vec;
use std::vec::Vec;

#[derive(Clone, Copy)]
pub(super) struct Layer {
    pub(super) dense: Dense,
    /// Where its parameters start among the network's.
    pub(super) start: usize,
}

impl Layer {
    pub(super) fn kernel(&self) -> Range<usize> {
        self.start..self.bias().start
    }

    pub(super) fn bias(&self) -> Range<usize> {
        let end = self.start + self.dense.parameter_count();
        end - self.dense.outputs()..end
    }

    /// Rows of `z`, or of anything as wide: a delta, or the kernel.
    fn matrix<'a, T>(&self, values: &'a [T]) -> Plain<'a, T> {
        matrix(values, self.dense.outputs())
    }

    /// Adds `aᵀ·delta` to the kernel's gradient.
    fn add_to_kernel<T: Real>(&self, a: &[T], delta: &[T], gradient: &mut [T]) {
        let a = matrix(a, self.dense.inputs()).transposed();
        multiply(a, self.matrix(delta), Sink::accumulate(&mut gradient[self.kernel()]));
    }

    pub(super) fn add_gradient<T: Real>(&self, a: &[T], delta: &[T], gradient: &mut [T]) {
        self.add_to_kernel(a, delta, gradient);
        sum_rows(delta, Sink::accumulate(&mut gradient[self.bias()]));
    }
}

/// What a slot keeps of a forward pass.
#[derive(Clone, Default)]
pub(super) struct Pass<T> {
    pub(super) rows: usize,
    /// The width of input 0.
    pub(super) data_width: usize,
    /// Whether the parameters are still those that it ran with.
    pub(super) current: bool,
    /// The probability with which a unit stayed.
    keep: T,
    /// Whether a forward pass has run in the slot.
    pub(super) used: bool,
    /// `aₗ`, then the last `z`.
    pub(super) values: Vec<Vec<T>>,
    /// `∂aₗ₊₁/∂zₗ`, dropout included.
    pub(super) slopes: Vec<Vec<T>>,
    /// The last `z` again, one port after another.
    pub(super) ports: Vec<T>,
}

/// Buffers that all slots share.
#[derive(Clone)]
pub(super) struct Scratch<T> {
    /// The gradient of each `zₗ`.
    pub(super) deltas: Vec<Vec<T>>,
    /// The slot whose `Σ port 0` the deltas belong to. A gradient penalty asks for them twice.
    pub(super) unit_slot: Option<usize>,
    pub(super) spare: [Vec<T>; 2],
}

impl<T: Real> Scratch<T> {
    pub(super) fn new(layers: usize) -> Self {
        Self { deltas: vec![Vec::new(); layers], unit_slot: None, spare: Default::default() }
    }
}

/// The function itself.
#[derive(Clone)]
pub(super) struct Stack<T> {
    pub(super) layers: Vec<Layer>,
    pub(super) ports: Vec<usize>,
    pub(super) activation: Activation<T>,
    pub(super) dropout: T,
    pub(super) parameters: Vec<T>,
}

impl<T: Real> Stack<T> {
    pub(super) fn inputs(&self) -> usize {
        self.layers[0].dense.inputs()
    }

    /// The columns of the last `z` that make up each port.
    pub(super) fn columns(&self) -> impl Iterator<Item = Range<usize>> {
        self.ports.iter().scan(0, |end, width| {
            *end += width;
            Some(*end - width..*end)
        })
    }

    fn kernel(&self, layer: &Layer) -> Plain<'_, T> {
        layer.matrix(&self.parameters[layer.kernel()])
    }

    /// `random` is given in training only.
    pub(super) fn forward(&self, pass: &mut Pass<T>, inputs: &[View<'_, T>], random: Option<&mut Random>) {
        let mut random = random.filter(|_| self.dropout > T::ZERO);
        let (rows, depth) = (inputs[0].shape()[0], self.layers.len());
        (pass.rows, pass.data_width, pass.current, pass.used) = (rows, row_width(&inputs[0]), true, true);
        pass.keep = if random.is_some() { T::ONE - self.dropout } else { T::ONE };

        let (joined, mut start) = (sized(&mut pass.values[0], rows * self.inputs()), 0);
        for input in inputs {
            let columns = start..start + row_width(input);
            start = columns.end;
            set_columns(joined, self.inputs(), columns, input.data);
        }
        for (index, layer) in self.layers.iter().enumerate() {
            let [a, z] = neighbours(&mut pass.values, index);
            z.clear();
            (0..rows).for_each(|_| z.extend_from_slice(&self.parameters[layer.bias()]));
            multiply(matrix(a, layer.dense.inputs()), self.kernel(layer), Sink::accumulate(z));
            let Some(slopes) = pass.slopes.get_mut(index) else { break };
            self.activation.apply(z, sized(slopes, rows * layer.dense.outputs()));
            if let Some(random) = &mut random {
                let boost = T::ONE / pass.keep;
                for (value, slope) in z.iter_mut().zip(slopes) {
                    let mask = boost.zero_if(random.uniform::<T>() < self.dropout);
                    (*value, *slope) = (*value * mask, *slope * mask);
                }
            }
        }

        pass.ports.clear();
        for columns in self.columns() {
            for row in pass.values[depth].chunks_exact(self.layers[depth - 1].dense.outputs()) {
                pass.ports.extend_from_slice(&row[columns.clone()]);
            }
        }
    }

    /// Fills the deltas from the gradient of each port: `None` is 0.
    pub(super) fn propagate<'a>(
        &self,
        pass: &Pass<T>,
        upstream: impl Fn(usize) -> Option<Values<'a, T>>,
        Scratch { deltas, .. }: &mut Scratch<T>,
    ) {
        let last = self.layers.len() - 1;
        let width = self.layers[last].dense.outputs();
        let top = sized(&mut deltas[last], pass.rows * width);
        for (port, columns) in self.columns().enumerate() {
            let upstream = upstream(port).unwrap_or(Values::all(T::ZERO));
            for (index, row) in top.chunks_exact_mut(width).enumerate() {
                upstream
                    .slice(index * columns.len()..(index + 1) * columns.len())
                    .copy_to(&mut row[columns.clone()]);
            }
        }
        for index in (0..last).rev() {
            let [below, above] = neighbours(deltas, index);
            self.step_down(pass, index, above, below);
        }
    }

    /// The gradient of `z` at `index` from that of the next.
    fn step_down(&self, pass: &Pass<T>, index: usize, above: &[T], below: &mut Vec<T>) {
        let (layer, slopes) = (&self.layers[index + 1], &pass.slopes[index]);
        multiply(
            layer.matrix(above),
            self.kernel(layer).transposed(),
            Sink::overwrite(sized(below, slopes.len())),
        );
        scale_each(below, slopes);
    }

    /// The gradient of input 0, which meets only the first rows of the first kernel.
    pub(super) fn input_gradient(&self, pass: &Pass<T>, scratch: &Scratch<T>, grad: Sink<'_, T>) {
        let layer = &self.layers[0];
        let kernel = &self.parameters[..pass.data_width * layer.dense.outputs()];
        multiply(layer.matrix(&scratch.deltas[0]), layer.matrix(kernel).transposed(), grad);
    }

    /// Adds `∂⟨direction, ∂S/∂x⟩/∂θ` to `gradient`, given the deltas `δ` of `S`.
    ///
    /// That inner product is the tangent of `S` when `x` moves along `direction`. Tangents go up as
    /// `żₗ = ȧₗ·Kₗ` and `ȧₗ₊₁ = slope ⊙ żₗ`, and the gradient of the result in `żₗ` is `δₗ`, so each
    /// kernel gains `ȧₗᵀ·δₗ`. If `f` is curved its slopes depend on `θ` too: `zₗ` then has a gradient
    /// of `δₗ ⊙ żₗ ⊙ f″/f′`, which an ordinary backward sweep carries down.
    pub(super) fn mixed(
        &self,
        pass: &Pass<T>,
        direction: &[T],
        scratch: &mut Scratch<T>,
        gradient: &mut [T],
    ) {
        let Scratch { deltas, unit_slot, spare: [tangent, next] } = scratch;
        let (mut tangent, mut next) = (tangent, next);
        let curved = self.activation.leak().is_none();
        sized(tangent, pass.rows * self.inputs()).fill(T::ZERO);
        set_columns(tangent, self.inputs(), 0..pass.data_width, direction);
        for (index, (layer, delta)) in self.layers.iter().zip(&mut *deltas).enumerate() {
            layer.add_to_kernel(tangent, delta, gradient);
            let Some(slopes) = pass.slopes.get(index) else { break };
            let out = Sink::overwrite(sized(next, slopes.len()));
            multiply(matrix(tangent, layer.dense.inputs()), self.kernel(layer), out);
            if curved {
                // For tanh, f″/f′ is -2f, and f is what dropout was given.
                let factor = T::from(-2.0) * pass.keep;
                for ((delta, &moved), &value) in delta.iter_mut().zip(&*next).zip(&pass.values[index + 1]) {
                    *delta = *delta * moved * (factor * value);
                }
            }
            scale_each(next, slopes);
            (tangent, next) = (next, tangent);
        }
        if !curved {
            return;
        }
        *unit_slot = None;
        for index in (0..pass.slopes.len()).rev() {
            let [own, above] = neighbours(deltas, index);
            if index + 1 < pass.slopes.len() {
                self.step_down(pass, index, above, next);
                own.iter_mut().zip(&*next).for_each(|(own, &carried)| *own = *own + carried);
            }
            self.layers[index].add_gradient(&pass.values[index], own, gradient);
        }
    }
}

/// The values per example of a tensor with a batch axis.
pub(super) fn row_width<T>(input: &View<'_, T>) -> usize {
    input.shape().iter().skip(1).product()
}

/// `buffer` at this length, with stale contents.
fn sized<T: Real>(buffer: &mut Vec<T>, len: usize) -> &mut [T] {
    debug_assert!(len <= buffer.capacity(), "no room was made");
    buffer.resize(len, T::ZERO);
    buffer
}

fn neighbours<B>(buffers: &mut [B], index: usize) -> [&mut B; 2] {
    let (below, above) = buffers.split_at_mut(index + 1);
    [&mut below[index], &mut above[0]]
}

fn set_columns<T: Copy>(matrix: &mut [T], width: usize, columns: Range<usize>, values: &[T]) {
    if columns.len() == width {
        return matrix.copy_from_slice(values);
    }
    for (row, part) in matrix.chunks_exact_mut(width).zip(values.chunks_exact(columns.len().max(1))) {
        row[columns.clone()].copy_from_slice(part);
    }
}

/// Rows of this width, which is not 0.
fn matrix<T>(values: &[T], width: usize) -> Plain<'_, T> {
    Matrix::new(values, values.len() / width, width)
}
