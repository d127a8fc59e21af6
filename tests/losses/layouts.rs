//! Any axis, gaps, element type and kind of gradient, against the same batch packed with its classes last.

use crate::problem::STALE;
use crate::stored::{Element, Placement, Size, Stored};
use crate::support::{Number, Tolerance, config, narrow, uniform, widen};
use losskit::density::Categorical;
use losskit::loss::{
    CosineDistance, KlDivergence, MultiClassHinge, PairwiseSquaredError, PerRow, SigmoidCrossEntropy,
    SoftmaxCrossEntropy,
};
use losskit::{Backend, Grad, Labels, Loss, Outputs, Result, Weights};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Subject {
    SoftmaxOfIds,
    SoftmaxWithOptions,
    SoftmaxOfDense,
    Divergence,
    Hinge,
    Cosine,
    Closure,
    Pairwise,
    Sigmoid,
}

impl Subject {
    fn make<T: Number>(self, axis: isize, per_class: &[T]) -> Box<dyn Loss<T> + '_> {
        let softmax = SoftmaxCrossEntropy::new().axis(axis);
        let weighted = softmax.label_smoothing(T::of(0.25)).class_weights(per_class);
        match self {
            Self::SoftmaxOfIds => Box::new(softmax),
            Self::SoftmaxWithOptions => Box::new(weighted.ignore_label(2)),
            Self::SoftmaxOfDense => Box::new(weighted),
            Self::Divergence => Box::new(KlDivergence::new().temperature(T::of(1.5)).axis(axis)),
            Self::Hinge => Box::new(MultiClassHinge::new().axis(axis)),
            Self::Cosine => Box::new(CosineDistance::new().axis(axis)),
            Self::Closure => Box::new(PerRow::new(weighted_squares).axis(axis)),
            Self::Pairwise => Box::new(PairwiseSquaredError::new()),
            Self::Sigmoid => Box::new(SigmoidCrossEntropy::new().positive_weights(per_class).axis(axis)),
        }
    }

    fn takes_ids(self) -> bool {
        matches!(self, Self::SoftmaxOfIds | Self::SoftmaxWithOptions | Self::Hinge)
    }

    /// The size of the class axis in the losses, if they have one.
    fn loss_width(self, size: Size) -> Option<usize> {
        match self {
            Self::Cosine => Some(1),
            Self::Sigmoid => Some(size.classes),
            _ => None,
        }
    }
}

fn weighted_squares<T: Number>(x: &[T], y: &[T], grad: Option<(&mut [T], T)>) -> T {
    if let Some((out, scale)) = grad {
        (0..x.len()).for_each(|j| out[j] = out[j] + scale * (x[j] + x[j]) * y[j]);
    }
    x.iter().zip(y).fold(T::of(0.0), |sum, (&x, &y)| sum + x * x * y)
}

/// Sizes on both sides of each threshold of the engine, each with the number of forms to try.
/// `PROPTEST_CASES` multiplies those.
fn sizes() -> impl Iterator<Item = (Size, u64)> {
    let rows = [(1, 1), (15, 1), (8, 2), (1, 17), (20, 2), (3, 7), (1, 33), (9, 33)];
    let with_rows = move |classes| rows.map(|(outer, inner)| Size { outer, inner, classes });
    [1, 3, 8, 9, 64, 65, 256, 257, 1100].into_iter().flat_map(with_rows).filter_map(|size| {
        let rows = size.outer * size.inner;
        let forms = (1500 / (rows * size.classes)).clamp(1, 6) as u32;
        (rows * size.classes < 3000 || rows == 16).then(|| (size, u64::from(forms * config(1).cases)))
    })
}

/// Whole numbers in `0..count`.
fn draws(seed: u64, len: usize, count: usize) -> Vec<f64> {
    uniform(seed, len, 0.0, count as f64).iter().map(|value| value.floor()).collect()
}

/// Row by row, in numbers that every element type holds exactly.
struct Batch {
    size: Size,
    logits: Vec<f64>,
    labels: Vec<f64>,
    weights: Vec<f64>,
    upstream: Option<Vec<f64>>,
    per_class: Vec<f64>,
}

