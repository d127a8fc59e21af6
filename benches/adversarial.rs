//! Each adversarial loss with its gradients, for the discriminator and for the generator.

use criterion::{Criterion, Throughput};
use losskit::adversarial::{
    Acgan, Adversarial, Hinge, LeastSquares, Minimax, Modified, Relativistic, Scores, Wasserstein,
};
use losskit::{Grad, Labels, View};
use std::hint::black_box;

/// Scores on each side.
const LEN: usize = 65_536;
const CLASSES: usize = 16;

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let scores =
        [0.37, 0.61].map(|rate| (0..LEN).map(|index| 3.0 * (rate * index as f32).sin()).collect::<Vec<_>>());
    let [real, generated] =
        scores.each_ref().map(|scores| View::new(scores, &[LEN / CLASSES, CLASSES]).unwrap());
    let classes: Vec<usize> = (0..LEN / CLASSES).map(|row| row * 7 % CLASSES).collect();
    let (mut real_grad, mut generated_grad) = (vec![0.0; LEN], vec![0.0; LEN]);

    let losses: [(&str, &dyn Adversarial<f32>); 7] = [
        ("wasserstein", &Wasserstein::new()),
        ("hinge", &Hinge::new()),
        ("minimax", &Minimax::new()),
        ("modified", &Modified::new()),
        ("least_squares", &LeastSquares::new()),
        ("relativistic", &Relativistic::new()),
        ("acgan", &Acgan::new(Labels::classes(&classes))),
    ];
    for (name, loss) in losses {
        let mut group = criterion.benchmark_group(name);
        group.throughput(Throughput::Elements(2 * LEN as u64)).bench_function("discriminator", |bencher| {
            bencher.iter(|| {
                let real = Scores::new(black_box(real)).grad(Grad::overwrite(&mut real_grad));
                let generated = Scores::new(black_box(generated)).grad(Grad::overwrite(&mut generated_grad));
                loss.discriminator(real, generated).unwrap()
            });
        });
        group.throughput(Throughput::Elements(LEN as u64)).bench_function("generator", |bencher| {
            bencher.iter(|| {
                let generated = Scores::new(black_box(generated)).grad(Grad::overwrite(&mut generated_grad));
                loss.generator(Some(Scores::new(real)), generated).unwrap()
            });
        });
    }
    criterion.final_summary();
}
