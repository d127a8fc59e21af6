//! Class axes, narrowed tensors and narrow types, and the memory that they take.

use crate::{allocations, assert_close, assert_same_function, gradient, scattered, variable};
use candle_core::{DType, Device::Cpu, IndexOp, Result, Tensor, Var};
use candle_nn::loss::{cross_entropy, mse};
use candle_nn::ops::log_softmax;
use losskit::Reduction;
use losskit::loss::{PerRow, SoftmaxCrossEntropy, SquaredError};
use losskit_candle::loss;

fn ids(seed: u32, shape: &[usize], classes: usize) -> Result<Tensor> {
    (scattered(seed, shape)?.abs()? * classes as f64)?.to_dtype(DType::U32)
}

#[test]
fn classes_may_be_on_any_axis() -> Result<()> {
    let logits = variable(20, &[2, 3, 4, 5], DType::F32)?;
    for axis in 0..4 {
        let (mut shape, options) = (logits.dims().to_vec(), SoftmaxCrossEntropy::new().axis(axis as isize));
        let classes = shape.remove(axis);
        let (ids, dense) = (ids(21, &shape, classes)?, scattered(22, logits.dims())?.abs()?);
        let surprise = log_softmax(&logits, axis)?.neg()?;
        let theirs = surprise.gather(&ids.unsqueeze(axis)?, axis)?.mean_all()?;
        assert_same_function(&loss(&options, &logits, &ids, None)?, &theirs, &[&logits], 1e-6)?;
        let theirs = (surprise * &dense)?.sum(axis)?.mean_all()?;
        assert_same_function(&loss(&options, &logits, &dense, None)?, &theirs, &[&logits], 1e-6)?;
    }
    Ok(())
}

#[test]
fn shifted_and_padded_tensors_match() -> Result<()> {
    let (whole, all_weights) =
        (variable(23, &[3, 5, 8], DType::F32)?, Var::from_tensor(&scattered(24, &[3, 5])?.abs()?)?);
    let (logits, tokens) = (whole.i((1.., ..4, ..7))?, ids(25, &[3, 5], 7)?);
    let each = log_softmax(&logits, 2)?
        .gather(&tokens.i((1.., 1..))?.unsqueeze(2)?.contiguous()?, 2)?
        .squeeze(2)?
        .neg()?;
    let options = SoftmaxCrossEntropy::new().reduction(Reduction::Sum);
    // A `u8` above 1 is a weight like any other.
    let (mask, counts) =
        (ids(26, &[3, 5], 2)?.to_dtype(DType::U8)?, ids(27, &[3, 5], 4)?.to_dtype(DType::U8)?);
    for dtype in [DType::U8, DType::U32, DType::I16, DType::I32, DType::I64] {
        for all in [all_weights.as_tensor(), &mask, &counts] {
            let (labels, weights) = (tokens.to_dtype(dtype)?.i((1.., 1..))?, all.i((1.., 1..))?);
            let ours = loss(&options, &logits, &labels, Some(&weights))?;
            let theirs = (&each * weights.to_dtype(DType::F32)?)?.sum_all()?;
            let variables = if all.is_variable() { &[&whole, &all_weights][..] } else { &[&whole] };
            assert_same_function(&ours, &theirs, variables, 1e-6)?;
        }
    }
    Ok(())
}

#[test]
fn narrow_dense_labels_match() -> Result<()> {
    let logits = variable(28, &[3, 300], DType::F32)?;
    // Its rows are longer than a closure takes unless they are plain slices.
    let closure = PerRow::new(|row: &[f32], labels: &[f32], grad: Option<(&mut [f32], f32)>| {
        let errors = || row.iter().zip(labels).map(|(logit, label)| logit - label);
        if let Some((grad, scale)) = grad {
            grad.iter_mut().zip(errors()).for_each(|(slot, error)| *slot += scale * error / 150.0);
        }
        errors().map(|error| error * error).sum::<f32>() / 300.0
    });
    for dtype in [DType::BF16, DType::F16] {
        let labels = scattered(29, &[3, 310])?.to_dtype(dtype)?.i((.., 10..))?;
        let theirs = mse(&logits, &labels.to_dtype(DType::F32)?)?;
        assert_same_function(
            &loss(&SquaredError::new(), &logits, &labels, None)?,
            &theirs,
            &[&logits],
            1e-6,
        )?;
        assert_same_function(&loss(&closure, &logits, &labels, None)?, &theirs, &[&logits], 1e-6)?;
    }
    Ok(())
}

#[test]
fn a_narrow_gradient_survives_any_loss_scale() -> Result<()> {
    let labels = ids(30, &[6], 5)?;
    for (dtype, last_place) in [(DType::BF16, 1.0 / 128.0), (DType::F16, 1.0 / 1024.0)] {
        for (weight, scale) in [(1.0, 1.0), (1.0, 65536.0), (1e-20, 3e20), (1e12, 1e-12)] {
            let (whole, weights) = (variable(31, &[6, 7], dtype)?, Var::new(weight as f32, &Cpu)?);
            let logits = whole.i((.., ..5))?;
            let ours = (loss(&SoftmaxCrossEntropy::new(), &logits, &labels, Some(&weights))? * scale)?;
            let theirs =
                ((cross_entropy(&logits.to_dtype(DType::F32)?, &labels)? * weights.as_tensor())? * scale)?;
            assert_close(&gradient(&ours, &whole)?, &gradient(&theirs, &whole)?, last_place)?;
            assert_close(&gradient(&ours, &weights)?, &gradient(&theirs, &weights)?, 1e-6)?;
        }
    }
    Ok(())
}

/// The allocator aborts the test if a call goes over its allowance.
#[test]
fn only_the_gradient_is_allocated() -> Result<()> {
    /// For tensors' headers. A copy of any operand here takes more.
    const SLACK: usize = 4096;
    let shifted = |tensor: Tensor| tensor.i((.., 1..));
    let (rows, options) = (2 * 3000, SoftmaxCrossEntropy::new());
    let sparse = shifted(ids(32, &[2, 3001], 3)?.to_dtype(DType::I16)?)?;
    let mask = shifted(ids(33, &[2, 3001], 2)?.to_dtype(DType::U8)?)?;
    let weights = shifted(scattered(34, &[2, 3001])?)?;
    for dtype in [DType::F32, DType::BF16, DType::F16] {
        let logits = variable(35, &[2, 3001, 4], dtype)?.i((.., ..3000, ..3))?;
        let dense = shifted(scattered(36, &[2, 3001, 3])?.to_dtype(dtype)?)?;
        for (labels, weights) in [(&sparse, &mask), (&dense, &weights)] {
            let grad = rows * 3 * dtype.size_in_bytes();
            allocations::capped(grad + SLACK, || loss(&options, &logits, labels, Some(weights)))?;
            allocations::capped(SLACK, || loss(&options, &logits.detach(), labels, Some(weights)))?;
        }
    }
    Ok(())
}
