//! The losses of `torch_training.py`, with its options.

use losskit::loss::*;
use losskit::tensor::Projection;
use losskit::{Grad, Labels, Logits, Reduced, Reduction, View, Weights};
use race_worker::{Buffer, Entry, Job, Result, widen};

const CTC_LABELS: usize = 40;

struct Operands {
    shape: Vec<usize>,
    width: usize,
    /// `a`, `b` and `c`, as far as the loss has them.
    inputs: Vec<Buffer<f32>>,
    grads: Vec<Buffer<f32>>,
    dense: Option<Buffer<f32>>,
    ids: Option<Buffer<i64>>,
    class_weights: Vec<f32>,
    scratch: Vec<f32>,
}

fn joint<const N: usize>(
    loss: impl JointLoss<f32, N>,
    inputs: &[View<'_, f32>],
    labels: Labels<'_, f32>,
    grads: [Option<Grad<'_, f32>>; N],
) -> losskit::Result<Reduced<f32>> {
    loss.compute(
        std::array::from_fn(|index| inputs[index].into()),
        labels,
        Weights::ONE,
        Outputs::new(),
        grads,
    )
}

fn compute(name: &str, operands: &mut Operands) -> Result<f32> {
    let Operands { shape, width, inputs, grads, dense, ids, class_weights, scratch } = operands;
    let rows = shape[0];
    let view = |input| {
        if *width > 0 {
            View::new(input, &[<[f32]>::len(input) / *width, *width])
        } else {
            View::new(input, shape)
        }
    };
    let inputs = inputs.iter().map(|input| view(input)).collect::<losskit::Result<Vec<_>>>()?;
    let labels = match (dense, ids) {
        (Some(dense), _) if dense.len() == rows => Labels::dense(&dense[..]),
        (Some(dense), _) => Labels::dense(View::new(dense, shape)?),
        (_, Some(ids)) => Labels::classes(View::new(ids, &[rows, ids.len() / rows])?),
        _ => Labels::NONE,
    };
    let mut grads = grads.iter_mut().map(|grad| Grad::overwrite(grad));
    let [first, second, third] = [(); 3].map(|()| grads.next());
    let (logits, one, with) = (Logits::from(inputs[0]), Weights::ONE, |grad: Option<_>| {
        grad.into_iter().fold(Outputs::new(), Outputs::grad)
    });
    let loss: &dyn Loss<f32> = match name {
        "log-cosh" => &LogCosh::new(),
        "squared-hinge" => &SquaredHinge::new(),
        "soft-margin" => &SoftMargin::new(),
        "hinge-embedding" => &HingeEmbedding::new(),
        "poisson" => &Poisson::new(),
        "nll" => &Nll::new(),
        "multi-margin" => &MultiMargin::new(),
        "multi-label-margin" => &MultiLabelMargin::new(),
        "term-weights" => &SoftmaxCrossEntropy::new()
            .term_weights(class_weights)
            .label_smoothing(0.125)
            .reduction(Reduction::MeanByWeight),
        "capped" => &SoftmaxCrossEntropy::new().soft_cap(30.0).z_loss(1e-4),
        "softmax-focal" => &SoftmaxFocal::new(),
        "kl-probabilities" => &KlDivergence::new().teacher_probabilities(true),
        "reverse-kl" => &KlDivergence::new().reverse(true),
        "jensen-shannon" => &JensenShannon::new(),
        "dice" => &Dice::new().softmax(true).axis(1),
        _ => {
            let reduced = match name {
                "gaussian" => joint(GaussianVarianceNll::new(), &inputs, labels, [first, second]),
                "margin-ranking" => joint(MarginRanking::new(), &inputs, labels, [first, second]),
                "cosine-embedding" => joint(CosineEmbedding::new(), &inputs, labels, [first, second]),
                "triplet" => joint(TripletMargin::new(), &inputs, labels, [first, second, third]),
                "info-nce" => {
                    scratch.resize(InfoNce::<f32>::scratch_len(rows, shape[1]), 0.0);
                    InfoNce::new().temperature(0.125).compute(
                        logits,
                        Some((inputs[1].into(), second)),
                        labels,
                        one,
                        with(first),
                        scratch,
                    )
                }
                "ctc" => {
                    scratch.resize(Ctc::<f32>::scratch_len(rows, shape[1], shape[2], CTC_LABELS), 0.0);
                    let lengths = [&vec![shape[1]; rows][..], &vec![CTC_LABELS; rows]];
                    Ctc::new().per_label(true).compute(logits, labels, lengths, one, with(first), scratch)
                }
                "linear-cross-entropy" => {
                    let loss =
                        LinearCrossEntropy::new(Projection::linear(inputs[1])?, SoftmaxCrossEntropy::new());
                    scratch.resize(
                        if first.is_some() { loss.scratch_len(rows) } else { loss.forward_scratch_len(rows) },
                        0.0,
                    );
                    loss.compute(logits, labels, one, with(first), [second, None], scratch)
                }
                other => return Err(format!("unknown loss {other:?}").into()),
            };
            return Ok(reduced?.value());
        }
    };
    Ok(loss.compute(logits, labels, one, with(first))?.value())
}

pub fn entry(name: &str, loss: &str, job: &Job) -> Entry {
    let read = |input| job.read(input, f32::from_ne_bytes).ok();
    let inputs: Vec<_> = ["a", "b", "c"].into_iter().filter_map(read).collect();
    let operands = Operands {
        shape: job.shape(),
        width: job.width,
        grads: inputs.iter().filter(|_| job.gradient).map(|input| job.zeros(input.len())).collect(),
        inputs,
        dense: read("y"),
        ids: job.read("ids", i64::from_ne_bytes).ok(),
        class_weights: (0..job.columns).map(|class| (1 + class % 2) as f32).collect(),
        scratch: Vec::new(),
    };
    let loss = loss.to_owned();
    Entry::new(
        name,
        operands,
        move |operands| compute(&loss, operands),
        |operands, value| Ok((value.into(), operands.grads.iter().flat_map(|grad| widen(grad)).collect())),
    )
}
