//! The unreduced losses, each under an upstream gradient of its own.

use crate::{assert_close, assert_same_function, gradient, scattered, values, variable};
use candle_core::{DType, Device::Cpu, IndexOp, Result, Tensor, Var};
use candle_nn::ops::{log_softmax, softmax};
use losskit::loss::{Ctc, Dice, InfoNce, PerRow, SoftmaxCrossEntropy, SquaredError, TripletMargin};
use losskit_candle::unreduced;

#[track_caller]
fn agree(ours: &Tensor, theirs: &Tensor, variables: &[&Var], tolerance: f64) -> Result<()> {
    assert_close(ours, theirs, tolerance)?;
    let upstream = (scattered(99, ours.dims())? + 0.75)?.to_dtype(ours.dtype())?;
    let [ours, theirs] = [ours, theirs].map(|each| (each * &upstream)?.sum_all());
    assert_same_function(&ours?, &theirs?, variables, tolerance)
}

fn entropies(logits: &Tensor, ids: &Tensor, axis: usize) -> Result<Tensor> {
    log_softmax(logits, axis)?.gather(&ids.unsqueeze(axis)?, axis)?.squeeze(axis)?.neg()
}

#[test]
fn logits_and_broadcast_weights_get_gradients() -> Result<()> {
    let (whole, weights) = (variable(1, &[2, 5, 3], DType::F32)?, variable(2, &[2], DType::F32)?);
    let (logits, ids) = (whole.i((.., ..4))?, Tensor::new(&[[0_u32, 3, 1], [2, 2, 0]], &Cpu)?);
    let theirs = entropies(&logits, &ids, 1)?.broadcast_mul(&weights.unsqueeze(1)?)?;
    let of =
        |logits| unreduced::loss(SoftmaxCrossEntropy::new().axis(1), logits, &ids, Some(&weights), (2, 3));
    agree(&of(&logits)?, &theirs, &[&whole, &weights], 1e-6)?;
    agree(&of(&logits.detach())?, &theirs, &[&weights], 1e-6)
}

#[test]
fn elements_match_in_f64_under_a_transposed_upstream_gradient() -> Result<()> {
    let (found, wanted) = (variable(3, &[3, 4], DType::F64)?, scattered(4, &[3, 4])?.to_dtype(DType::F64)?);
    let ours = unreduced::loss_f64(SquaredError::new(), &found, &wanted, None, wanted.shape())?;
    agree(&ours.t()?, &(found.as_tensor() - wanted)?.sqr()?.t()?, &[&found], 1e-14)
}

/// Here a logit has a part in several losses, so no product of the upstream gradient with another would do.
#[test]
fn the_classes_of_a_softmax_dice_are_coupled() -> Result<()> {
    let logits = variable(5, &[2, 3, 6], DType::F32)?;
    let labels = scattered(6, &[2, 3, 6])?.gt(0.0)?.to_dtype(DType::F32)?;
    let shares = softmax(&logits, 1)?;
    let theirs = ((&shares * &labels)?.sum(2)? / (&shares + &labels)?.sum(2)?)?.affine(-2.0, 1.0)?;
    let ours = unreduced::loss(Dice::new().softmax(true).axis(1), &logits, &labels, None, (2, 3))?;
    agree(&ours, &theirs, &[&logits], 1e-5)
}

#[test]
fn a_narrow_gradient_is_rounded_after_the_loss_scale() -> Result<()> {
    let (ids, weights) = (Tensor::new(&[3_u32, 0, 2], &Cpu)?, Tensor::new(1e-8_f32, &Cpu)?);
    for (dtype, last_place) in [(DType::BF16, 1.0 / 128.0), (DType::F16, 1.0 / 1024.0)] {
        let logits = variable(7, &[3, 4], dtype)?;
        let ours = unreduced::loss(SoftmaxCrossEntropy::new(), &logits, &ids, Some(&weights), 3)?;
        agree(&(ours * 1e8)?, &entropies(&logits.to_dtype(DType::F32)?, &ids, 1)?, &[&logits], last_place)?;
    }
    Ok(())
}

