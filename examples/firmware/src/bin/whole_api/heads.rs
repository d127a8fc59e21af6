//! `losskit::head`.

use crate::T;
use crate::losses::every_output;
use crate::meter::{Meter, call};
use crate::operands::{CLASSES, IDS, LEN, PER_ROW, ROWS, VALUES, every_logits, matrix};
use core::hint::black_box;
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
    predictions(meter, column)?;
    several(meter, ids, dense)
}

#[inline(never)]
fn exercise(
    meter: &mut Meter,
    name: &'static str,
    head: &dyn Head<T>,
    logits: Logits<'_, T>,
    labels: Labels<'_, T>,
) -> Result<()> {
    let (head, mut state) = (black_box(head), [Tally::ZERO; STATE]);
    let state = state.get_mut(..head.state_len()).unwrap_or_default();
    every_output(meter, name, head, logits, labels)?;
    call!(meter, name => Head::accumulate(head, logits, labels, Weights::per_example(&PER_ROW), &mut *state));
    call!(meter, name => Head::metric(head, &*state, Metric::AverageLoss));
    call!(meter, Ok Head::name(head));
    call!(meter, Ok Head::logits_dimension(head));
    Ok(())
}

fn predictions(meter: &mut Meter, column: View<'static, T>) -> Result<()> {
    let (out, indices) = (&mut [0.0 as T; LEN][..], &mut [0; ROWS][..]);
    for logits in every_logits()? {
        let classifier = Classifier::new(CLASSES);
        call!(meter, Classifier::predict(&classifier, logits));
        call!(meter, MultiClass::predict(&MULTI_CLASS, logits));
        let classes = MULTI_CLASS.predict(logits)?;
        call!(meter, Ok ClassPredictions::examples(&classes));
        call!(meter, ClassPredictions::logits(&classes, &mut *out));
        call!(meter, ClassPredictions::probabilities(&classes, &mut *out));
        call!(meter, ClassPredictions::class_ids(&classes, &mut *indices));
        call!(meter, ClassPredictions::top_k(&classes, 1, &mut *indices));
        call!(meter, Ok ClassPredictions::class_id(&classes, 1));
        call!(meter, Ok ClassPredictions::class_name(&classes, 1));

        call!(meter, MultiLabel::predict(&MULTI_LABEL, logits));
        let labels = MULTI_LABEL.predict(logits)?;
        call!(meter, LabelPredictions::probabilities(&labels, &mut *out));
        call!(meter, LabelPredictions::top_k(&labels, 1, &mut *indices));
        for name in black_box(&classes).classes().chain(black_box(&labels).classes()) {
            call!(meter, Ok ClassName::id(&name));
            call!(meter, Ok ClassName::as_str(&name));
        }
        call!(meter, Regression::predict(&REGRESSION, logits));
        let values = REGRESSION.predict(logits)?;
        call!(meter, RegressionPredictions::values(&values, &mut *out));
    }
    call!(meter, Binary::predict(&BINARY, column));
    let binary = BINARY.predict(column)?;
    call!(meter, BinaryPredictions::logistic(&binary, &mut [0.0; ROWS][..]));
    call!(meter, Ok MultiClass::class_id(&MULTI_CLASS, "b"));
    Ok(())
}

fn several(meter: &mut Meter, ids: Labels<'_, T>, dense: Labels<'_, T>) -> Result<()> {
    let (logits, weights) = (matrix(&VALUES)?, Weights::per_example(&PER_ROW));
    let (members, other): ([&dyn Head<T>; 2], _) = ([&MULTI_CLASS, &REGRESSION], [Tally::ZERO; STATE]);
    let heads = MultiHead::new(&members).head_weights(&[1.0, 0.5]);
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
    let (name, labels) = ("MultiHead", Labels::per_head(&labels));
    call!(meter, name => Loss::forward_backward(&heads, both, labels, weights, Grad::overwrite(&mut grad)));
    call!(meter, name => Head::evaluate(&heads, both, labels, weights, &mut *state));
    let visit: &mut dyn FnMut(Key<'_, T>, _) = &mut |key, _| _ = black_box((key.metric(), key.head()));
    call!(meter, Head::results(&heads, &*state, visit));

    let mut evaluation = Evaluation::new([Tally::ZERO; MULTI_CLASS.state_len()]);
    call!(meter, Head::evaluate(&MULTI_CLASS, logits, ids, weights, &mut evaluation[..]));
    call!(meter, MultiClass::confusion_matrix(&MULTI_CLASS, &evaluation[..]));
    call!(meter, Evaluation::merge(&mut evaluation, &other[..MULTI_CLASS.state_len()]));
    call!(meter, Evaluation::add_regularization(&mut evaluation, &VALUES[..]));
    call!(meter, Ok Evaluation::clear(&mut evaluation));
    let reduced = Reduced::empty(Reduction::Sum);
    call!(meter, Ok Reduced::regularized(&reduced, &VALUES[..]));
    Ok(())
}
