//! Losses and gradients beside those of candle's own operations.

#[path = "../../../../tests/support/allocations.rs"]
#[expect(dead_code, reason = "only its cap is used here")]
mod allocations;
mod layouts;
mod several;
mod unreduced;

use candle_core::{D, DType, Device::Cpu, Module, Result, Tensor, Var};
use candle_nn::loss::{binary_cross_entropy_with_logit, cross_entropy};
use candle_nn::{AdamW, Linear, Optimizer, encoding::one_hot, ops::log_softmax};
use losskit::Reduction;
use losskit::loss::{SigmoidCrossEntropy, SoftmaxCrossEntropy};
use losskit_candle::{loss, loss_f64};

/// Values scattered over (-1, 1). candle's generator takes no seed on the CPU.
fn scattered(seed: u32, shape: &[usize]) -> Result<Tensor> {
    let next = |state: &u32| Some(state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223));
    let values =
        std::iter::successors(Some(seed), next).skip(3).map(|bits| bits as i32 as f32 / 2_f32.powi(31));
    Tensor::from_iter(values.take(shape.iter().product()), &Cpu)?.reshape(shape)
}

fn variable(seed: u32, shape: &[usize], dtype: DType) -> Result<Var> {
    Var::from_tensor(&scattered(seed, shape)?.to_dtype(dtype)?)
}

fn values(tensor: &Tensor) -> Result<Vec<f64>> {
    tensor.flatten_all()?.to_dtype(DType::F64)?.to_vec1()
}

fn gradient(loss: &Tensor, variable: &Var) -> Result<Tensor> {
    Ok(loss.backward()?.remove(variable).expect("the variable has a gradient"))
}

/// The tolerance is relative to the largest expected value.
#[track_caller]
fn assert_close(found: &Tensor, expected: &Tensor, tolerance: f64) -> Result<()> {
    assert_eq!((found.dims(), found.dtype()), (expected.dims(), expected.dtype()));
    let (found, expected) = (values(found)?, values(expected)?);
    let size = expected.iter().fold(0.0, |size, value| value.abs().max(size));
    assert!(size > 0.0 && size.is_finite());
    for (found, expected) in found.iter().zip(expected) {
        assert!((found - expected).abs() <= tolerance * size, "{found}, expected {expected}");
    }
    Ok(())
}

#[track_caller]
fn assert_same_function(ours: &Tensor, theirs: &Tensor, variables: &[&Var], tolerance: f64) -> Result<()> {
    assert_close(ours, theirs, tolerance)?;
    let (found, expected) = (ours.backward()?, theirs.backward()?);
    for variable in variables {
        assert_close(found.get(variable).unwrap(), expected.get(variable).unwrap(), tolerance)?;
    }
    Ok(())
}

#[test]
fn a_network_learns_digits_with_candles_gradients() -> Result<()> {
    let rows = include_str!("../../../../examples/data/digits.csv").lines().skip(1).take(1750);
    let numbers = rows.flat_map(|row| row.split(',')).map(|number| number.parse::<f32>().unwrap());
    // The file is ordered by writer, so its rows are dealt out to 35 batches.
    let table =
        Tensor::from_iter(numbers, &Cpu)?.reshape((50, 35, 65))?.transpose(0, 1)?.reshape((1750, 65))?;
    let images = table.narrow(1, 0, 64)?.affine(1.0 / 8.0, -0.6)?;
    let digits = table.narrow(1, 64, 1)?.squeeze(1)?.to_dtype(DType::U32)?;

    let parameter = |seed, shape: &[usize]| Var::from_tensor(&(scattered(seed, shape)? * 0.2)?);
    let parameters =
        [parameter(1, &[24, 64])?, parameter(2, &[24])?, parameter(3, &[10, 24])?, parameter(4, &[10])?];
    let [hidden, output] = [0, 2].map(|at| {
        Linear::new(parameters[at].as_tensor().clone(), Some(parameters[at + 1].as_tensor().clone()))
    });
    let network = |images: &Tensor| output.forward(&hidden.forward(images)?.relu()?);
    let mut optimizer = AdamW::new_lr(parameters.to_vec(), 0.01)?;

    for step in 0..180 {
        let batch = |all: &Tensor| all.narrow(0, step % 30 * 50, 50);
        let (logits, labels) = (network(&batch(&images)?)?, batch(&digits)?);
        let ours = loss(&SoftmaxCrossEntropy::new(), &logits, &labels, None)?;
        if step % 20 == 0 {
            assert_same_function(&ours, &cross_entropy(&logits, &labels)?, &parameters.each_ref(), 1e-5)?;
        }
        optimizer.backward_step(&ours)?;
    }
    let unseen = |all: &Tensor| all.narrow(0, 1500, 250);
    let right = network(&unseen(&images)?)?.argmax(1)?.eq(&unseen(&digits)?)?.sum_all()?.to_scalar::<u8>()?;
    println!("{right} of 250 unseen digits are right");
    assert!(right >= 225, "fewer than 90%");
    Ok(())
}

