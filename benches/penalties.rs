//! Penalties, and reductions over each kind of axis, on 65,536 elements or just under.

use criterion::{BenchmarkGroup, Criterion, Throughput, measurement::WallTime};
use losskit::density::{Categorical, Normal};
use losskit::penalty::{self, Balance, Code, GaussianNll, GradientPenalty, L1L2, Reconstruction};
use losskit::{Grad, Labels, Loss, Outputs, Reduction, Result, View, Weights, tensor};
use std::hint::black_box;

const LEN: usize = 1 << 16;

fn wave(frequency: f32) -> Vec<f32> {
    (0..LEN).map(|index| 3.0 * (index as f32 * frequency).sin()).collect()
}

/// Times `call` on an output of `len` elements.
fn time<R>(
    group: &mut BenchmarkGroup<'_, WallTime>,
    name: &str,
    len: usize,
    mut call: impl FnMut(&mut [f32]) -> Result<R>,
) {
    let mut out = vec![0.0; len];
    group.throughput(Throughput::Elements(LEN as u64));
    group.bench_function(name, |bencher| bencher.iter(|| call(black_box(&mut out)).unwrap()));
}

fn penalties(criterion: &mut Criterion) {
    let (x, y, group) = (wave(0.7), wave(1.3), &mut criterion.benchmark_group("penalty"));
    let fused = |loss: &dyn Loss<f32>, x: View<'_, f32>, labels, out: &mut [f32]| {
        loss.compute(x.into(), labels, Weights::ONE, Outputs::new().grad(Grad::overwrite(out)))
    };
    for width in [2, 64, 1024] {
        let [x, other] = [&x, &y].map(|data| View::new(data, &[LEN / width, width]).unwrap());
        time(group, &format!("gradient/{width}"), LEN, |out| {
            fused(&GradientPenalty::new(), x, Labels::NONE, out)
        });
        time(group, &format!("interpolate/{width}"), LEN, |out| {
            penalty::interpolate(x, other, &y[..LEN / width], out)
        });
    }
    let (x, code) = (View::vector(&x), Labels::dense(&y[..]));
    time(group, "l1_l2", LEN, |out| fused(&L1L2::new().l1(0.1).l2(0.1), x, Labels::NONE, out));
    time(group, "gaussian_nll", LEN, |out| fused(&GaussianNll::new(), x, code, out));
    time(group, "global_norm", 0, |_| Ok(penalty::global_norm(black_box(&[x.as_slice()]))));
    time(group, "combine", LEN, |out| {
        out.copy_from_slice(x.as_slice());
        penalty::combine_adversarial_loss(1.0, &mut [out], 1.0, &[&y], Balance::gradient_ratio(2.0))
    });

    let ((first, second), half) = (x.as_slice().split_at(LEN / 2), &y[..LEN / 2]);
    time(group, "cycle_consistency", LEN, |out| {
        let (dx, dy) = out.split_at_mut(LEN / 2);
        let cycle = |again, grad| Reconstruction::new(again, half).grad(Grad::overwrite(grad));
        penalty::cycle_consistency_loss(cycle(first, dx), cycle(second, dy))
    });
    let ids = vec![3_u8; LEN / 32];
    time(group, "mutual_information", LEN, |out| {
        let (logits, loc) = out.split_at_mut(LEN / 2);
        let classes = Categorical::new(View::new(first, &[ids.len(), 16])?);
        let mut codes = [
            Code::categorical(classes, Labels::classes(&ids[..])).grad(Grad::overwrite(logits)),
            Code::normal(Normal::new(second, &[1.0])?, half).grad(Grad::overwrite(loc)),
        ];
        penalty::mutual_information_penalty(&mut codes, Weights::ONE, Reduction::default(), Outputs::new())
    });
}

fn reductions(criterion: &mut Criterion) {
    let (x, upstream, group) = (wave(0.7), wave(1.3), &mut criterion.benchmark_group("tensor"));
    time(group, "copy", LEN, |out| {
        out.copy_from_slice(&x);
        Ok(())
    });
    // The middle axis is the one reduced.
    for shape in [[21_845, 3, 1], [6553, 10, 1], [64, 1024, 1], [1, 21_845, 3], [1, 64, 1024], [5461, 4, 3]] {
        let (len, results) = (shape.iter().product(), shape[0] * shape[2]);
        let (x, name) = (View::new(&x[..len], &shape).unwrap(), |op| format!("{op}/{shape:?}"));
        time(group, &name("sum"), results, |out| tensor::sum(x, &[1], out));
        time(group, &name("mean_backward"), len, |out| {
            tensor::mean_backward(&shape, &[1], &upstream[..results], Grad::overwrite(out))
        });
        time(group, &name("log_sum_exp"), results, |out| tensor::log_sum_exp(x, &[1], out));
        time(group, &name("softmax"), len, |out| tensor::softmax(x, 1, out));
        time(group, &name("softmax_backward"), len, |out| {
            tensor::softmax_backward(x, 1, &upstream[..len], Grad::overwrite(out))
        });
    }
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    penalties(&mut criterion);
    reductions(&mut criterion);
    criterion.final_summary();
}
