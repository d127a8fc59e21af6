//! Checks the kernels on this target's backend: against values worked out by hand, and against
//! the textbook formulas in `f64` at lengths around every vector and block size.
#![no_std]
#![no_main]

#[path = "../../../../tests/heads/copies/sample.rs"]
mod sample;

use core::array::from_fn;
use core::hint::black_box;
use firmware::println;
use half::{bf16, f16};
use libm::{exp, log, log1p};
use losskit::loss::{SoftmaxCrossEntropy, SquaredError};
use losskit::{Backend, Grad, Labels, Logits, Loss, Outputs, Real, Result, View, Weights, kernel, tensor};

firmware::program!(main);

const LONGEST: usize = 100;
const LENGTHS: [usize; 16] = [1, 2, 3, 4, 7, 8, 9, 12, 15, 16, 17, 31, 32, 33, 65, LONGEST];
const BACKEND: Backend = if cfg!(target_feature = "avx512f") {
    Backend::Avx512
} else if cfg!(target_arch = "x86_64") {
    Backend::Avx2
} else if cfg!(target_arch = "wasm32") {
    Backend::Simd128
} else {
    Backend::Scalar
};

fn main() -> Result<bool> {
    let mut tally = Tally { tolerance: 2e-6, checked: 0, wrong: 0 };
    by_hand(&mut tally)?;
    for len in LENGTHS {
        narrow_logits(&mut tally, len)?;
    }
    across_blocks(&mut tally)?;
    tally.check("saved bytes", &sample::has_the_stored_bytes()?, |_| 1.0);
    every_length::<f32>(&mut tally)?;
    tally.tolerance = 1e-13;
    every_length::<f64>(&mut tally)?;
    println!("backend {}: {} values checked, {} wrong", Backend::current(), tally.checked, tally.wrong);
    Ok(tally.wrong == 0 && Backend::current() == BACKEND)
}

struct Tally {
    /// Relative to the expected value.
    tolerance: f64,
    checked: u32,
    wrong: u32,
}

impl Tally {
    fn check<T: Copy + Into<f64>>(&mut self, what: &str, found: &[T], expected: impl Fn(usize) -> f64) {
        for (index, &value) in found.iter().enumerate() {
            self.record(what, index, value.into(), expected(index));
        }
    }

    #[inline(never)]
    fn record(&mut self, what: &str, index: usize, found: f64, expected: f64) {
        let close = (found - expected).abs() <= self.tolerance * expected.abs();
        self.checked += 1;
        if !close {
            self.wrong += 1;
            println!("{what}[{index}]: found {found:e}, expected {expected:e}");
        }
    }
}

/// The cases that a textbook formula gets wrong.
fn by_hand(tally: &mut Tally) -> Result<()> {
    let (mut logits, mut out) = ([f32::NEG_INFINITY; 40], [0.0; 40]);
    (logits[5], logits[38]) = (1000.0, 980.0);
    let loss = kernel::sparse_softmax_cross_entropy_fused(black_box(&logits), 5, Grad::overwrite(&mut out))?;
    let small = 2.061_153_620_314_381e-9;
    tally.check("confident", &[loss, out[5], out[38], out[0]], |i| [small, -small, small, 0.0][i]);

    let mask = logits.map(|logit| f32::from(logit > 0.0));
    tally.check("masked classes", &[kernel::softmax_cross_entropy(black_box(&logits), &mask)?], |_| 20.0);
    tally.check("masked sum", &[kernel::weighted_sum(black_box(&logits), &mask)?], |_| 1980.0);
    let largest = black_box([f32::MAX; 40]);
    tally.check("huge mean", &[kernel::safe_mean(&largest, 40.0)], |_| f32::MAX.into());
    tally.check("empty mean", &[kernel::safe_mean(&largest, 0.0)], |_| 0.0);
    logits[20] = f32::NAN;
    tally.check("NaN", &[kernel::log_sum_exp(black_box(&logits)).is_nan()], |_| 1.0);
    kernel::exp(black_box(&logits), &mut out)?;
    tally.check("NaN under a ceiling", &[out[20].is_nan()], |_| 1.0);
    Ok(())
}

/// The logits in eighths: all different, and exact in every type.
fn eighths(index: usize) -> i8 {
    (index * 37 % 101) as i8 - 50
}

fn logit(index: usize) -> f64 {
    f64::from(eighths(index)) / 8.0
}

/// The softmax of `len` logits from `first`, by position among them.
fn softmax(first: usize, len: usize) -> impl Fn(usize) -> f64 {
    let sum: f64 = (first..first + len).map(|index| exp(logit(index))).sum();
    move |index| exp(logit(first + index)) / sum
}

fn narrow_logits(tally: &mut Tally, len: usize) -> Result<()> {
    let signed: [i8; LONGEST] = black_box(from_fn(|index| eighths(index) + 3));
    let unsigned = signed.map(|value| value.cast_unsigned().wrapping_add(125));
    let halves: [f16; LONGEST] = black_box(from_fn(|index| f16::from_f64(logit(index))));
    let brains: [bf16; LONGEST] = black_box(from_fn(|index| bf16::from_f64(logit(index))));
    let (mut out, mut bytes, p) = ([0.0_f32; LONGEST], [0; LONGEST], softmax(0, len));
    for logits in [
        Logits::int8(&signed[..len], 0.125, 3)?,
        Logits::uint8(&unsigned[..len], 0.125, 128)?,
        Logits::f16(&halves[..len]),
        Logits::bf16(&brains[..len]),
    ] {
        kernel::softmax(logits, &mut out[..len])?;
        tally.check("narrow softmax", &out[..len], &p);
        kernel::softmax_to_int8(logits, &mut bytes[..len])?;
        tally.check("int8 softmax", &bytes[..len], |i| libm::round(256.0 * p(i)).min(255.0) - 128.0);
    }
    Ok(())
}

