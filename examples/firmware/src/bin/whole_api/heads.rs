//! `losskit::head`.

use crate::T;
use crate::losses::every_method;
use crate::meter::{Meter, build, call, each};
use crate::operands::{
    CLASSES, IDS, LEN, PER_ROW, ROWS, VALUES, channels_first, every_logits, hash, matrix, per_example,
    with_gaps,
};
use core::hint::black_box;
use core::ops::{Deref, DerefMut};
use half::bf16;
use losskit::head::*;
use losskit::loss::SquaredError;
use losskit::metric::Tally;
use losskit::{Grad, Labels, Logits, Loss, Outputs, Reduced, Reduction, Result, View, Weights};

const NAMES: &[&str] = &["a", "b", "c"];
const MULTI_CLASS: MultiClass<T> = MultiClass::new(CLASSES)
    .named("kind")
    .vocabulary(NAMES)
    .ignore_label(-1)
    .top_k(&[2])
    .with_confusion_matrix();
const MULTI_LABEL: MultiLabel<T> = MultiLabel::new(CLASSES).thresholds(&[0.5]).class_metrics(&[1]);
const BINARY: Binary<T> = Binary::new().thresholds(&[0.3]);
const REGRESSION: Regression<T> = Regression::new(CLASSES).named("size");
const STATE: usize = 2048;

pub fn call_all(meter: &mut Meter) -> Result<()> {
    let (dense, ids) = (Labels::dense(matrix(&VALUES)?), Labels::classes(&IDS));
    let (column, squared) = (View::new(&VALUES[..ROWS], &[ROWS, 1])?, SquaredError::new());
    let offsets = &[0, 1, 1, 1, 2, 3, 3][..];
    call!(meter, LabelLists::ids(&IDS[..3], offsets));
    call!(meter, LabelLists::names(NAMES, offsets));
    let lists = LabelLists::names(NAMES, offsets)?;
    each!(meter, Labels<T>: lists(&lists));
    options(meter);
    for logits in every_logits()? {
        exercise(meter, "MultiLabel", &MULTI_LABEL.vocabulary(NAMES), logits, Labels::lists(&lists))?;
        exercise(meter, "MultiClass", &MULTI_CLASS, logits, Labels::names(&["b"; ROWS]))?;
        exercise(meter, "MultiClass", &MULTI_CLASS, logits, ids)?;
        exercise(meter, "Classifier", &Classifier::new(CLASSES), logits, ids)?;
        exercise(meter, "MultiLabel", &MULTI_LABEL, logits, dense)?;
        exercise(meter, "Regression", &REGRESSION, logits, dense)?;
        exercise(meter, "Regression", &Regression::poisson(CLASSES).full_loss(true), logits, dense)?;
        exercise(meter, "custom loss", &REGRESSION.loss(&squared).inverse_link(|x| x), logits, dense)?;
    }
    exercise(meter, "Binary", &BINARY, column.into(), Labels::dense(column))?;
    exercise(meter, "Regression", &Regression::logistic(), column.into(), Labels::dense(column))?;
    along_an_axis(meter)?;
    predictions(meter, column)?;
    several(meter, ids, dense)
}

#[inline(never)]
fn along_an_axis(meter: &mut Meter) -> Result<()> {
    let (logits, ids, dense) = channels_first()?;
    exercise(meter, "MultiClass", &MULTI_CLASS.axis(1), logits, ids)?;
    exercise(meter, "MultiLabel", &MULTI_LABEL.axis(1), logits, dense)?;
    exercise(meter, "Regression", &REGRESSION.axis(1), logits, dense)?;

    let members: [&dyn Head<T>; 2] = [&MULTI_CLASS, &REGRESSION];
    let (heads, labels) =
        (build!(meter, MultiHead<T>: new(&members[..]).axis(1)), [(ids, None), (dense, None)]);
    let (name, labels, shape) = ("MultiHead", Labels::per_head(&labels), &[2, 2 * CLASSES, ROWS / 2][..]);
    let (narrow, mut state) = (&mut [bf16::ONE; 4 * LEN], [Tally::ZERO; STATE]);
    let outputs = Outputs::new().grad(with_gaps(narrow, shape)?);
    call!(meter, name => Loss::compute_in_place(&heads, shape, labels, Weights::ONE, outputs));
    let joined = Logits::bf16(View::new(&narrow[..2 * LEN], shape)?);
    evaluate(meter, name, &heads, joined, labels, state.get_mut(..heads.state_len()).unwrap_or_default());
    Ok(())
}

