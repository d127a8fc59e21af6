//! `tensor`, `density` and `penalty`, against plain `f64` and on the inputs that break naive code.

#[path = "../support/allocations.rs"]
mod allocations;
#[path = "../support/mod.rs"]
mod support;

mod density;
mod penalty;
mod projection;
mod refusals;
mod softmax;
mod sums;

use losskit::{Grad, Result};
use proptest::prelude::*;
use support::{Number, Tolerance, reference, widen};

/// What `write` leaves in a buffer of NaN.
#[track_caller]
fn written<T: Number>(len: usize, write: impl FnOnce(&mut [T]) -> Result<()>) -> Vec<f64> {
    let mut out = vec![T::of(f64::NAN); len];
    assert_eq!(allocations::count(|| write(&mut out).unwrap()), 0);
    widen(&out)
}

/// The gradient that `write` records, once it is seen to scale and accumulate too.
#[track_caller]
fn gradient<T: Number>(len: usize, mut write: impl FnMut(Grad<'_, T>) -> Result<()>) -> Vec<f64> {
    let plain = written(len, |out| write(Grad::overwrite(out)));
    let mut sums = vec![T::of(1.0); len];
    write(Grad::accumulate(&mut sums).scale(T::of(-0.5))).unwrap();
    let expected: Vec<f64> = plain.iter().map(|slope| 1.0 - slope / 2.0).collect();
    Tolerance::mixed(8.0 * T::EPSILON).check_all("accumulated", &sums, &expected);
    plain
}

fn dot(first: &[f64], second: &[f64]) -> f64 {
    reference::sum(first.iter().zip(second).map(|(a, b)| a * b))
}

/// A shape and the axes to reduce.
#[derive(Clone, Debug)]
struct Layout {
    shape: Vec<usize>,
    axes: Vec<isize>,
}

impl Layout {
    fn new(shape: &[usize], axes: &[isize]) -> Self {
        Self { shape: shape.into(), axes: axes.into() }
    }

    /// Up to six axes, with sizes on both sides of every vector, row and block length.
    fn any() -> impl Strategy<Value = Self> {
        let size = prop_oneof![5 => 1..6_usize, 3 => 6..70_usize, 1 => 120..135_usize, 1 => 250..600_usize];
        prop::collection::vec((size, any::<bool>()), 1..=6).prop_map(|axes| {
            let mut room = 3000;
            let mut fit = |size: usize| {
                let size = size.min(room);
                room /= size;
                size
            };
            let shape = axes.iter().map(|&(size, _)| fit(size)).collect();
            Self {
                shape,
                axes: (0..).zip(axes).filter(|(_, (_, reduced))| *reduced).map(|(axis, _)| axis).collect(),
            }
        })
    }

    /// One of each way through the code: short and long rows, few and many columns, and in between.
    fn typical() -> [Self; 7] {
        let shapes: [(&[usize], isize); 7] = [
            (&[3, 5], 1),
            (&[101, 3], 1),
            (&[37, 40], 1),
            (&[3, 300], 1),
            (&[300, 3], 0),
            (&[3, 263], 0),
            (&[45, 3, 2], 1),
        ];
        shapes.map(|(shape, axis)| Self::new(shape, &[axis]))
    }

    fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// The shape of the results, with the reduced axes kept as 1.
    fn kept(&self) -> Vec<usize> {
        (0..).zip(&self.shape).map(|(axis, &size)| if self.axes.contains(&axis) { 1 } else { size }).collect()
    }

    /// For each result, the indices of its elements.
    fn fibres(&self) -> Vec<Vec<usize>> {
        let mut fibres = vec![Vec::new(); self.kept().iter().product()];
        for (index, result) in reference::broadcast_indices(&self.kept(), &self.shape).into_iter().enumerate()
        {
            fibres[result].push(index);
        }
        fibres
    }

    /// A tensor in which fibre `n` holds `values(n, indices)`.
    fn build(&self, mut values: impl FnMut(usize, &[usize]) -> Vec<f64>) -> Vec<f64> {
        let mut out = vec![f64::NAN; self.len()];
        for (number, fibre) in self.fibres().iter().enumerate() {
            fibre.iter().zip(values(number, fibre)).for_each(|(&index, value)| out[index] = value);
        }
        out
    }
}

fn pick(values: &[f64], indices: &[usize]) -> Vec<f64> {
    indices.iter().map(|&index| values[index]).collect()
}
