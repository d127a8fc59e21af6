//! Each loss over 65,536 `f32` logits, beside a copy of them.

use criterion::{Criterion, Throughput};
use losskit::loss::{
    AbsoluteDifference, CosineDistance, Hinge, Huber, KlDivergence, LogLoss, LogPoisson, MultiClassHinge,
    NPairs, PairwiseSquaredError, PerRow, Precomputed, SigmoidCrossEntropy, SigmoidFocal,
    SoftmaxCrossEntropy, SquaredError,
};
use losskit::{Grad, Labels, Loss, Outputs, View, Weights};
use std::hint::black_box;
use std::time::Duration;

const SIDE: usize = 256;
const LEN: usize = SIDE * SIDE;

/// Repeatable values in `[low, high)`.
fn values(mut state: u32, low: f32, high: f32) -> Vec<f32> {
    let next = |_| {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        low + (high - low) * (state >> 8) as f32 / 16_777_216.0
    };
    (0..LEN).map(next).collect()
}

fn square(values: &[f32]) -> View<'_, f32> {
    View::new(values, &[SIDE, SIDE]).unwrap()
}

/// The least that a closure can do, to show what `PerRow` adds.
fn own_logit(logits: &[f32], id: &[f32], grad: Option<(&mut [f32], f32)>) -> f32 {
    if let Some((out, scale)) = grad {
        out[id[0] as usize] += scale;
    }
    logits[id[0] as usize]
}

fn losses(criterion: &mut Criterion) {
    let (logits, targets, fractions) = (values(1, -4.0, 4.0), values(2, -4.0, 4.0), values(3, 0.0, 1.0));
    let [bits, counts] =
        [1.0, 8.0].map(|high| values(4, 0.0, high).into_iter().map(f32::round).collect::<Vec<_>>());
    let ids: Vec<usize> = (0..SIDE).map(|row| row * 37 % SIDE).collect();
    let (x, ids) = (square(&logits), Labels::classes(&ids));
    let [y, bits, counts] = [&targets, &bits, &counts].map(|labels| Labels::dense(square(labels)));
    let table: &[(&str, &dyn Loss<f32>, _, _)] = &[
        ("precomputed", &Precomputed::new(), x, Labels::NONE),
        ("absolute_difference", &AbsoluteDifference::new(), x, y),
        ("squared_error", &SquaredError::new(), x, y),
        ("huber", &Huber::new(), x, y),
        ("hinge", &Hinge::new(), x, bits),
        ("log_loss", &LogLoss::new(), square(&fractions), bits),
        ("log_poisson", &LogPoisson::new(), x, counts),
        ("log_poisson_full", &LogPoisson::new().full(true), x, counts),
        ("sigmoid_cross_entropy", &SigmoidCrossEntropy::new(), x, bits),
        ("sigmoid_focal", &SigmoidFocal::new(), x, bits),
        ("sigmoid_focal_any_gamma", &SigmoidFocal::new().gamma(1.5), x, bits),
        ("softmax_cross_entropy", &SoftmaxCrossEntropy::new(), x, ids),
        ("kl_divergence", &KlDivergence::new().temperature(2.0), x, y),
        ("multi_class_hinge", &MultiClassHinge::new(), x, ids),
        ("cosine_last_axis", &CosineDistance::new(), x, y),
        ("cosine_first_axis", &CosineDistance::new().axis(0), x, y),
        ("pairwise_squared_error", &PairwiseSquaredError::new(), x, y),
        ("per_row", &PerRow::new(own_logit), x, ids),
    ];

    let mut group = criterion.benchmark_group("losses");
    group.throughput(Throughput::Elements(LEN as u64));
    let mut grad = vec![0.0; LEN];
    group.bench_function("copy", |bencher| {
        bencher.iter(|| black_box(&mut grad).copy_from_slice(black_box(&logits)))
    });
    for &(name, loss, logits, labels) in table {
        let run = |outputs: Outputs<'_, f32>| {
            loss.compute(black_box(logits).into(), labels, Weights::ONE, outputs).unwrap()
        };
        group.bench_function(format!("{name}/forward"), |bencher| bencher.iter(|| run(Outputs::new())));
        group.bench_function(format!("{name}/fused"), |bencher| {
            bencher.iter(|| run(Outputs::new().grad(Grad::overwrite(black_box(&mut grad)))));
        });
    }

    // Scaled to about unit length, as embeddings are.
    let embeddings = [5, 6].map(|seed| values(seed, -0.1, 0.1));
    let (loss, embeddings) = (NPairs::new(), [square(&embeddings[0]), square(&embeddings[1])]);
    let (mut other, mut scratch) = (vec![0.0; LEN], vec![0.0; NPairs::<f32>::scratch_len(SIDE)]);
    group.bench_function("n_pairs/forward", |bencher| {
        bencher.iter(|| loss.forward(black_box(embeddings), ids, Weights::ONE, &mut scratch).unwrap());
    });
    group.bench_function("n_pairs/fused", |bencher| {
        bencher.iter(|| {
            let grads = [Grad::overwrite(&mut grad), Grad::overwrite(&mut other)];
            loss.forward_backward(black_box(embeddings), ids, Weights::ONE, grads, &mut scratch).unwrap()
        });
    });
    group.finish();
}

fn main() {
    let quick = Criterion::default()
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_secs(1));
    let mut criterion = quick.configure_from_args();
    losses(&mut criterion);
    criterion.final_summary();
}