#[inline(never)]
fn options(meter: &mut Meter) {
    let (loss, link): (&(dyn Loss<T> + Sync), fn(T) -> T) = (&SquaredError::new(), |x| x);
    macro_rules! shared {
        ($($type:ty: $head:expr),+) => {$(
            each!(meter, $type:
                axis($head, 1), named($head, "name"), reduction($head, Reduction::Sum), loss($head, loss), state_len(&$head)
            );
        )+};
    }
    macro_rules! with_classes {
        ($($type:ty: $head:expr),+) => {$(
            shared!($type: $head);
            each!(meter, $type: vocabulary($head, NAMES), class_id(&$head, "b"));
        )+};
    }
    let classifier = build!(meter, Classifier<T>: new(CLASSES));
    shared!(Regression<T>: REGRESSION);
    with_classes!(Binary<T>: BINARY, Classifier<T>: classifier, MultiClass<T>: MULTI_CLASS, MultiLabel<T>: MULTI_LABEL);
    each!(meter, Binary<T>: new(), default(), thresholds(BINARY, &VALUES[..]));
    _ = build!(meter, MultiClass<T>: new(CLASSES).ignore_label(-1).top_k(&[2][..]).with_confusion_matrix());
    _ = build!(meter, MultiLabel<T>: new(CLASSES).thresholds(&VALUES[..]).class_metrics(&[1][..]));
    _ = build!(meter, Regression<T>: poisson(CLASSES).full_loss(true).inverse_link(link));
    each!(meter, Regression<T>: new(CLASSES), logistic());
}

#[inline(never)]
fn exercise<H: Head<T>>(
    meter: &mut Meter,
    name: &'static str,
    head: &H,
    logits: Logits<'_, T>,
    labels: Labels<'_, T>,
) -> Result<()> {
    let mut state = [Tally::ZERO; STATE];
    let state = state.get_mut(..head.state_len()).unwrap_or_default();
    every_method(meter, name, head, logits, labels)?;
    evaluate(meter, name, head, logits, labels, state);
    call!(meter, name => H::metric(head, &*state, Metric::AverageLoss));
    Ok(())
}

/// The methods of `Head` that every head answers, as this type has them.
#[inline(never)]
fn evaluate<H: Head<T>>(
    meter: &mut Meter,
    name: &'static str,
    head: &H,
    logits: Logits<'_, T>,
    labels: Labels<'_, T>,
    state: &mut [Tally<T>],
) {
    let weights = Weights::per_example(per_example(&logits));
    call!(meter, name => H::accumulate(head, logits, labels, weights, &mut *state));
    call!(meter, name => H::evaluate(head, logits, labels, weights, &mut *state));
    each!(meter, H: name(head), logits_dimension(head), state_len(head));
    let mut last = None;
    let visit: &mut dyn FnMut(_, _) = &mut |key, _| last = Some(key);
    call!(meter, name => H::results(head, &*state, visit));
    if let Some(key) = last {
        each!(meter, Key<T>: metric(&key), head(&key));
    }
}

fn predictions(meter: &mut Meter, column: View<'static, T>) -> Result<()> {
    let (out, indices) = (&mut [0.0 as T; LEN][..], &mut [0; ROWS][..]);
    for logits in every_logits()? {
        let classifier = Classifier::new(CLASSES);
        call!(meter, Classifier::predict(&classifier, logits));
        call!(meter, MultiClass::predict(&MULTI_CLASS, logits));
        let classes = MULTI_CLASS.predict(logits)?;
        each!(meter, ClassPredictions<T>: examples(&classes), classes(&classes));
        call!(meter, ClassPredictions::logits(&classes, &mut *out));
        call!(meter, ClassPredictions::probabilities(&classes, &mut *out));
        call!(meter, ClassPredictions::class_ids(&classes, &mut *indices));
        call!(meter, ClassPredictions::top_k(&classes, 1, &mut *indices));
        call!(meter, Ok ClassPredictions::class_id(&classes, 1));
        call!(meter, Ok ClassPredictions::class_name(&classes, 1));

        call!(meter, MultiLabel::predict(&MULTI_LABEL, logits));
        let labels = MULTI_LABEL.predict(logits)?;
        each!(meter, LabelPredictions<T>: examples(&labels), classes(&labels));
        call!(meter, LabelPredictions::logits(&labels, &mut *out));
        call!(meter, LabelPredictions::probabilities(&labels, &mut *out));
        call!(meter, LabelPredictions::top_k(&labels, 1, &mut *indices));
        for name in black_box(&classes).classes().chain(black_box(&labels).classes()) {
            hash(meter, &name);
            call!(meter, Ok ClassName::id(&name));
            call!(meter, Ok ClassName::as_str(&name));
        }
        call!(meter, Regression::predict(&REGRESSION, logits));
        let values = REGRESSION.predict(logits)?;
        call!(meter, Ok RegressionPredictions::examples(&values));
        call!(meter, RegressionPredictions::logits(&values, &mut *out));
        call!(meter, RegressionPredictions::values(&values, &mut *out));
    }
    call!(meter, Binary::predict(&BINARY, column));
    let binary = BINARY.predict(column)?;
    call!(meter, BinaryPredictions::logistic(&binary, &mut [0.0; ROWS][..]));
    call!(meter, Ok Deref::deref(&binary));
    Ok(())
}