#[test]
fn softmax_options_match_their_formula() -> Result<()> {
    let logits = variable(5, &[2, 3, 4], DType::F64)?;
    let weights = Var::new(&[0.5, 2.0], &Cpu)?;
    let ids = Tensor::new(&[[0_i64, 3, -1], [2, -1, 1]], &Cpu)?;
    let class_weights = [1.0, 2.0, 0.5, 3.0];
    let options = SoftmaxCrossEntropy::new()
        .label_smoothing(0.2)
        .ignore_label(-1)
        .class_weights(&class_weights)
        .reduction(Reduction::MeanByWeight);
    let ours = loss_f64(&options, &logits, &ids, Some(&weights))?;

    // The row of an id of -1 is all zeros.
    let hot = one_hot(ids, 4, 1.0, 0.0)?;
    let by_class = hot.broadcast_mul(&Tensor::new(&class_weights, &Cpu)?)?.sum(D::Minus1)?;
    let each_weight = by_class.broadcast_mul(&weights.unsqueeze(1)?)?;
    let each_loss = (log_softmax(&logits, D::Minus1)? * hot.affine(-0.8, -0.05)?)?.sum(D::Minus1)?;
    let theirs = ((each_loss * &each_weight)?.sum_all()? / each_weight.sum_all()?)?;
    // Squaring makes the upstream gradient differ from 1.
    assert_same_function(&ours.sqr()?, &theirs.sqr()?, &[&logits, &weights], 1e-13)
}

#[test]
fn dense_labels_and_every_integer_type_agree() -> Result<()> {
    let logits = variable(6, &[3, 4], DType::F32)?;
    let ids = Tensor::new(&[3_u32, 0, 2], &Cpu)?;
    let (theirs, hot) = (cross_entropy(&logits, &ids)?, one_hot(ids.clone(), 4, 1.0, 0.0)?);
    let sparse = [DType::U8, DType::U32, DType::I16, DType::I32, DType::I64].map(|dtype| ids.to_dtype(dtype));
    let dense = [DType::BF16, DType::F32, DType::F64].map(|dtype| hot.to_dtype(dtype));
    for labels in sparse.into_iter().chain(dense) {
        let ours = loss(&SoftmaxCrossEntropy::new(), &logits, &labels?, None)?;
        assert_same_function(&ours, &theirs, &[&logits], 1e-6)?;
    }
    Ok(())
}

#[test]
fn sigmoid_with_smoothing_and_a_mask_matches() -> Result<()> {
    let logits = variable(7, &[3, 5], DType::F32)?;
    let labels = scattered(8, &[3, 5])?.gt(0.0)?;
    let mask = Tensor::new(&[1_u8, 1, 0], &Cpu)?;
    let ours = loss(&SigmoidCrossEntropy::new().label_smoothing(0.2), &logits, &labels, Some(&mask))?;
    let smoothed = labels.to_dtype(DType::F32)?.affine(0.8, 0.1)?;
    let theirs = binary_cross_entropy_with_logit(&logits.narrow(0, 0, 2)?, &smoothed.narrow(0, 0, 2)?)?;
    assert_same_function(&ours, &theirs, &[&logits], 1e-6)
}

