//! Every hosted call fits a small thread. One that does not ends the test program with a stack overflow.

use crate::support::{Number, narrow, on_every_backend, uniform};
use losskit::head::{Binary, Head, MultiClass, MultiHead, MultiLabel, Regression};
use losskit::loss::{
    CosineDistance, KlDivergence, MultiClassHinge, PairwiseSquaredError, PerRow, SigmoidCrossEntropy,
    SoftmaxCrossEntropy,
};
use losskit::metric::Tally;
use losskit::{Grad, Labels, Logits, Loss, Outputs, Result, View, Weights, kernel, tensor};

const STACK: usize = if cfg!(debug_assertions) { 256 << 10 } else { 48 << 10 };

/// An evaluation may also hold the histograms of an AUC.
const EVALUATION_STACK: usize = if cfg!(debug_assertions) { STACK } else { 60 << 10 };

/// Gives `call` a thread to itself, so that the frames of the test take nothing from it.
fn fits(name: &str, call: &mut (dyn FnMut() -> Result<()> + Send)) {
    let backend = losskit::Backend::current();
    let size = if name.starts_with("evaluating") { EVALUATION_STACK } else { STACK };
    // An overflow is reported with the name of its thread.
    let thread = std::thread::Builder::new().name(format!("{name} on {backend}")).stack_size(size);
    std::thread::scope(|scope| {
        thread.spawn_scoped(scope, || backend.run(call).unwrap().unwrap()).unwrap();
    });
}

/// A matrix with its classes on `axis`.
struct Batch<'a, T> {
    name: String,
    axis: isize,
    rows: usize,
    classes: usize,
    logits: Logits<'a, T>,
    values: &'a [T],
    ids: Labels<'a, T>,
    dense: Labels<'a, T>,
}

impl<T: Number> Batch<'_, T> {
    fn fits(&self, name: &str, call: &(dyn Fn(&mut [T]) -> Result<()> + Sync)) {
        let mut out = self.values.to_vec();
        fits(&format!("{name}, {}", self.name), &mut || call(&mut out));
    }

    fn train(&self, name: &str, loss: &(dyn Loss<T> + Sync), labels: Labels<T>) {
        self.fits(name, &|out| {
            loss.compute(self.logits, labels, Weights::ONE, Outputs::new().grad(Grad::overwrite(out)))
                .map(drop)
        });
    }

    /// With as much as possible to do: in place, in half precision, and with the weights' gradient.
    fn train_in_place(&self, name: &str, loss: &(dyn Loss<T> + Sync), labels: Labels<T>) {
        self.fits(&format!("{name} in place"), &|_out| {
            #[cfg(feature = "half")]
            let narrow = &mut vec![half::bf16::ONE; self.values.len()];
            #[cfg(feature = "half")]
            let grad = Grad::bf16(narrow);
            #[cfg(not(feature = "half"))]
            let grad = Grad::overwrite(_out);
            let weight_grad = &mut [T::of(0.0)];
            let outputs = Outputs::new().grad(grad).weight_grad(Grad::overwrite(weight_grad));
            loss.compute_in_place(self.logits.shape(), labels, Weights::ONE, outputs).map(drop)
        });
    }

    fn losses(&self) {
        let (axis, per_class) = (self.axis, &self.values[..self.classes]);
        let softmax = SoftmaxCrossEntropy::new().axis(axis);
        let smoothed = softmax.label_smoothing(T::of(0.125)).class_weights(per_class);
        let losses: [(_, &(dyn Loss<T> + Sync), _); 8] = [
            ("softmax of ids", &softmax, &self.ids),
            ("smoothed softmax", &smoothed, &self.dense),
            ("divergence", &KlDivergence::new().axis(axis), &self.dense),
            ("hinge", &MultiClassHinge::new().axis(axis), &self.ids),
            ("cosine", &CosineDistance::new().axis(axis), &self.dense),
            ("pairwise", &PairwiseSquaredError::new(), &self.dense),
            ("sigmoid", &SigmoidCrossEntropy::new().positive_weights(per_class).axis(axis), &self.dense),
            ("closure", &PerRow::new(|x: &[T], _: &[T], _| x[0]).axis(axis), &self.dense),
        ];
        // A closure takes long rows only as plain slices.
        for (name, loss, labels) in &losses[..if self.classes > 256 { 7 } else { 8 }] {
            self.train(name, *loss, **labels);
            if self.classes == 10 {
                self.train_in_place(name, *loss, **labels);
            }
        }
    }

    fn kernels(&self) {
        let (logits, axis, row) = (self.logits, self.axis, &self.values[..self.classes]);
        self.fits("softmax", &|out| tensor::softmax(logits, axis, out));
        self.fits("log_softmax", &|out| tensor::log_softmax(logits, axis, out));
        self.fits("log_sum_exp", &|out| tensor::log_sum_exp(logits, &[axis], &mut out[..self.rows]));
        self.fits("softmax_backward", &|out| {
            tensor::softmax_backward(logits, axis, self.values, Grad::overwrite(out))
        });
        self.fits("top_k", &|_| kernel::top_k(logits, &mut [0; 5]));
        self.fits("kernels of one row", &|out| {
            let out = &mut out[..row.len()];
            kernel::softmax(row, out)?;
            kernel::log_softmax(row, out)?;
            kernel::softmax_backward(row, row, Grad::overwrite(out))?;
            kernel::softmax_cross_entropy_fused(row, row, Grad::overwrite(out))?;
            kernel::sparse_softmax_cross_entropy_in_place(out, 1).map(drop)
        });
    }

    fn heads(&self) {
        let (axis, classes) = (self.axis, self.classes);
        let multi_class = MultiClass::new(classes).top_k(&[3]).axis(axis);
        let (multi_label, regression) =
            (MultiLabel::new(classes).axis(axis), Regression::poisson(classes).axis(axis));
        let (kind, flag) = (MultiClass::new(classes - 1).named("kind"), Binary::new().named("flag"));
        let (members, bits): ([&dyn Head<T>; 2], _) = ([&kind, &flag], vec![true; self.rows]);
        let per_head = [(self.ids, None), (Labels::classes(&bits), None)];
        let tags: Vec<bool> = (0..self.values.len()).map(|index| index % 3 == 0).collect();
        let heads: [(_, &dyn Head<T>, _); 4] = [
            ("multi-class", &multi_class, self.ids),
            ("multi-label", &multi_label, Labels::classes(View::new(&tags, self.logits.shape()).unwrap())),
            ("regression", &regression, self.dense),
            ("multi-head", &MultiHead::new(&members).axis(axis), Labels::per_head(&per_head)),
        ];
        for (name, head, labels) in heads {
            self.fits(name, &|out| {
                let outputs = Outputs::new().grad(Grad::overwrite(out));
                head.compute(self.logits, labels, Weights::ONE, outputs).map(drop)
            });
            self.fits(&format!("evaluating {name}"), &|_| {
                let mut state = vec![Tally::ZERO; head.state_len()];
                head.accumulate(self.logits, labels, Weights::ONE, &mut state)?;
                head.results(&state, &mut |_, _| ())
            });
        }
        self.fits("predicting classes", &|out| {
            let predictions = multi_class.predict(self.logits)?;
            predictions.probabilities(out)?;
            predictions.class_ids(&mut vec![0; self.rows])?;
            predictions.top_k(3, &mut vec![0; 3 * self.rows])
        });
        self.fits("predicting labels", &|out| multi_label.predict(self.logits)?.probabilities(out));
        self.fits("predicting values", &|out| regression.predict(self.logits)?.values(out));
    }
}

