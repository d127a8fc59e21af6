//! One batch, stored in any layout and element type.

use crate::support::{Number, narrow, widen};
use half::{bf16, f16};
use losskit::{Grad, Labels, Logits};

/// `outer · inner` rows of `classes` logits.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Size {
    pub(crate) outer: usize,
    pub(crate) inner: usize,
    pub(crate) classes: usize,
}

/// Where the elements of a tensor lie in its buffer.
pub(crate) struct Placement {
    pub(crate) shape: Vec<usize>,
    pub(crate) strides: Vec<usize>,
    /// Row by row, whichever axis the rows lie along.
    pub(crate) positions: Vec<usize>,
    len: usize,
}

impl Placement {
    /// `[outer, inner]`, with a `width` inserted at `axis`. Each bit of `gaps` pads the end of one axis.
    pub(crate) fn new(size: Size, width: Option<usize>, axis: usize, gaps: usize) -> Self {
        let mut shape = vec![size.outer, size.inner];
        shape.splice(axis.min(2)..axis.min(2), width);
        let (mut strides, mut len) = (vec![0; shape.len()], 1);
        for axis in (0..shape.len()).rev() {
            strides[axis] = len;
            len *= shape[axis] + (gaps >> axis & 1) * (1 + axis);
        }
        let mut others = strides.clone();
        let step = width.map_or(0, |_| others.remove(axis));
        let mut positions = Vec::new();
        for row in 0..size.outer * size.inner {
            let first = row / size.inner * others[0] + row % size.inner * others[1];
            positions.extend((0..width.unwrap_or(1)).map(|class| first + class * step));
        }
        Self { shape, strides, positions, len }
    }

    pub(crate) fn spread(&self, values: &[f64], padding: f64) -> Vec<f64> {
        let mut buffer = vec![padding; self.len];
        self.positions.iter().zip(values).for_each(|(&position, &value)| buffer[position] = value);
        buffer
    }

    /// The elements of a buffer, whose gaps must still hold `padding`.
    #[track_caller]
    pub(crate) fn gather(&self, what: &str, mut buffer: Vec<f64>, padding: f64) -> Vec<f64> {
        let take = |&position: &usize| std::mem::replace(&mut buffer[position], padding);
        let values = self.positions.iter().map(take).collect();
        let is_padding = |&value: &f64| value == padding || value.is_nan() && padding.is_nan();
        assert!(buffer.iter().all(is_padding), "{what}: wrote to a gap");
        values
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Element {
    Native,
    F16,
    Bf16,
    /// In sixteenths, for logits only.
    Int16,
}

const ZERO_POINT: i16 = -1000;

pub(crate) enum Stored<T> {
    Native(Vec<T>),
    F16(Vec<f16>),
    Bf16(Vec<bf16>),
    Int16(Vec<i16>),
}

impl<T: Number> Stored<T> {
    pub(crate) fn new(element: Element, values: &[f64]) -> Self {
        let quantize = |&x: &f64| if x.is_nan() { i16::MAX } else { (x * 16.0) as i16 + ZERO_POINT };
        match element {
            Element::Native => Self::Native(narrow(values)),
            Element::F16 => Self::F16(values.iter().map(|&x| f16::from_f64(x)).collect()),
            Element::Bf16 => Self::Bf16(values.iter().map(|&x| bf16::from_f64(x)).collect()),
            Element::Int16 => Self::Int16(values.iter().map(quantize).collect()),
        }
    }

    pub(crate) fn values(&self) -> Vec<f64> {
        match self {
            Self::Native(values) => widen(values),
            Self::F16(values) => values.iter().map(|x| x.to_f64()).collect(),
            Self::Bf16(values) => values.iter().map(|x| x.to_f64()).collect(),
            Self::Int16(_) => unreachable!(),
        }
    }

    pub(crate) fn logits(&self, place: &Placement) -> Logits<'_, T> {
        let flat = match self {
            Self::Native(values) => values.into(),
            Self::F16(values) => Logits::f16(values),
            Self::Bf16(values) => Logits::bf16(values),
            Self::Int16(values) => Logits::int16(values, 0.0625, ZERO_POINT).unwrap(),
        };
        flat.strided(&place.shape, &place.strides).unwrap()
    }

    pub(crate) fn labels(&self) -> Labels<'_, T> {
        match self {
            Self::Native(values) => Labels::dense(values),
            Self::F16(values) => Labels::f16(values),
            Self::Bf16(values) => Labels::bf16(values),
            Self::Int16(_) => unreachable!(),
        }
    }

    pub(crate) fn grad(&mut self, place: &Placement) -> Grad<'_, T> {
        let flat = match self {
            Self::Native(values) => Grad::overwrite(values),
            Self::F16(values) => Grad::f16(values),
            Self::Bf16(values) => Grad::bf16(values),
            Self::Int16(_) => unreachable!(),
        };
        flat.strided(&place.shape, &place.strides).unwrap()
    }
}
