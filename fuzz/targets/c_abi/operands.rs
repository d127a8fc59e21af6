//! Tensors and batches, each in the form of C and in that of Rust.

use crate::arena::Arena;
use arbitrary::Arbitrary;
use half::{bf16, f16};
use losskit::{Labels, Logits, Reduction, View, Weights};
use losskit_c::*;
use losskit_fuzz::input::{Float, Mean, Shape, Values};
use losskit_fuzz::numbers::narrow;

pub fn single(value: Float) -> f32 {
    value.get::<f32>() as f32
}

pub fn floats(values: &Values, len: usize, low: f64, high: f64) -> Vec<f32> {
    narrow(&values.fill::<f32>(len, low, high))
}

/// The code and the divisor.
pub fn reduction(mean: Mean) -> (u32, f32) {
    match mean.get::<f32>() {
        Reduction::Sum => (LOSSKIT_REDUCTION_SUM, 0.0),
        Reduction::MeanByWeight => (LOSSKIT_REDUCTION_MEAN_BY_WEIGHT, 0.0),
        Reduction::MeanByNonzero => (LOSSKIT_REDUCTION_MEAN_BY_NONZERO, 0.0),
        Reduction::DivideBy(divisor) => (LOSSKIT_REDUCTION_DIVIDE_BY, divisor),
        _ => (LOSSKIT_REDUCTION_MEAN_BY_COUNT, 0.0),
    }
}

/// Options with nothing else set.
pub fn with_reduction(arena: &Arena, mean: Mean) -> LossOptions {
    let (code, divisor) = reduction(mean);
    LossOptions { reduction: arena.code(code), divisor, ..LossOptions::default() }
}

#[derive(Arbitrary, Clone, Copy, Debug)]
pub enum Type {
    /// The one that the operand most often has.
    Usual,
    F32,
    I32,
    I64,
    F16,
    Bf16,
    I8(Float, i8),
    U8(Float, u8),
    /// Integers of -1 and 1.
    Signs,
    Absent,
}

enum Data {
    F32(Vec<f32>),
    I32(Vec<i32>),
    I64(Vec<i64>),
    F16(Vec<f16>),
    Bf16(Vec<bf16>),
    I8(Vec<i8>, f32, i8),
    U8(Vec<u8>, f32, u8),
    Absent,
}

pub struct Owned {
    data: Data,
    pub shape: Vec<usize>,
}

impl Owned {
    pub fn new(kind: Type, values: &Values, shape: Vec<usize>, low: f64, high: f64) -> Self {
        let values = floats(values, shape.iter().product(), low, high).into_iter();
        let data = match kind {
            Type::Usual | Type::F32 => Data::F32(values.collect()),
            Type::I32 => Data::I32(values.map(|value| value as i32).collect()),
            Type::Signs => Data::I32(values.map(|value| if value < 0.5 { -1 } else { 1 }).collect()),
            Type::I64 => Data::I64(values.map(|value| value as i64).collect()),
            Type::F16 => Data::F16(values.map(f16::from_f32).collect()),
            Type::Bf16 => Data::Bf16(values.map(bf16::from_f32).collect()),
            Type::I8(scale, zero) => Data::I8(values.map(|value| value as i8).collect(), single(scale), zero),
            Type::U8(scale, zero) => Data::U8(values.map(|value| value as u8).collect(), single(scale), zero),
            Type::Absent => Data::Absent,
        };
        Self { data, shape }
    }

    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn lend(&self, arena: &Arena) -> Tensor {
        let (dtype, data, scale, zero_point) = match &self.data {
            Data::F32(values) => (LOSSKIT_DTYPE_F32, arena.input(values).cast(), 0.0, 0),
            Data::I32(values) => (LOSSKIT_DTYPE_I32, arena.input(values).cast(), 0.0, 0),
            Data::I64(values) => (LOSSKIT_DTYPE_I64, arena.input(values).cast(), 0.0, 0),
            Data::F16(values) => (LOSSKIT_DTYPE_F16, arena.input(values).cast(), 0.0, 0),
            Data::Bf16(values) => (LOSSKIT_DTYPE_BF16, arena.input(values).cast(), 0.0, 0),
            Data::I8(values, scale, zero) => {
                (LOSSKIT_DTYPE_I8, arena.input(values).cast(), *scale, (*zero).into())
            }
            Data::U8(values, scale, zero) => {
                (LOSSKIT_DTYPE_U8, arena.input(values).cast(), *scale, (*zero).into())
            }
            Data::Absent => return Tensor::default(),
        };
        // Any rank then covers no more elements than there are.
        let mut shape = [usize::from(self.len() > 0); 6];
        shape.iter_mut().zip(&self.shape).for_each(|(slot, &size)| *slot = arena.len(size));
        let rank = if self.len() > 0 { arena.code(self.shape.len() as u32) } else { self.shape.len() as u32 };
        let dtype =
            Some(arena.code(dtype)).filter(|code| !(1..=LOSSKIT_DTYPE_I64).contains(code)).unwrap_or(dtype);
        Tensor { data, dtype, rank, shape, scale, zero_point: arena.code(zero_point as u32) as i32 }
    }