/// Sums over a leading axis, which go through blocks that are far smaller without SIMD.
fn across_blocks(tally: &mut Tally) -> Result<()> {
    const SIDE: usize = 10;
    let values: [f32; SIDE * SIDE] = black_box(from_fn(|index| logit(index) as f32));
    let (values, mut out) = (View::new(&values, &[SIDE, SIDE])?, [0.0; SIDE]);
    let column = |index: usize| (0..SIDE).map(move |row| logit(row * SIDE + index));
    tensor::sum(values, &[0], &mut out)?;
    tally.check("column sums", &out, |i| column(i).sum());

    let weights = Weights::broadcast(View::matrix(&[[2.0; SIDE]]));
    let outputs = Outputs::new().weight_grad(Grad::overwrite(&mut out));
    let mean = SquaredError::new().compute(values.into(), Labels::constant(0.0), weights, outputs)?;
    let share = |i| column(i).map(|x| x * x).sum::<f64>() / (SIDE * SIDE) as f64;
    tally.check("weighted mean", &[mean.value()], |_| 2.0 * (0..SIDE).map(share).sum::<f64>());
    tally.check("weight gradient", &out, share);
    Ok(())
}

fn every_length<T: Real>(tally: &mut Tally) -> Result<()> {
    let logits: [T; LONGEST] = black_box(from_fn(|index| T::from(logit(index) as f32)));
    for len in LENGTHS {
        elementwise(tally, &logits[..len])?;
        one_row(tally, &logits[..len])?;
    }
    batch(tally, &logits)
}

fn elementwise<T: Real>(tally: &mut Tally, logits: &[T]) -> Result<()> {
    let (len, ones) = (logits.len(), [T::from(1.0); LONGEST]);
    let (out, ones) = (&mut [T::default(); LONGEST][..len], &ones[..len]);
    kernel::exp(logits, out)?;
    tally.check("exp", out, |i| exp(logit(i)));
    let positive: [T; LONGEST] = black_box(from_fn(|index| T::from(index as f32 * 0.375 + 0.125)));
    kernel::log(&positive[..len], out)?;
    tally.check("log", out, |i| log(positive[i].into()));
    kernel::log1p(&positive[..len], out)?;
    tally.check("log1p", out, |i| log1p(positive[i].into()));
    kernel::sigmoid(logits, out)?;
    tally.check("sigmoid", out, |i| 1.0 / (1.0 + exp(-logit(i))));
    kernel::softplus(logits, out)?;
    tally.check("softplus", out, |i| log1p(exp(logit(i))));

    let loss = kernel::sigmoid_cross_entropy_fused(logits, ones, None, Grad::overwrite(out))?;
    tally.check("sigmoid loss", &[loss], |_| (0..len).map(|i| log1p(exp(-logit(i)))).sum());
    tally.check("sigmoid gradient", out, |i| -1.0 / (1.0 + exp(logit(i))));
    let squares = kernel::weighted_sum(logits, logits)?;
    tally.check("weighted sum", &[squares], |_| (0..len).map(|i| logit(i) * logit(i)).sum());
    Ok(())
}

fn one_row<T: Real>(tally: &mut Tally, logits: &[T]) -> Result<()> {
    let (len, p) = (logits.len(), softmax(0, logits.len()));
    let out = &mut [T::default(); LONGEST][..len];
    kernel::softmax(logits, out)?;
    tally.check("softmax", out, &p);
    let top = (0..len).max_by_key(|&index| eighths(index));
    tally.check("argmax", &[kernel::argmax(logits) == top], |_| 1.0);

    // Class 0 has the lowest logit, so the textbook formulas do not cancel.
    let one_hot: [T; LONGEST] = from_fn(|index| T::from(f32::from(index == 0)));
    for dense in [false, true] {
        let loss = match dense {
            true => kernel::softmax_cross_entropy_fused(logits, &one_hot[..len], Grad::overwrite(out))?,
            false => kernel::sparse_softmax_cross_entropy_fused(logits, 0, Grad::overwrite(out))?,
        };
        tally.check("softmax loss", &[loss], |_| -log(p(0)));
        tally.check("softmax gradient", out, |i| p(i) - one_hot[i].into());
    }
    Ok(())
}

/// Enough short rows that the vector backends take one row per lane.
fn batch<T: Real>(tally: &mut Tally, logits: &[T; LONGEST]) -> Result<()> {
    const CLASSES: usize = 5;
    const ROWS: usize = LONGEST / CLASSES;
    let lowest = |row| (0..CLASSES).min_by_key(|class| eighths(row * CLASSES + class)).unwrap_or(0);
    let (classes, mut grad): ([usize; ROWS], _) = (from_fn(lowest), [T::default(); LONGEST]);
    let mean = SoftmaxCrossEntropy::new().forward_backward(
        View::new(logits, &[ROWS, CLASSES])?,
        Labels::classes(&classes),
        Weights::ONE,
        Grad::overwrite(&mut grad),
    )?;
    let p = |row: usize, class| softmax(row * CLASSES, CLASSES)(class);
    let sum: f64 = (0..ROWS).map(|row| -log(p(row, classes[row]))).sum();
    tally.check("batch loss", &[mean.value()], |_| sum / ROWS as f64);
    tally.check("batch gradient", &grad, |i| {
        let (row, class) = (i / CLASSES, i % CLASSES);
        (p(row, class) - f64::from(class == classes[row])) / ROWS as f64
    });
    Ok(())
}