#[test]
fn sigmoid_is_finite_at_logit_17() -> Result<()> {
    let logits = Var::new(&[17.0_f32], &Cpu)?;
    let tail = (-17_f32).exp();
    for (label, value, slope) in [(0.0_f32, 17.0, 1.0), (1.0, tail, -tail)] {
        let labels = Tensor::new(&[label], &Cpu)?;
        let ours = loss(&SigmoidCrossEntropy::new(), &logits, &labels, None)?;
        assert_close(&ours, &Tensor::new(value, &Cpu)?, 1e-6)?;
        assert_close(&gradient(&ours, &logits)?, &Tensor::new(&[slope], &Cpu)?, 1e-6)?;
        assert!(!binary_cross_entropy_with_logit(&logits, &labels)?.to_scalar::<f32>()?.is_finite());
    }
    Ok(())
}

#[test]
fn any_layout_is_read_correctly() -> Result<()> {
    let source = variable(9, &[4, 4], DType::F32)?;
    let ids = Tensor::new(&[[9_u32, 2], [9, 0], [9, 1]], &Cpu)?.narrow(1, 1, 1)?.squeeze(1)?;
    let weights = Tensor::new(2.0_f32, &Cpu)?.broadcast_as(3)?;
    let repeated = source.narrow(0, 2, 1)?.broadcast_as((3, 4))?;
    for logits in [source.narrow(0, 1, 3)?, source.t()?.narrow(0, 1, 3)?, repeated] {
        let ours = loss(&SoftmaxCrossEntropy::new(), &logits, &ids, Some(&weights))?;
        let theirs = (cross_entropy(&logits.contiguous()?, &ids.contiguous()?)? * 2.0)?;
        assert_same_function(&ours, &theirs, &[&source], 1e-6)?;
    }
    let empty = loss(&SoftmaxCrossEntropy::new(), &source.narrow(0, 4, 0)?, &ids.narrow(0, 3, 0)?, None)?;
    assert_eq!(empty.to_scalar::<f32>()?, 0.0);
    Ok(())
}

#[test]
fn narrow_logits_are_widened_and_scaled_before_narrowing() -> Result<()> {
    let ids = Tensor::new(&[3_u32, 0, 2], &Cpu)?;
    // Without the loss scale, every gradient would round to 0 in f16.
    let weights = Tensor::new(1e-8_f32, &Cpu)?;
    for (dtype, last_place) in [(DType::BF16, 1.0 / 128.0), (DType::F16, 1.0 / 1024.0)] {
        let logits = variable(10, &[3, 4], dtype)?;
        let ours = (loss(&SoftmaxCrossEntropy::new(), &logits, &ids, Some(&weights))? * 1e8)?;
        let theirs = cross_entropy(&logits.to_dtype(DType::F32)?, &ids)?;
        assert_close(&ours, &theirs, 1e-6)?;
        assert_close(&gradient(&ours, &logits)?, &gradient(&theirs, &logits)?, last_place)?;
    }
    Ok(())
}

#[test]
fn refusals_name_the_cause() -> Result<()> {
    let logits = variable(11, &[2, 3], DType::F32)?;
    let (ids, stray) = (Tensor::new(&[0_u32, 1], &Cpu)?, Tensor::new(&[0_u32, 3], &Cpu)?);
    let softmax = SoftmaxCrossEntropy::new();
    for (result, expected) in [
        (
            loss(&softmax, &logits.to_dtype(DType::F64)?, &ids, None),
            "logits: dtype is f64, expected f32, bf16 or f16; call `loss_f64`",
        ),
        (
            loss_f64(&SoftmaxCrossEntropy::new(), &logits, &ids, None),
            "logits: dtype is f32, expected f64; call `loss`",
        ),
        (loss(&softmax, &ids, &logits, None), "logits: dtype is u32, expected f32, bf16, f16 or f64"),
        (loss(&softmax, &logits, &logits.exp()?, None), "labels: depend on a variable"),
        (loss(&softmax, &logits, &stray, None), "labels: is 3 at row 1, expected a class id in [0, 3)"),
        (loss(&softmax, &logits, &ids, Some(&logits)), "weights: shape is [2, 3]"),
    ] {
        let message = result.unwrap_err().to_string();
        assert!(message.starts_with(expected), "{message}");
    }
    Ok(())
}
