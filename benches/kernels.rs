//! The two cross-entropies, forward and backward, beside a plain scalar loop over `libm`.

use criterion::{Criterion, Throughput};
use losskit::loss::{SigmoidCrossEntropy, SoftmaxCrossEntropy};
use losskit::{Backend, Grad, Labels, Loss, View, Weights};
use std::hint::black_box;

#[path = "../tests/support/mod.rs"]
mod support;
use support::{Tolerance, narrow, uniform, widen};

fn plain_sigmoid(logits: &[f32], labels: &[f32], weights: &[f32], grad: &mut [f32]) -> f32 {
    let count = weights.iter().filter(|&&weight| weight != 0.0).count() as f32;
    let mut sum = 0.0;
    for (((&x, &y), &weight), grad) in logits.iter().zip(labels).zip(weights).zip(grad) {
        let small = libm::expf(-x.abs());
        sum += weight * (x.max(0.0) - x * y + libm::log1pf(small));
        *grad = weight * (if x < 0.0 { small } else { 1.0 } / (1.0 + small) - y) / count;
    }
    sum / count
}

fn plain_softmax(logits: &[f32], ids: &[usize], grad: &mut [f32]) -> f32 {
    let (classes, count, mut sum) = (logits.len() / ids.len(), ids.len() as f32, 0.0);
    for ((row, grad), &id) in logits.chunks(classes).zip(grad.chunks_mut(classes)).zip(ids) {
        let (max, mut total) = (row.iter().copied().fold(f32::NEG_INFINITY, f32::max), 0.0);
        for (slot, &x) in grad.iter_mut().zip(row) {
            *slot = libm::expf(x - max);
            total += *slot;
        }
        let share = 1.0 / (total * count);
        grad.iter_mut().for_each(|slot| *slot *= share);
        grad[id] -= 1.0 / count;
        sum += libm::logf(total) + max - row[id];
    }
    sum / count
}

/// Times the plain loop and then each vector backend, once they are seen to agree.
fn race(
    criterion: &mut Criterion,
    name: &str,
    len: usize,
    plain: impl Fn(&mut [f32]) -> f32,
    ours: impl Fn(&mut [f32]) -> f32,
) {
    let (mut grad, mut expected) = (vec![0.0; len], vec![0.0; len]);
    Tolerance::mixed(1e-4).check("loss", ours(&mut grad), plain(&mut expected).into());
    Tolerance { relative: 1e-4, absolute: 1e-10 }.check_all("grad", &grad, &widen(&expected));

    let mut group = criterion.benchmark_group(name);
    group.throughput(Throughput::Elements(len as u64));
    group.bench_function("libm", |bench| bench.iter(|| plain(black_box(&mut grad))));
    for backend in Backend::available().filter(|&backend| backend != Backend::Scalar) {
        backend
            .run(|| group.bench_function(backend.name(), |bench| bench.iter(|| ours(black_box(&mut grad)))));
    }
}

fn sigmoid(criterion: &mut Criterion) {
    let len = 65_536;
    let (x, w) = (narrow::<f32>(&uniform(1, len, -4.0, 4.0)), narrow(&uniform(2, len, 0.5, 1.5)));
    let y: Vec<f32> = uniform(3, len, 0.0, 1.0).iter().map(|y| y.round() as f32).collect();
    let ours = |grad: &mut [f32]| {
        let loss = SigmoidCrossEntropy::new();
        loss.forward_backward(&x, Labels::dense(&y), Weights::per_example(&w), Grad::overwrite(grad))
            .unwrap()
            .value()
    };
    race(criterion, "sigmoid-64k", len, |grad| plain_sigmoid(&x, &y, &w, grad), ours);
}

fn softmax(criterion: &mut Criterion) {
    let (rows, classes) = (256, 1000);
    let x = narrow::<f32>(&uniform(4, rows * classes, -4.0, 4.0));
    let ids: Vec<usize> = (0..rows).map(|row| row * 389 % classes).collect();
    let ours = |grad: &mut [f32]| {
        let (loss, logits) = (SoftmaxCrossEntropy::new(), View::new(&x, &[rows, classes]).unwrap());
        loss.forward_backward(logits, Labels::classes(&ids), Weights::ONE, Grad::overwrite(grad))
            .unwrap()
            .value()
    };
    race(criterion, "softmax-256x1000", x.len(), |grad| plain_softmax(&x, &ids, grad), ours);
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    sigmoid(&mut criterion);
    softmax(&mut criterion);
    criterion.final_summary();
}