    fn view<'a, T>(&self, values: &'a [T]) -> View<'a, T> {
        View::new(values, &self.shape).unwrap()
    }

    pub fn logits(&self) -> Option<Logits<'_, f32>> {
        match &self.data {
            Data::F32(values) => Some(self.view(values).into()),
            Data::F16(values) => Some(Logits::f16(self.view(values))),
            Data::Bf16(values) => Some(Logits::bf16(self.view(values))),
            Data::I8(values, scale, zero) => Logits::int8(self.view(values), *scale, *zero).ok(),
            Data::U8(values, scale, zero) => Logits::uint8(self.view(values), *scale, *zero).ok(),
            _ => None,
        }
    }

    fn labels(&self) -> Option<Labels<'_, f32>> {
        match &self.data {
            Data::F32(values) => Some(Labels::dense(self.view(values))),
            Data::I32(ids) => Some(Labels::classes(self.view(ids))),
            Data::I64(ids) => Some(Labels::classes(self.view(ids))),
            Data::U8(ids, ..) => Some(Labels::classes(self.view(ids))),
            Data::Absent => Some(Labels::NONE),
            _ => None,
        }
    }
}

#[derive(Arbitrary, Clone, Copy, Debug)]
enum Relation {
    Usual,
    Same,
    Rows,
    /// With a size of 1 on the axes of these bits.
    Collapsed(u8),
    Other(Shape),
}

impl Relation {
    fn apply(self, shape: &[usize], usual: &[usize]) -> Vec<usize> {
        match self {
            Self::Usual => usual.to_vec(),
            Self::Same => shape.to_vec(),
            Self::Rows => shape[..shape.len().saturating_sub(1)].to_vec(),
            Self::Collapsed(axes) => {
                (0..shape.len()).map(|axis| if axes >> axis & 1 == 1 { 1 } else { shape[axis] }).collect()
            }
            Self::Other(other) => other.get(),
        }
    }
}

#[derive(Arbitrary, Debug)]
pub struct BatchPlan {
    pub shape: Shape,
    types: [Type; 2],
    label_shape: Relation,
    weights: Option<(bool, Relation, Values)>,
    logits: Values,
    labels: Values,
}

pub struct OwnedBatch {
    pub logits: Owned,
    labels: Owned,
    pub weights: Owned,
    per_example: bool,
}

impl BatchPlan {
    /// `usual` is the type of labels that the callee takes; integers are one per row.
    pub fn build(&self, usual: Type, rows: bool) -> OwnedBatch {
        let (shape, ids) = (self.shape.get(), matches!(usual, Type::I64));
        let shapes = [ids, rows].map(|rows| &shape[..shape.len().saturating_sub(rows.into())]);
        self.build_for(usual, shapes, shape.last().copied().unwrap_or(0))
    }

    /// The same with the usual shapes of the labels and of the weights, and the classes that integers are among.
    pub fn build_for(&self, usual: Type, [labels, losses]: [&[usize]; 2], classes: usize) -> OwnedBatch {
        let shape = self.shape.get();
        let label_type = if let Type::Usual = self.types[1] { usual } else { self.types[1] };
        let top = if let Type::I64 = usual { classes as f64 - 0.5 } else { 1.0 };
        let labels = Owned::new(label_type, &self.labels, self.label_shape.apply(&shape, labels), 0.0, top);
        let weights = match &self.weights {
            Some((_, relation, values)) => {
                Owned::new(Type::F32, values, relation.apply(&shape, losses), 0.0, 1.0)
            }
            None => Owned { data: Data::Absent, shape: Vec::new() },
        };
        let per_example = matches!(self.weights, Some((true, ..)));
        OwnedBatch { logits: self.logits(shape, [-8.0, 8.0]), labels, weights, per_example }
    }

    /// Where the input says nothing else, they are in this range.
    pub fn logits(&self, shape: Vec<usize>, [low, high]: [f64; 2]) -> Owned {
        Owned::new(self.types[0], &self.logits, shape, low, high)
    }
}

impl OwnedBatch {
    pub fn lend(&self, arena: &Arena) -> *const Batch {
        let mut batch =
            Batch { logits: self.logits.lend(arena), labels: self.labels.lend(arena), ..Batch::default() };
        *if self.per_example { &mut batch.example_weights } else { &mut batch.weights } =
            self.weights.lend(arena);
        arena.record(batch, true)
    }

    pub fn operands(&self) -> Option<(Logits<'_, f32>, Labels<'_, f32>, Weights<'_, f32>)> {
        let weights = match &self.weights.data {
            Data::F32(values) if self.per_example => Weights::per_example(self.weights.view(values)),
            Data::F32(values) => Weights::broadcast(self.weights.view(values)),
            _ => Weights::ONE,
        };
        Some((self.logits.logits()?, self.labels.labels()?, weights))
    }
}