#[test]
fn a_closure_gets_long_rows_as_plain_slices() -> Result<()> {
    let (logits, labels) =
        (variable(8, &[3, 300], DType::BF16)?, scattered(9, &[3, 300])?.to_dtype(DType::F16)?);
    let dot = PerRow::new(|row: &[f32], labels: &[f32], grad: Option<(&mut [f32], f32)>| {
        if let Some((grad, scale)) = grad {
            grad.iter_mut().zip(labels).for_each(|(slot, label)| *slot += scale * label);
        }
        row.iter().zip(labels).map(|(logit, label)| logit * label).sum::<f32>()
    });
    let theirs = (logits.to_dtype(DType::F32)? * labels.to_dtype(DType::F32)?)?.sum(1)?;
    agree(&unreduced::loss(dot, &logits, &labels, None, 3)?, &theirs, &[&logits], 1.0 / 128.0)
}

#[test]
fn a_loss_that_is_masked_or_unused_has_no_gradient_even_over_nan() -> Result<()> {
    let (found, mask) = (Var::new(&[3.0, f32::NAN, f32::NAN], &Cpu)?, Tensor::new(&[1_u8, 0, 1], &Cpu)?);
    let each = unreduced::loss(SquaredError::new(), &found, &found.zeros_like()?, Some(&mask), 3)?.i(..2)?;
    assert_eq!(values(&each)?, [9.0, 0.0]);
    assert_eq!(values(&gradient(&each.sum_all()?, &found)?)?, [6.0, 0.0, 0.0]);
    Ok(())
}

#[test]
fn refusals_name_the_cause() -> Result<()> {
    let (logits, ids) = (variable(10, &[2, 3], DType::F32)?, Tensor::new(&[0_u32, 1], &Cpu)?);
    for (logits, len, expected) in [
        (logits.as_tensor(), 6, "losses: length is 6, expected 2"),
        (&logits.to_dtype(DType::F64)?, 2, "logits: dtype is f64"),
    ] {
        let message =
            unreduced::loss(SoftmaxCrossEntropy::new(), logits, &ids, None, len).unwrap_err().to_string();
        assert!(message.starts_with(expected), "{message}");
    }
    Ok(())
}

#[test]
fn triplets_match() -> Result<()> {
    let [a, p, n] = [1, 2, 3].map(|seed| variable(seed, &[4, 5], DType::F32).unwrap());
    let weights = variable(4, &[4], DType::F32)?;
    let distance = |other: &Tensor| (a.as_tensor() - other)?.sqr()?.sum(1)?.sqrt();
    let theirs = (((distance(&p)? - distance(&n)?)? + 1.0)?.relu()? * weights.as_tensor())?;
    let ours = unreduced::joint_loss(TripletMargin::new(), [&a, &p, &n], None, Some(&weights), 4)?;
    agree(&ours, &theirs, &[&a, &p, &n, &weights], 1e-5)
}

#[test]
fn the_tokens_of_a_fused_layer_match() -> Result<()> {
    let [x, matrix, bias, weights] = [(1, &[2, 3, 5][..]), (2, &[7, 5]), (3, &[7]), (4, &[2, 3])]
        .map(|(seed, shape)| variable(seed, shape, DType::F32).unwrap());
    let ids = Tensor::new(&[[0_u32, 6, 2], [2, 5, 1]], &Cpu)?;
    let logits = x.broadcast_matmul(&matrix.t()?)?.broadcast_add(&bias)?;
    let theirs = (entropies(&logits, &ids, 2)? * weights.as_tensor())?;
    let layer = (matrix.as_tensor(), Some(bias.as_tensor()));
    let ours = unreduced::linear_cross_entropy(SoftmaxCrossEntropy::new(), &x, layer, &ids, Some(&weights))?;
    agree(&ours, &theirs, &[&x, &matrix, &bias, &weights], 1e-5)
}

#[test]
fn the_queries_of_info_nce_match() -> Result<()> {
    let [queries, keys] = [1, 2].map(|seed| variable(seed, &[4, 5], DType::F32).unwrap());
    let theirs = entropies(&queries.matmul(&keys.t()?)?, &Tensor::arange(0_u32, 4, &Cpu)?, 1)?;
    let ours = unreduced::info_nce(InfoNce::new().normalize(false), &queries, Some(&keys), None, None)?;
    agree(&ours, &theirs, &[&queries, &keys], 1e-5)
}

/// A target as long as its input has one path.
#[test]
fn the_sequences_of_ctc_match() -> Result<()> {
    let logits = variable(1, &[2, 3, 4], DType::F32)?;
    let targets = Tensor::new(&[[1_u32, 3, 2], [2, 1, 2]], &Cpu)?;
    let ours = unreduced::ctc(Ctc::new(), &logits, &targets, [&[3, 3], &[3, 3]], None)?;
    agree(&ours, &entropies(&logits, &targets, 2)?.sum(1)?, &[&logits], 1e-5)
}
