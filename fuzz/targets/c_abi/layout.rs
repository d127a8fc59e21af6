//! The functions that end in `_ex`, beside Rust on contiguous `f32` copies of the same numbers.

use crate::arena::{Arena, Role};
use crate::operands::floats;
use arbitrary::Arbitrary;
use half::{bf16, f16};
use losskit::head::{MultiClass, MultiLabel};
use losskit::{Grad, Labels, Loss, Outputs, View, Weights, loss::*};
use losskit_c::*;
use losskit_fuzz::input::{Shape, Values};
use std::ptr;

/// The bytes of every gap.
const GAP: u8 = 0x7f;

#[derive(Arbitrary, Debug)]
pub struct Case {
    function: Function,
    axis: i8,
    in_place: bool,
    logits: Storage,
    labels: Storage,
    grad: Storage,
    weights: Option<Storage>,
    shape: Shape,
    values: [Values; 3],
}

#[derive(Arbitrary, Clone, Copy, Debug, PartialEq)]
enum Function {
    Softmax,
    Hinge,
    HeadLoss,
    Evaluate,
    Predict,
    TopK,
    Divergence,
    Cosine,
    MultiLabelLoss,
    Sigmoid,
    Focal,
    Pairwise,
}

#[derive(Arbitrary, Clone, Copy, Debug)]
struct Storage {
    dtype: u8,
    /// Two axes, and the number of elements that each is padded by.
    gaps: Option<[(u8, u8); 2]>,
}

const FLOATS: [u32; 3] = [LOSSKIT_DTYPE_F32, LOSSKIT_DTYPE_F16, LOSSKIT_DTYPE_BF16];

fn encode(dtype: u32, value: f32) -> Vec<u8> {
    match dtype {
        LOSSKIT_DTYPE_F32 => value.to_ne_bytes().into(),
        LOSSKIT_DTYPE_F16 => f16::from_f32(value).to_ne_bytes().into(),
        LOSSKIT_DTYPE_BF16 => bf16::from_f32(value).to_ne_bytes().into(),
        LOSSKIT_DTYPE_I8 | LOSSKIT_DTYPE_U8 | LOSSKIT_DTYPE_BOOL => vec![value as i8 as u8],
        LOSSKIT_DTYPE_I16 | LOSSKIT_DTYPE_U16 => (value as i16).to_ne_bytes().into(),
        LOSSKIT_DTYPE_I32 | LOSSKIT_DTYPE_U32 => (value as i32).to_ne_bytes().into(),
        _ => (value as i64).to_ne_bytes().into(),
    }
}

fn decode(dtype: u32, bytes: &[u8]) -> f32 {
    match dtype {
        LOSSKIT_DTYPE_F16 => f16::from_ne_bytes(bytes.try_into().unwrap()).into(),
        LOSSKIT_DTYPE_BF16 => bf16::from_ne_bytes(bytes.try_into().unwrap()).into(),
        _ => f32::from_ne_bytes(bytes.try_into().unwrap()),
    }
}

/// A tensor in the arena, whose buffer ends with its last element.
struct Lent {
    tensor: Tensor,
    strides: *const usize,
    /// The first byte of each element.
    places: Vec<usize>,
    width: usize,
    bytes: usize,
}

impl Storage {
    fn lend(self, arena: &Arena, dtypes: &[u32], shape: &[usize], values: &[f32], role: Role) -> Lent {
        let dtype = dtypes[usize::from(self.dtype) % dtypes.len()];
        let (mut strides, mut span, width) = ([1; 6], 1, encode(dtype, 0.0).len());
        for axis in (0..shape.len()).rev() {
            let gaps = self.gaps.iter().flatten().filter(|gap| usize::from(gap.0) % shape.len() == axis);
            strides[axis] = span + gaps.map(|gap| usize::from(gap.1 % 3)).sum::<usize>();
            span = strides[axis] * shape[axis];
        }
        let place = |mut index: usize| {
            (0..shape.len()).rev().fold(0, |place, axis| {
                let digit = index % shape[axis];
                index /= shape[axis];
                place + digit * strides[axis] * width
            })
        };
        let places: Vec<_> = (0..values.len()).map(place).collect();
        let mut bytes = vec![GAP; places.last().map_or(0, |last| last + width)];
        for (&place, &value) in places.iter().zip(values) {
            bytes[place..place + width].copy_from_slice(&encode(dtype, value));
        }
        let mut sizes = [1; 6];
        sizes.iter_mut().zip(shape).for_each(|(slot, &size)| *slot = arena.len(size));
        let strides = strides.map(|stride| arena.len(stride));
        // An aliased array of strides would describe memory that is not there.
        let strides = self.gaps.map_or(ptr::null(), |_| arena.array(&strides[..shape.len()], Role::Scratch));
        let data = arena.array(&bytes, role).cast();
        let tensor =
            Tensor { data, dtype, rank: shape.len() as u32, shape: sizes, scale: 1.0, zero_point: 0 };
        Lent { tensor, strides, places, width, bytes: bytes.len() }
    }
}