/// Each of `forms` is a class axis, and whether the operands are of half precision.
fn check<T: Number>(rows: usize, classes: usize, forms: &[(isize, bool)]) {
    let wide = uniform(1, rows * classes, 0.0, 1.0);
    let (values, ids) = (narrow::<T>(&wide), vec![1_u8; rows]);
    #[cfg(feature = "half")]
    let halves: Vec<_> = wide.iter().map(|&value| half::bf16::from_f64(value)).collect();
    for &(axis, is_half) in forms {
        let shape = if axis == 0 { [classes, rows] } else { [rows, classes] };
        let view = View::new(&values, &shape).unwrap();
        let (logits, dense) = match is_half {
            #[cfg(feature = "half")]
            true => View::new(&halves, &shape).map(|view| (Logits::bf16(view), Labels::bf16(view))).unwrap(),
            _ => (view.into(), Labels::dense(view)),
        };
        let name = format!("{}, {shape:?}, axis {axis}, half {is_half}", std::any::type_name::<T>());
        let ids = Labels::classes(&ids);
        let batch = Batch { name, axis, rows, classes, logits, values: &values, ids, dense };
        batch.losses();
        batch.kernels();
        batch.heads();
    }
}

#[test]
fn short_rows_fit_on_every_backend() {
    on_every_backend(|| {
        check::<f32>(32, 10, &[(-1, false), (0, true)]);
        check::<f64>(32, 10, &[(-1, true), (0, false)]);
    });
}

#[test]
fn longer_rows_fit() {
    check::<f32>(32, 128, &[(-1, false), (-1, true), (0, true)]);
    check::<f64>(32, 100, &[(-1, true), (0, false)]);
}

#[test]
fn a_few_long_rows_fit() {
    check::<f32>(4, 5000, &[(-1, false), (-1, true)]);
    check::<f64>(4, 5000, &[(0, true)]);
}
