//! Named calls over shared inputs, for the benches that count or compare them.

#[path = "../../tests/support/mod.rs"]
mod support;

use losskit::kernel::integer::{self, ExpTable};
use losskit::loss::{Hinge, SigmoidCrossEntropy, SoftmaxCrossEntropy, SquaredError};
use losskit::{Grad, Labels, Logits, Loss, View, Weights, kernel, model::Dense, tensor};
use std::hint::black_box;
use support::{narrow, uniform};

/// A call that writes into the buffer it is given.
pub(crate) type Call<'a> = Box<dyn Fn(&mut [f32]) + Sync + 'a>;

pub(crate) struct Inputs {
    pub(crate) logits: Vec<f32>,
    pub(crate) labels: Vec<f32>,
    pub(crate) weights: Vec<f32>,
}

impl Inputs {
    pub(crate) fn new(len: usize) -> Self {
        let labels = uniform(2, len, 0.0, 1.0).iter().map(|label| label.round() as f32).collect();
        Self {
            logits: narrow(&uniform(1, len, -4.0, 4.0)),
            labels,
            weights: narrow(&uniform(3, len, 0.5, 1.5)),
        }
    }

    /// Forward and backward, from element `skip` on, with weights of this shape.
    pub(crate) fn elementwise<'a>(
        &'a self,
        loss: impl Loss<f32> + Sync + 'a,
        skip: usize,
        shape: &[usize],
        weights: &[usize],
    ) -> Call<'a> {
        let (weights, labels) =
            (Weights::broadcast(view(&self.weights[skip..], weights)), view(&self.labels[skip..], shape));
        let logits = view(&self.logits[skip..], shape);
        Box::new(move |out| {
            let grad = Grad::overwrite(&mut out[skip..][..logits.as_slice().len()]);
            black_box(loss.forward_backward(logits, Labels::dense(labels), weights, grad).unwrap());
        })
    }

    /// Forward and backward against class ids, with a weight per row.
    pub(crate) fn softmax(&self, rows: usize, classes: usize) -> Call<'_> {
        let ids: Vec<usize> = (0..rows).map(|row| row * 389 % classes).collect();
        let (logits, weights) =
            (view(&self.logits, &[rows, classes]), Weights::per_example(&self.weights[..rows]));
        Box::new(move |out| {
            let (loss, grad) = (SoftmaxCrossEntropy::new(), Grad::overwrite(&mut out[..rows * classes]));
            black_box(loss.forward_backward(logits, Labels::classes(&ids), weights, grad).unwrap());
        })
    }

    /// The hot paths by name, with their element counts. `size` multiplies the batch.
    pub(crate) fn hot_paths(&self, size: usize) -> [(&'static str, usize, Call<'_>); 7] {
        let len = 65_536 * size;
        let weighted_sum = move |_: &mut [f32]| {
            black_box(kernel::weighted_sum(&self.logits[..len], &self.weights[..len]).unwrap());
        };
        let probabilities = move |out: &mut [f32]| {
            for (row, out) in self.logits.chunks(12).zip(out.chunks_mut(12)).take(1000 * size) {
                kernel::softmax(black_box(row), out).unwrap();
            }
        };
        [
            ("sigmoid", len, self.elementwise(SigmoidCrossEntropy::new(), 0, &[len], &[len])),
            ("squared-error", len, self.elementwise(SquaredError::new(), 0, &[len], &[])),
            ("hinge", len, self.elementwise(Hinge::new(), 0, &[len], &[])),
            ("softmax-10", 40_960 * size, self.softmax(4096 * size, 10)),
            ("softmax-1000", 64_000 * size, self.softmax(64 * size, 1000)),
            ("probabilities-12", 12_000 * size, Box::new(probabilities)),
            ("weighted-sum", len, Box::new(weighted_sum)),
        ]
    }

    /// Other sizes of the two losses, the activations, and a layer, whose elements are its multiplications.
    #[allow(dead_code, reason = "not every bench runs them")]
    pub(crate) fn inference_paths(&self) -> [(&'static str, usize, Call<'_>); 7] {
        let (logits, len) = (&self.logits[..64_000], 64_000);
        let bytes: Vec<_> = logits[..10_000].iter().map(|logit| (logit * 16.0) as i8).collect();
        let (table, levels) = (ExpTable::new(1.0 / 16.0, 0).unwrap(), std::sync::Mutex::new(vec![0; 10_000]));
        let quantized =
            move |_: &mut [f32]| integer::softmax(&table, &bytes, 10, &mut levels.lock().unwrap()).unwrap();
        let rows =
            move |out: &mut [f32]| tensor::softmax(view(logits, &[64, 1000]), -1, &mut out[..len]).unwrap();
        let layer = move |out: &mut [f32]| {
            Dense::new(192, 128)
                .forward(&logits[..193 * 128], &logits[..60 * 192], &mut out[..60 * 128])
                .unwrap();
        };
        [
            ("unweighted-sigmoid", len, self.elementwise(SigmoidCrossEntropy::new(), 0, &[len], &[])),
            ("softmax-2", 8192, self.softmax(4096, 2)),
            ("softmax-8000", len, self.softmax(8, 8000)),
            ("probabilities-1000", len, Box::new(rows)),
            ("logistic", len, Box::new(move |out| kernel::sigmoid(logits, &mut out[..len]).unwrap())),
            ("int8-probabilities-10", 10_000, Box::new(quantized)),
            ("product", 60 * 192 * 128, Box::new(layer)),
        ]
    }

    /// The softmax loss with other options, layouts and types, and a full ranking.
    #[allow(dead_code, reason = "not every bench runs them")]
    pub(crate) fn side_paths(&self) -> [(&'static str, usize, Call<'_>); 7] {
        let plain = SoftmaxCrossEntropy::new();
        let ids = |rows: usize, classes: usize| {
            &*(0..rows).map(|row| row * 389 % classes).collect::<Vec<_>>().leak()
        };
        let bytes = self.logits[..64_000].iter().map(|logit| (logit * 16.0) as i8).collect::<Vec<_>>().leak();
        let (long, long_ids) =
            (Logits::from(view(&self.logits, &[64, 1000])), Labels::classes(ids(64, 1000)));
        let int8 = Logits::int8(view(bytes, &[64, 1000]), 1.0 / 16.0, 0).unwrap();
        let (image, pixels) =
            (view(&self.logits, &[2, 21, 1500]), Labels::classes(view(ids(3000, 21), &[2, 1500])));
        let (row, row_id) = (view(&self.logits, &[1, 12]), Labels::classes(ids(1, 12)));
        let dense = Labels::dense(view(&self.labels, &[64, 1000]));
        let ranks = std::sync::Mutex::new(vec![0; 10_000]);
        let rank_all = move |_: &mut [f32]| {
            kernel::top_k(&self.logits[..10_000], black_box(&mut ranks.lock().unwrap())).unwrap();
        };
        [
            with_gradient("smoothed-1000", plain.label_smoothing(0.1), long, long_ids, 64_000, 1),
            with_gradient("dense-1000", plain, long, dense, 64_000, 1),
            with_gradient("int8-1000", plain, int8, long_ids, 64_000, 1),
            with_gradient("channels-first-21", plain.axis(1), image.into(), pixels, 63_000, 1),
            with_gradient("one-row-12", plain, row.into(), row_id, 12, 1000),
            (
                "one-kernel-12",
                12_000,
                Box::new(move |out| {
                    for _ in 0..1000 {
                        let (row, grad) = (black_box(row.as_slice()), Grad::overwrite(&mut out[..12]));
                        black_box(kernel::sparse_softmax_cross_entropy_fused(row, 0, grad).unwrap());
                    }
                }),
            ),
            ("top-k-all", 10_000, Box::new(rank_all)),
        ]
    }
}

/// `calls` calls, each of `len` logits.
fn with_gradient<'a>(
    name: &'static str,
    loss: SoftmaxCrossEntropy<'a, f32>,
    logits: Logits<'a, f32>,
    labels: Labels<'a, f32>,
    len: usize,
    calls: usize,
) -> (&'static str, usize, Call<'a>) {
    let call = move |out: &mut [f32]| {
        for _ in 0..calls {
            let grad = Grad::overwrite(&mut out[..len]);
            black_box(loss.forward_backward(black_box(logits), labels, Weights::ONE, grad).unwrap());
        }
    };
    (name, len * calls, Box::new(call))
}

fn view<'a, E>(values: &'a [E], shape: &[usize]) -> View<'a, E> {
    View::new(&values[..shape.iter().product()], shape).unwrap()
}