/// The layout chooses the order of a sum, and the gradient may be rounded to `precision`.
fn assert_close(found: f32, expected: f32, precision: f32) {
    assert!((found - expected).abs() <= precision * expected.abs() + 1e-4, "{found}, not {expected}");
}

impl Case {
    pub fn check(&self, arena: &Arena) {
        use Function::*;
        let (shape, function) = (self.shape.get(), self.function);
        // One in each direction is out of range.
        let axis = i32::from(self.axis) % (shape.len() as i32 + 2);
        let index = axis.rem_euclid(shape.len().max(1) as i32) as usize;
        let classes = shape.get(index).copied().unwrap_or(1);
        let rows: Vec<_> =
            (0..shape.len()).filter(|&other| other != index).map(|other| shape[other]).collect();
        let by_id = matches!(function, Softmax | Hinge | HeadLoss | Evaluate);
        let label_shape = if by_id { &rows } else { &shape };
        let weight_shape = if matches!(function, Sigmoid | Focal | Pairwise) { &shape } else { &rows };
        // Small whole numbers are exact in every type.
        let whole = |values: &Values, shape: &[usize], low: f32, high: f32| -> Vec<f32> {
            let values = floats(values, shape.iter().product(), low.into(), high.into());
            values.iter().map(|value| value.max(low).min(high).round()).collect()
        };
        let x = whole(&self.values[0], &shape, -4.0, 4.0);
        let y = whole(
            &self.values[1],
            label_shape,
            0.0,
            if by_id { (classes.clamp(1, 99) - 1) as f32 } else { 1.0 },
        );
        let w = whole(&self.values[2], weight_shape, 0.0, 1.0);

        let integers = Vec::from_iter(LOSSKIT_DTYPE_I8..=LOSSKIT_DTYPE_BOOL);
        let quantized = [LOSSKIT_DTYPE_I8, LOSSKIT_DTYPE_I16];
        let logits = match self.in_place {
            true => self.logits.lend(arena, &FLOATS, &shape, &x, Role::Output),
            false => self.logits.lend(arena, &[&FLOATS[..], &quantized].concat(), &shape, &x, Role::Input),
        };
        let labels =
            self.labels.lend(arena, if by_id { &integers } else { &FLOATS }, label_shape, &y, Role::Input);
        let apart = (!self.in_place).then(|| self.grad.lend(arena, &FLOATS, &shape, &x, Role::Output));
        let grad = apart.as_ref().unwrap_or(&logits);
        let mut batch = Batch { logits: logits.tensor, labels: labels.tensor, ..Batch::default() };
        let mut layout =
            Layout { logits_strides: logits.strides, labels_strides: labels.strides, ..Layout::default() };
        if function != Evaluate {
            (layout.grad, layout.grad_strides) = (grad.tensor.data.cast_mut(), grad.strides);
            layout.grad_dtype = grad.tensor.dtype;
        }
        if let Some(storage) = self.weights {
            let lent =
                storage.lend(arena, &[&FLOATS[..1], &integers].concat(), weight_shape, &w, Role::Input);
            let is_mask = lent.tensor.dtype != LOSSKIT_DTYPE_F32;
            *if is_mask { &mut layout.mask } else { &mut batch.example_weights } = lent.tensor;
            layout.weights_strides = lent.strides;
        }

        let kind =
            if function == MultiLabelLoss { LOSSKIT_HEAD_MULTI_LABEL } else { LOSSKIT_HEAD_MULTI_CLASS };
        let head = arena.record(HeadOptions { kind, dimension: classes, ..HeadOptions::default() }, true);
        let (loss, examples) = (arena.output(1), rows.iter().product::<usize>());
        let to = arena.record(LossOutputs { loss, ..LossOutputs::default() }, true);
        let (batch, layout) = (arena.record(batch, true), arena.record(layout, true));
        let (tensor, strides, none) = (arena.record(logits.tensor, false), logits.strides, ptr::null());
        let (out, best) = (arena.output(x.len()), arena.array(&vec![0_usize; examples], Role::Output));
        let state = arena.array(&[StateCell::default(); 8], Role::Output);
        // SAFETY: the arena keeps the contract.
        let status = arena.call(|error| unsafe {
            match function {
                Softmax => losskit_loss_softmax_cross_entropy_ex(batch, layout, axis, none, to, error),
                Hinge => losskit_loss_multi_class_hinge_ex(batch, layout, axis, none, to, error),
                Divergence => losskit_loss_kl_divergence_ex(batch, layout, axis, 2.0, none, to, error),
                Cosine => losskit_loss_cosine_distance_ex(batch, layout, axis, none, to, error),
                Sigmoid => losskit_loss_sigmoid_cross_entropy_ex(batch, layout, axis, none, to, error),
                Focal => losskit_loss_sigmoid_focal_ex(batch, layout, 2.0, none, to, error),
                Pairwise => losskit_loss_pairwise_squared_error_ex(batch, layout, none, to, error),
                HeadLoss | MultiLabelLoss => losskit_head_loss_ex(head, batch, layout, axis, to, error),
                Evaluate => losskit_head_evaluate_ex(head, batch, layout, axis, state, 8, loss, error),
                Predict => losskit_head_predict_ex(head, tensor, strides, axis, out, x.len(), error),
                TopK => losskit_head_top_k_ex(head, tensor, strides, axis, 1, best, examples, error),
            }
        });
        if !arena.is_sound() {
            return;
        }

        let (axis, x) = (axis as isize, View::new(&x, &shape).unwrap());
        let (multi_class, mut expected) =
            (MultiClass::new(classes).axis(axis), vec![0.0; x.as_slice().len()]);
        if matches!(function, Predict | TopK) {
            let predictions = multi_class.predict(x);
            assert_eq!(status == LOSSKIT_OK, predictions.is_ok(), "status {status}");
            let Ok(predictions) = predictions else { return };
            if function == TopK {
                let ids = Vec::from_iter((0..examples).filter_map(|example| predictions.class_id(example)));
                return assert_eq!(arena.read(best, examples), ids);
            }
            predictions.probabilities(&mut expected).unwrap();
            let found = arena.read(out, expected.len());
            return found
                .into_iter()
                .zip(expected)
                .for_each(|(found, expected)| assert_close(found, expected, 0.0));
        }
        let twin: &dyn Loss<f32> = match function {
            Softmax => &SoftmaxCrossEntropy::new().axis(axis),
            Hinge => &MultiClassHinge::new().axis(axis),
            Divergence => &KlDivergence::new().temperature(2.0).axis(axis),
            Cosine => &CosineDistance::new().axis(axis),
            Sigmoid => &SigmoidCrossEntropy::new().axis(axis),
            Focal => &SigmoidFocal::new(),
            Pairwise => &PairwiseSquaredError::new(),
            MultiLabelLoss => &MultiLabel::new(classes).axis(axis),
            _ => &multi_class,
        };
        let ids = Vec::from_iter(y.iter().map(|&id| id as i64));
        let labels = match by_id {
            true => Labels::classes(View::new(&ids, label_shape).unwrap()),
            false => Labels::dense(View::new(&y, label_shape).unwrap()),
        };
        let weights = self.weights.map(|_| Weights::per_example(View::new(&w, weight_shape).unwrap()));
        let outputs = Outputs::new().grad(Grad::overwrite(&mut expected));
        let reduced = twin.compute(x.into(), labels, weights.unwrap_or_default(), outputs);
        assert_eq!(status == LOSSKIT_OK, reduced.is_ok(), "status {status}, {reduced:?}");
        let Ok(reduced) = reduced else { return };
        assert_close(arena.read(loss, 1)[0], reduced.value(), 1e-4);
        if function != Evaluate {
            let (dtype, mut bytes) =
                (grad.tensor.dtype, arena.read(grad.tensor.data.cast::<u8>(), grad.bytes));
            for (&place, expected) in grad.places.iter().zip(expected) {
                let element = &mut bytes[place..place + grad.width];
                assert_close(decode(dtype, element), expected, if grad.width == 2 { 4e-3 } else { 1e-4 });
                element.fill(GAP);
            }
            assert!(bytes.iter().all(|&byte| byte == GAP), "a gap was written");
        }
    }
}