fn several(meter: &mut Meter, ids: Labels<'_, T>, dense: Labels<'_, T>) -> Result<()> {
    let (logits, weights) = (matrix(&VALUES)?, Weights::per_example(&PER_ROW));
    let (members, other): ([&dyn Head<T>; 2], _) = ([&MULTI_CLASS, &REGRESSION], [Tally::ZERO; STATE]);
    let heads = build!(meter, MultiHead<T>: new(&members[..]).head_weights(&[1.0, 0.5][..]));
    call!(meter, Ok Batch::new(logits, ids, weights));
    let batches = &[Batch::new(logits, ids, weights), Batch::new(logits, dense, weights)][..];
    let (mut state, mut out) = (other, [0.0 as T; LEN]);
    let state = state.get_mut(..heads.state_len()).unwrap_or_default();
    let mut outputs = [Outputs::new().grad(Grad::overwrite(&mut out)), Outputs::new()];
    call!(meter, MultiHead::compute_each(&heads, batches, &mut outputs[..]));
    call!(meter, MultiHead::evaluate_each(&heads, batches, &mut *state));
    call!(meter, MultiHead::member_metric(&heads, &*state, "kind", Metric::Accuracy));
    let both = View::matrix(&[[0.5 as T; 2 * CLASSES]; ROWS]);
    call!(meter, MultiHead::split(&heads, both, "size", &mut out[..]));
    let (labels, mut grad) = ([(ids, None), (dense, None)], [0.0; 2 * LEN]);
    each!(meter, Labels<T>: per_head(&labels[..]));
    let (name, labels) = ("MultiHead", Labels::per_head(&labels));
    call!(meter, name => Loss::forward_backward(&heads, both, labels, weights, Grad::overwrite(&mut grad)));
    call!(meter, name => Loss::compute(&heads, both.into(), labels, weights, Outputs::new()));
    call!(meter, name => Loss::forward(&heads, both, labels, weights));
    // These two are refused: only the members have unreduced losses and an average loss.
    call!(meter, Ok Head::metric(&heads, &*state, Metric::AverageLoss));
    call!(meter, Ok Loss::unreduced(&heads, both, labels, weights, &mut grad[..]));
    evaluate(meter, name, &heads, both.into(), labels, state);

    let mut evaluation = Evaluation::new([Tally::ZERO; MULTI_CLASS.state_len()]);
    each!(meter, Evaluation<T, _>: new(&other[..]));
    call!(meter, Ok Deref::deref(&evaluation));
    call!(meter, Ok DerefMut::deref_mut(&mut evaluation));
    call!(meter, Head::evaluate(&MULTI_CLASS, logits, ids, weights, &mut evaluation[..]));
    call!(meter, MultiClass::confusion_matrix(&MULTI_CLASS, &evaluation[..]));
    call!(meter, Evaluation::merge(&mut evaluation, &other[..MULTI_CLASS.state_len()]));
    call!(meter, Evaluation::add_regularization(&mut evaluation, &VALUES[..]));
    call!(meter, Ok Evaluation::clear(&mut evaluation));
    let reduced = Reduced::empty(Reduction::Sum);
    call!(meter, Ok Reduced::regularized(&reduced, &VALUES[..]));
    Ok(())
}
