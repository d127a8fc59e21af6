//! The regression, margin and embedding losses.

use crate::case::{Answer, Case, Verdict};
use crate::refusal;
use crate::support::reference;
use losskit::loss::{
    AbsoluteDifference, CosineDistance, Hinge, Huber, LogLoss, LogPoisson, MultiClassHinge, NPairs,
    PairwiseSquaredError, SquaredError,
};
use losskit::{ErrorKind, Grad, Labels, Loss, View, Weights};

pub(crate) fn check(case: &Case) -> Option<Verdict> {
    let dense = |loss: &dyn Loss<f32>, logits, labels| {
        case.run(loss, logits, Labels::dense(case.input(labels).view()))
    };
    let regress = |loss: &dyn Loss<f32>| dense(loss, "predictions", "labels");
    let answer = match case.op.as_str() {
        "absolute_difference" => regress(&AbsoluteDifference::new().reduction(case.reduction())),
        "mean_squared_error" => regress(&SquaredError::new().reduction(case.reduction())),
        "huber_loss" => {
            let loss = Huber::new().reduction(case.reduction());
            regress(&case.param("delta").map_or(loss, |delta| loss.delta(delta)))
        }
        "log_loss" => {
            let loss = LogLoss::new().reduction(case.reduction());
            regress(&case.param("epsilon").map_or(loss, |epsilon| loss.epsilon(epsilon)))
        }
        "cosine_distance" => {
            let axis = case.param("axis").unwrap() as isize;
            regress(&CosineDistance::new().axis(axis).reduction(case.reduction()))
        }
        "hinge_loss" => dense(&Hinge::new().reduction(case.reduction()), "logits", "labels"),
        "log_poisson_loss" => {
            dense(&LogPoisson::new().full(case.params["compute_full_loss"] == true), "log_input", "targets")
        }
        "sparse_multiclass_hinge_loss" => {
            with_ids(case, |ids| case.run(&MultiClassHinge::new().reduction(case.reduction()), "logits", ids))
        }
        "npairs_loss" => with_ids(case, |ids| n_pairs(case, ids)),
        "mean_pairwise_squared_error" => return Some(pairwise(case)),
        _ => return None,
    };
    Some(case.judge(answer))
}

fn with_ids<R>(case: &Case, run: impl FnOnce(Labels<'_, f32>) -> R) -> R {
    let labels = case.input("labels");
    run(Labels::classes(View::new(&labels.ids(), &labels.shape).unwrap()))
}

fn n_pairs(case: &Case, ids: Labels<'_, f32>) -> losskit::Result<Answer> {
    let names = ["embeddings_anchor", "embeddings_positive"];
    let inputs = names.map(|name| case.input(name));
    let mut grads = inputs.each_ref().map(|input| vec![f32::NAN; input.data.len()]);
    let loss = case.param("reg_lambda").map_or(NPairs::new(), |lambda| NPairs::new().regularization(lambda));
    let reduced = loss.forward_backward(
        inputs.each_ref().map(|input| input.view()),
        ids,
        Weights::ONE,
        grads.each_mut().map(|grad| Grad::overwrite(grad)),
        &mut vec![f32::NAN; NPairs::<f32>::scratch_len(inputs[0].shape[0])],
    )?;
    Ok(Answer {
        loss: vec![reduced.value()],
        grads: names.map(String::from).into_iter().zip(grads).collect(),
    })
}

fn pairwise(case: &Case) -> Verdict {
    let (predictions, labels) = (case.input("predictions"), case.input("labels"));
    let (loss, dense) = (PairwiseSquaredError::new(), Labels::dense(labels.view()));
    let within_example =
        case.optional("weights").filter(|weights| weights.shape.iter().skip(1).any(|&size| size != 1));
    if predictions.shape.len() < 2 && !case.expects_error() {
        refusal::check("rank 2 or more is needed", case.run(&loss, "predictions", dense).unwrap_err());
        return Verdict::Differs("rule 10: pairwise error needs rank 2 or more");
    }
    let Some(weights) = within_example.filter(|_| !case.expects_error()) else {
        return case.judge(case.run(&loss, "predictions", dense));
    };

    let masked = |mask: &[f32]| {
        let (mask, mut grad) = (View::new(mask, &weights.shape)?, vec![f32::NAN; predictions.data.len()]);
        let reduced = loss.forward_backward(
            predictions.view(),
            dense,
            Weights::broadcast(mask),
            Grad::overwrite(&mut grad),
        )?;
        Ok(Answer { loss: vec![reduced.value()], grads: vec![("predictions".into(), grad)] })
    };
    if !case.quirk {
        return case.judge(masked(&weights.data));
    }
    let mask: Vec<f32> = weights.data.iter().map(|&weight| f32::from(weight != 0.0)).collect();
    if mask != weights.data {
        let error = masked(&weights.data).unwrap_err();
        assert_eq!((error.kind(), error.operand()), (ErrorKind::Unsupported, "weights"));
    }

    // What can still be checked is the mask of these weights, against every pair in turn.
    let indices = reference::broadcast_indices(&weights.shape, &predictions.shape);
    let (width, error) =
        (indices.len() / predictions.shape[0], |i: usize| predictions.exact[i] - labels.exact[i]);
    let (mut total, mut grad) = (0.0, vec![0.0; indices.len()]);
    for start in (0..indices.len()).step_by(width) {
        let present: Vec<usize> = (start..start + width).filter(|&i| mask[indices[i]] != 0.0).collect();
        let pairs = (present.len() * present.len().saturating_sub(1)).max(1) as f64;
        for &i in &present {
            for &j in &present {
                total += (error(i) - error(j)).powi(2) / pairs;
                grad[i] += 4.0 * (error(i) - error(j)) / pairs;
            }
        }
    }
    let answer = masked(&mask).unwrap();
    case.tolerance.check_all("loss", &answer.loss, &[total]);
    case.tolerance.check_all("predictions", answer.grad("predictions"), &grad);
    Verdict::Differs("rule 10: weights within an example are a mask of 0 and 1")
}