impl Batch {
    fn new(subject: Subject, size: Size, seed: u64) -> Self {
        let rows = size.outer * size.inner;
        let (len, losses) = (rows * size.classes, rows * subject.loss_width(size).unwrap_or(1));
        let grid = |salt: u64, len, count, low: f64, step: f64| -> Vec<f64> {
            draws(seed << 8 | salt, len, count).iter().map(|draw| low + draw * step).collect()
        };
        let choices = draws(seed, 2, 3);
        let mut weights = grid(1, losses, 4, 0.0, 0.5);
        weights[0] = 1.0;
        if choices[0] == 0.0 {
            weights.iter_mut().for_each(|weight| *weight = weight.ceil().min(1.0));
        }
        Self {
            size,
            logits: grid(2, len, 128, -4.0, 0.0625),
            labels: match subject.takes_ids() {
                true => grid(3, rows, size.classes, 0.0, 1.0),
                false => grid(3, len, 9, 0.0, 0.125),
            },
            weights,
            upstream: (choices[1] == 0.0).then(|| grid(4, losses, 5, -0.5, 0.25)),
            per_class: grid(5, size.classes, 4, 0.25, 0.25),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Writing {
    Overwrite,
    Accumulate,
    InPlace,
    Nothing,
}

/// How one call holds its operands.
#[derive(Clone, Copy, Debug)]
struct Form {
    axis: isize,
    /// Of the logits, labels and gradient.
    elements: [Element; 3],
    /// Of those and the weights.
    gaps: [usize; 4],
    writing: Writing,
    weight_grad: bool,
    mask: bool,
}

impl Form {
    const PLAIN: Self = Self {
        axis: -1,
        elements: [Element::Native; 3],
        gaps: [0; 4],
        writing: Writing::Overwrite,
        weight_grad: true,
        mask: false,
    };

    fn draw(seed: u64) -> Self {
        use {Element::*, Writing::*};
        let mut draws = draws(seed, 16, 840).into_iter();
        let mut below = |count: usize| draws.next().unwrap() as usize % count;
        // Fast paths need several operands to be plain at once, which chance alone would seldom give.
        let (is_narrow, has_gaps) = (below(2) == 0, below(2) == 0);
        let kinds = [Native, F16, Bf16, Int16];
        Self {
            axis: [-1, 2, 1, -2, 1, 0, -1][below(7)],
            elements: [4, 3, 3].map(|count| if is_narrow { kinds[below(count)] } else { Native }),
            gaps: [(); 4].map(|()| if has_gaps { below(8) } else { 0 }),
            writing: [Overwrite, Overwrite, Accumulate, Accumulate, InPlace, InPlace, Nothing][below(7)],
            weight_grad: below(4) == 0,
            mask: below(2) == 0,
        }
    }

    /// The tolerance of a gradient that is rounded once more, to its element type.
    fn rounded(self, Tolerance { relative, absolute }: Tolerance) -> Tolerance {
        let (rounding, underflow) = match self.elements[2] {
            Element::F16 => (0.5_f64.powi(11), 0.5_f64.powi(25)),
            Element::Bf16 => (0.5_f64.powi(8), 0.0),
            _ => (0.0, 0.0),
        };
        Tolerance { relative: relative + rounding, absolute: absolute + underflow }
    }
}

struct Outcome {
    value: f64,
    losses: Vec<f64>,
    grad: Vec<f64>,
    weight_grad: Vec<f64>,
}

/// `None` for rows that a closure cannot take, once their refusal is checked.
fn run<T: Number>(what: &str, subject: Subject, batch: &Batch, form: Form) -> Option<Outcome> {
    let (size, axis, in_place) =
        (batch.size, form.axis.rem_euclid(3) as usize, form.writing == Writing::InPlace);
    let place = |width, gaps| Placement::new(size, width, axis, gaps);
    let (width, loss_width) = (Some(size.classes), subject.loss_width(size));
    let (at_logits, at_grad) = (place(width, form.gaps[0]), place(width, form.gaps[2]));
    let at_labels = place(width.filter(|_| !subject.takes_ids()), form.gaps[1]);
    let (at_weights, at_losses) = (place(loss_width, form.gaps[3]), place(loss_width, 0));

    let logits = Stored::<T>::new(form.elements[0], &at_logits.spread(&batch.logits, f64::NAN));
    let (dense, ids);
    let labels = if subject.takes_ids() {
        ids = at_labels.spread(&batch.labels, -7.0).iter().map(|&id| id as i32).collect::<Vec<_>>();
        Labels::classes(&ids)
    } else {
        dense = Stored::<T>::new(form.elements[1], &at_labels.spread(&batch.labels, f64::NAN));
        dense.labels()
    };
    let labels = labels.strided(&at_labels.shape, &at_labels.strides).unwrap();
    let factors = narrow::<T>(&at_weights.spread(&batch.weights, f64::NAN));
    let mask: Vec<bool> = factors.iter().map(|&factor| factor != T::of(0.0)).collect();
    let is_mask = form.mask && batch.weights.iter().all(|&weight| weight == 0.0 || weight == 1.0);
    let weights = if is_mask { Weights::mask(&mask) } else { Weights::per_example(&factors) };
    let weights = weights.strided(&at_weights.shape, &at_weights.strides).unwrap();

    let (stale, padding) = (vec![STALE; batch.logits.len()], if in_place { f64::NAN } else { -STALE });
    let before = if in_place { &batch.logits } else { &stale };
    let mut buffer = Stored::<T>::new(form.elements[2], &at_grad.spread(before, padding));
    let [mut losses, mut weight_grad] = [(); 2].map(|()| vec![T::of(STALE); batch.weights.len()]);
    let upstream = batch.upstream.as_ref().map(|values| narrow::<T>(&at_losses.spread(values, 0.0)));
    let (mut outputs, grad) = (Outputs::new().losses(&mut losses), buffer.grad(&at_grad).scale(T::of(3.0)));
    outputs = match form.writing {
        Writing::Nothing => outputs,
        Writing::Accumulate => outputs.grad(grad.accumulating()),
        _ => outputs.grad(grad),
    };
    if form.weight_grad {
        outputs = outputs.weight_grad(Grad::overwrite(&mut weight_grad));
    }
    if let Some(upstream) = &upstream {
        outputs = outputs.upstream(upstream);
    }

    let per_class = narrow::<T>(&batch.per_class);
    let loss = subject.make(form.axis, &per_class);
    let result = match in_place {
        true => loss.compute_in_place(&at_grad.shape, labels, weights, outputs),
        false => loss.compute(logits.logits(&at_logits), labels, weights, outputs),
    };
    let grad = at_grad.gather(what, buffer.values(), padding);
    let [losses, weight_grad] = [losses, weight_grad].map(|out| at_losses.gather(what, widen(&out), 0.0));

    let operands = if form.writing == Writing::Nothing { 2 } else { 3 };
    let mut places = [&at_logits, &at_labels, &at_grad].into_iter().zip(form.elements).take(operands);
    let is_copied = |(place, element): (&Placement, _)| place.strides[axis] > 1 || element != Element::Native;
    if subject == Subject::Closure && size.classes > 256 && (in_place || places.any(is_copied)) {
        assert!(result.expect_err(what).to_string().contains("no longer than [256]"), "{what}");
        assert!(grad == *before && losses.iter().all(|&loss| loss == STALE), "{what}: wrote");
        return None;
    }
    let value = result.unwrap_or_else(|error| panic!("{what}: {error}")).value().into();
    Some(Outcome { value, losses, grad, weight_grad })
}

/// A few roundings of the largest value, since layouts add in different orders.
fn close<T: Number>(expected: &[f64]) -> Tolerance {
    let largest = expected.iter().fold(0.0, |largest: f64, value| largest.max(value.abs()));
    Tolerance { relative: 0.0, absolute: 32.0 * T::EPSILON * largest }
}

fn check_size<T: Number>(subject: Subject, size: Size, forms: u64, seed: u64) {
    let (batch, backends) = (Batch::new(subject, size, seed), Backend::available().collect::<Vec<_>>());
    let expected = run::<T>("plain", subject, &batch, Form::PLAIN).unwrap();
    assert!(expected.value.is_finite() && expected.grad.iter().all(|slope| slope.is_finite()));
    for draw in (0..forms).map(|count| seed * 1009 + count) {
        let mut form = Form::draw(draw);
        if subject == Subject::Pairwise {
            form.axis = -1;
        }
        let what = format!("{subject:?} of {} bytes, {size:?}, {form:?}", size_of::<T>());
        let check = || {
            let Some(found) = run::<T>(&what, subject, &batch, form) else { return };
            let same = |name: &str, found: &[f64], expected: &[f64]| {
                close::<T>(expected).check_all(&format!("{what}: {name}"), found, expected);
            };
            same("value", &[found.value], &[expected.value]);
            same("losses", &found.losses, &expected.losses);
            if form.weight_grad {
                // Each is a loss less their mean, at most.
                close::<T>(&[&expected.weight_grad[..], &[expected.value]].concat()).check_all(
                    &format!("{what}: weight_grad"),
                    &found.weight_grad,
                    &expected.weight_grad,
                );
            }
            let written = |&slope: &f64| match form.writing {
                Writing::Accumulate => STALE + slope,
                Writing::Nothing => STALE,
                _ => slope,
            };
            let grad: Vec<f64> = expected.grad.iter().map(written).collect();
            form.rounded(close::<T>(&grad)).check_all(&format!("{what}: grad"), &found.grad, &grad);
        };
        backends[draw as usize % backends.len()].run(check).unwrap();
    }
}

fn check(subject: Subject) {
    for (seed, (mut size, forms)) in (1000 * subject as u64..).zip(sizes()) {
        if subject == Subject::Pairwise {
            // Its rows are the whole of each example.
            size = Size { outer: size.outer * size.inner, inner: 1, ..size };
        }
        let check = if draws(seed << 8, 1, 3)[0] == 0.0 { check_size::<f64> } else { check_size::<f32> };
        check(subject, size, forms, seed);
    }
}

macro_rules! tests {
    ($($name:ident: $subject:ident),*) => {$(
        #[test]
        fn $name() {
            check(Subject::$subject);
        }
    )*};
}

tests!(
    softmax_of_ids: SoftmaxOfIds,
    softmax_with_options: SoftmaxWithOptions,
    softmax_of_dense_labels: SoftmaxOfDense,
    kl_divergence: Divergence,
    multi_class_hinge: Hinge,
    cosine_distance: Cosine,
    per_row: Closure,
    pairwise_squared_error: Pairwise,
    sigmoid_cross_entropy: Sigmoid
);

#[test]
fn categorical() -> Result<()> {
    for (seed, (size, _)) in (0..).zip(sizes().filter(|(size, _)| size.classes < 256)) {
        let batch = Batch::new(Subject::SoftmaxOfIds, size, seed);
        let ids: Vec<u16> = batch.labels.iter().map(|&id| id as u16).collect();
        let ids = Labels::classes(&ids).strided(&[size.outer, size.inner], &[size.inner, 1])?;
        let run = |form: Form| -> Result<[Vec<f64>; 2]> {
            let place =
                |gaps| Placement::new(size, Some(size.classes), form.axis.rem_euclid(3) as usize, gaps);
            let (at_logits, at_grad) = (place(form.gaps[0]), place(form.gaps[2]));
            let logits = Stored::<f32>::new(form.elements[0], &at_logits.spread(&batch.logits, f64::NAN));
            let mut grad = Stored::new(form.elements[2], &at_grad.spread(&[], STALE));
            let mut log_prob = vec![0.0; batch.labels.len()];
            let density = Categorical::new(logits.logits(&at_logits)).axis(form.axis);
            density.log_prob(ids, &mut log_prob)?;
            density.logits_grad(ids, &narrow(&batch.weights), grad.grad(&at_grad))?;
            Ok([widen(&log_prob), at_grad.gather("grad", grad.values(), STALE)])
        };
        let form = Form::draw(seed);
        let (what, [log_prob, grad], found) = (format!("{size:?}, {form:?}"), run(Form::PLAIN)?, run(form)?);
        close::<f32>(&log_prob).check_all(&what, &found[0], &log_prob);
        form.rounded(close::<f32>(&grad)).check_all(&what, &found[1], &grad);
    }
    Ok(())
}

#[test]
fn a_refused_layout_names_its_cause_and_writes_nothing() {
    use Subject::*;
    type Attempt<'a> = dyn Fn(&dyn Loss<f32>, Grad<f32>) -> Result<losskit::Reduced<f32>> + 'a;
    let (logits, per_class) = ([0.5_f32; 12], [1.0; 3]);
    for subject in [SoftmaxOfIds, SoftmaxOfDense, Divergence, Hinge, Cosine, Closure, Sigmoid] {
        let labels = match subject.takes_ids() {
            true => Labels::classes(&[0; 4]),
            false => Labels::dense(&logits).strided(&[4, 3], &[3, 1]).unwrap(),
        };
        let refused = |axis, cause: &str, call: &Attempt| {
            let mut buffer = logits;
            let error = call(&*subject.make(axis, &per_class), Grad::overwrite(&mut buffer)).unwrap_err();
            assert!(error.to_string().starts_with(cause), "{subject:?}: {error}");
            assert_eq!(buffer, logits, "{subject:?} wrote before {error}");
        };
        let in_place = |loss: &dyn Loss<f32>, shape: &[usize], outputs: Outputs<f32>| {
            loss.compute_in_place(shape, labels, Weights::ONE, outputs)
        };
        for axis in [2, -3, isize::MAX, isize::MIN] {
            refused(axis, "axis", &|loss, grad| in_place(loss, &[4, 3], Outputs::new().grad(grad)));
            refused(axis, "axis", &|loss, grad| {
                let matrix = losskit::View::new(&logits, &[4, 3])?;
                loss.compute(matrix.into(), labels, Weights::ONE, Outputs::new().grad(grad))
            });
        }
        refused(1, "labels", &|loss, grad| in_place(loss, &[2, 3, 2], Outputs::new().grad(grad)));
        refused(1, "grad: must hold the logits", &|loss, _| in_place(loss, &[4, 3], Outputs::new()));
        refused(1, "grad: must hold the logits", &|loss, grad| {
            in_place(loss, &[4, 3], Outputs::new().grad(grad.accumulating()))
        });
        refused(1, "grad", &|loss, grad| {
            in_place(loss, &[4, 3], Outputs::new().grad(grad.strided(&[3, 3], &[4, 1])?))
        });
        refused(1, "weight_grad: cannot be strided or of half precision", &|loss, grad| {
            let narrow = &mut [half::bf16::ZERO];
            in_place(loss, &[4, 3], Outputs::new().grad(grad).weight_grad(Grad::bf16(narrow)))
        });
    }
}

#[test]
fn every_operand_refuses_strides_that_it_cannot_follow() {
    let cases: [(&[usize], &[usize], &str); 8] = [
        (&[2, 3], &[2, 1], "strides: must be those of a row-major tensor"),
        (&[2, 3], &[0, 1], "strides: must be those of a row-major tensor"),
        (&[2, 3], &[3, 0], "strides: must be those of a row-major tensor"),
        (&[2, 3], &[1, 2], "strides: must be those of a row-major tensor"),
        (&[2, 2, 2], &[13, 5, 2], "strides: leave gaps along more than two axes"),
        (&[3, 3], &[usize::MAX, 1], "strides: reach beyond usize"),
        (&[2, 3], &[3], "strides"),
        (&[2, 3], &[22, 1], "data"),
    ];
    let (values, mut out) = ([0.0_f32; 24], [0.0_f32; 24]);
    for (shape, strides, cause) in cases {
        let results = [
            losskit::Logits::from(&values).strided(shape, strides).map(drop),
            Labels::dense(&values).strided(shape, strides).map(drop),
            Labels::<f32>::classes(&[0_u8; 24]).strided(shape, strides).map(drop),
            Weights::per_example(&values).strided(shape, strides).map(drop),
            Weights::<f32>::mask(&[true; 24]).strided(shape, strides).map(drop),
            Grad::overwrite(&mut out).strided(shape, strides).map(drop),
        ];
        for error in results.map(Result::unwrap_err) {
            assert!(error.to_string().starts_with(cause), "{strides:?}: {error}");
        }
    }
    let twice = Grad::overwrite(&mut out).strided(&[4], &[2]).unwrap().strided(&[2], &[2]);
    assert!(twice.unwrap_err().to_string().contains("already given"));
    let constant = Labels::constant(1.0_f32).strided(&[1], &[1]);
    assert!(constant.unwrap_err().to_string().contains("need dense or integer labels"));
}
