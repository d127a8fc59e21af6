//! The losses that have several inputs.

use crate::{assert_close, gradient, variable};
use candle_core::{DType, Device::Cpu, Result, Tensor, Var};
use candle_nn::{loss::cross_entropy, ops::log_softmax};
use losskit::loss::{Ctc, InfoNce, SoftmaxCrossEntropy, TripletMargin};
use losskit_candle::{ctc, info_nce, joint_loss, linear_cross_entropy};

/// Both are scaled first, to see the upstream gradient reach every variable.
fn agree(ours: Tensor, theirs: Tensor, variables: &[&Var], tolerance: f64) -> Result<()> {
    let (ours, theirs) = ((ours * 3.0)?, (theirs * 3.0)?);
    assert_close(&ours, &theirs, 1e-5)?;
    variables
        .iter()
        .try_for_each(|each| assert_close(&gradient(&ours, each)?, &gradient(&theirs, each)?, tolerance))
}

#[test]
fn triplets_and_their_weights_get_gradients() -> Result<()> {
    let [a, p, n] = [1, 2, 3].map(|seed| variable(seed, &[4, 5], DType::F32).unwrap());
    let weights = variable(4, &[4], DType::F32)?;
    let distance = |other: &Tensor| (a.as_tensor() - other)?.sqr()?.sum(1)?.sqrt();
    let theirs = (((distance(&p)? - distance(&n)?)? + 1.0)?.relu()? * weights.as_tensor())?.mean_all()?;
    agree(
        joint_loss(&TripletMargin::new(), [&a, &p, &n], None, Some(&weights))?,
        theirs,
        &[&a, &p, &n, &weights],
        1e-5,
    )
}

#[test]
fn a_bf16_layer_is_fused_with_its_loss() -> Result<()> {
    let (x, matrix, bias) = (
        variable(1, &[4, 5], DType::F32)?,
        variable(2, &[7, 5], DType::BF16)?,
        variable(3, &[7], DType::F32)?,
    );
    let ids = Tensor::new(&[0_u32, 6, 2, 2], &Cpu)?;
    let theirs = cross_entropy(&x.matmul(&matrix.to_dtype(DType::F32)?.t()?)?.broadcast_add(&bias)?, &ids)?;
    let ours = linear_cross_entropy(&SoftmaxCrossEntropy::new(), &x, (&matrix, Some(&bias)), &ids, None)?;
    agree(ours.clone(), theirs.clone(), &[&x, &bias], 1e-5)?;
    agree(ours, theirs, &[&matrix], 1.0 / 128.0)
}

#[test]
fn info_nce_is_the_cross_entropy_of_the_similarities() -> Result<()> {
    let [queries, keys] = [1, 2].map(|seed| variable(seed, &[4, 5], DType::F32).unwrap());
    let theirs = cross_entropy(&queries.matmul(&keys.t()?)?, &Tensor::arange(0_u32, 4, &Cpu)?)?;
    agree(
        info_nce(&InfoNce::new().normalize(false), &queries, Some(&keys), None, None)?,
        theirs,
        &[&queries, &keys],
        1e-5,
    )
}

#[test]
fn a_target_as_long_as_its_input_has_one_path() -> Result<()> {
    let (logits, target) = (variable(1, &[1, 3, 4], DType::F32)?, Tensor::new(&[[1_u32, 3, 2]], &Cpu)?);
    let theirs = log_softmax(&logits, 2)?.gather(&target.unsqueeze(2)?, 2)?.sum_all()?.neg()?;
    agree(ctc(&Ctc::new(), &logits, &target, [&[3], &[3]], None)?, theirs, &[&logits], 1e-5)
}
