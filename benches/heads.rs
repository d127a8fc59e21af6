//! Evaluating a binary head with all its metrics on a million examples, beside the forward pass of
//! its loss alone. The ratio should be at most 6. The other heads follow, for comparison, and then
//! labels in every form over many classes, and reading metrics one at a time.
//!
//! The two calls of a row take turns and the best time of each counts, so that a ratio holds on a
//! busy machine.

use losskit::head::{Binary, Head, LabelLists, Metric, MultiClass, MultiLabel, Regression, Vocabulary};
use losskit::loss::SigmoidCrossEntropy;
use losskit::{Backend, Labels, Logits, Loss, Outputs, Result, View, Weights};
use std::hint::black_box;
use std::time::Instant;

const LEN: usize = 1_000_000;
const CLASSES: usize = 10;

/// Repeatable values in `[low, high)`.
fn uniform(seed: u64, low: f32, high: f32) -> Vec<f32> {
    let mut random = losskit::model::Random::new(seed);
    (0..LEN).map(|_| low + (high - low) * random.uniform::<f32>()).collect()
}

/// Cargo passes this argument to a benchmark, and not when it only tests that one runs.
fn is_measuring() -> bool {
    std::env::args().any(|argument| argument == "--bench")
}

/// Nanoseconds per logit, which are also milliseconds in all.
fn time<R>(task: impl FnOnce() -> Result<R>) -> Result<f64> {
    let start = Instant::now();
    black_box(task()?);
    Ok(start.elapsed().as_secs_f64() * 1e9 / LEN as f64)
}

fn compare(
    name: &str,
    (head, loss): (&dyn Head<f32>, &dyn Loss<f32>),
    logits: impl Into<Logits<'static, f32>>,
    labels: Labels<'_, f32>,
    weights: Weights<'_, f32>,
) -> Result<()> {
    let (logits, mut state) = (logits.into(), head.evaluation()?);
    let (mut forward, mut evaluate) = (f64::INFINITY, f64::INFINITY);
    let rounds = if is_measuring() { 100 } else { 1 };
    for _ in 0..rounds {
        forward = forward.min(time(|| loss.compute(black_box(logits), labels, weights, Outputs::new()))?);
        evaluate = evaluate.min(time(|| {
            head.accumulate(black_box(logits), labels, weights, &mut state)?;
            head.report(&state)
        })?);
    }
    println!("{name:34} {forward:8.2} {evaluate:9.2} {:6.1}", evaluate / forward);
    Ok(())
}

/// Prints the best times of a task and of its yardstick, which take turns for about a second.
fn race<A, B>(
    name: &str,
    mut yardstick: impl FnMut() -> Result<A>,
    mut task: impl FnMut() -> Result<B>,
) -> Result<()> {
    let (start, mut base, mut own) = (Instant::now(), f64::INFINITY, f64::INFINITY);
    loop {
        (base, own) = (base.min(time(&mut yardstick)?), own.min(time(&mut task)?));
        if !is_measuring() || start.elapsed().as_secs() > 0 {
            println!("{name:42} {base:8.2} {own:9.2} {:6.1}", own / base);
            return Ok(());
        }
    }
}

fn many_classes(logits: &[f32]) -> Result<()> {
    const ROWS: usize = 8;
    let classes = if is_measuring() { 100_000 } else { 1_000 };
    let logits = Logits::from(View::new(&logits[..ROWS * classes], &[ROWS, classes])?);
    let words: Vec<String> = (0..classes).map(|class| format!("class{class}")).collect();
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let vocabulary = Vocabulary::new(words.iter().copied())?;
    let (plain, zeros) = (MultiLabel::new(classes), vec![0.0; ROWS * classes]);
    let dense = Labels::dense(View::new(&zeros, &[ROWS, classes])?);
    let forward = |head: &dyn Head<f32>, labels: Labels<'_, f32>| {
        head.compute(logits, labels, Weights::ONE, Outputs::new())
    };
    // The lists are in no order.
    let scattered = |len: usize| -> (Vec<usize>, Vec<&str>, Vec<usize>) {
        let ids: Vec<usize> = (0..ROWS * len).map(|index| index * 7919 % classes).collect();
        let names = ids.iter().map(|&id| words[id]).collect();
        (ids, names, (0..=ROWS).map(|row| row * len).collect())
    };
    let ((ids, names, offsets), (_, few, few_offsets)) = (scattered(classes / 10), scattered(5));
    let (ids, names) = (LabelLists::ids(&ids, &offsets)?, LabelLists::names(&names, &offsets)?);
    let few = LabelLists::names(&few, &few_offsets)?;

    println!("\nms for {ROWS} rows of {classes} classes, beside dense labels or class ids");
    let custom = SigmoidCrossEntropy::new();
    for (name, head, lists) in [
        ("a tenth as ids", plain, &ids),
        ("a tenth as ids, custom loss", plain.loss(&custom), &ids),
        ("a tenth as names, owned vocabulary", plain.owned_vocabulary(&vocabulary), &names),
        ("five names, borrowed vocabulary", plain.vocabulary(&words), &few),
        ("a tenth as names, borrowed vocabulary", plain.vocabulary(&words), &names),
    ] {
        race(name, || forward(&head, dense), || forward(&head, Labels::lists(lists)))?;
    }

    let single = MultiClass::new(classes).vocabulary(&words);
    let (one_id, one_name, _) = scattered(1);
    race(
        "multi-class, borrowed vocabulary",
        || forward(&single, Labels::classes(&one_id)),
        || forward(&single, Labels::names(&one_name)),
    )?;

    let watched: Vec<usize> = (0..classes).step_by(100).collect();
    let head = plain.class_metrics(&watched);
    let (mut state, mut other) = (head.evaluation()?, head.evaluation()?);
    race(
        &format!("a tenth as ids, evaluating {} classes", watched.len()),
        || head.accumulate(logits, dense, Weights::ONE, &mut other),
        || head.accumulate(logits, Labels::lists(&ids), Weights::ONE, &mut state),
    )?;

    println!("\nms for {} class AUCs, beside all results at once", watched.len());
    race(
        "one at a time",
        || head.results(&state, &mut |_, value| _ = black_box(value)),
        || {
            watched
                .iter()
                .map(|&class| head.metric(&state, Metric::ClassAuc(class)))
                .collect::<Result<Vec<_>>>()
        },
    )
}

fn main() -> Result<()> {
    let logits: &[f32] = uniform(1, -4.0, 4.0).leak();
    let confident: &[f32] = uniform(2, -20.0, -6.0).leak();
    let quantized: &[i8] = logits.iter().map(|logit| (logit * 31.0) as i8).collect::<Vec<_>>().leak();
    let bits: Vec<f32> = uniform(3, 0.0, 1.0).into_iter().map(f32::round).collect();
    let (labels, weights) = (Labels::dense(&bits), uniform(4, 0.0, 2.0));
    let (weights, loss) = (Weights::per_example(&weights), SigmoidCrossEntropy::new());
    let (binary, thresholded) = (Binary::new(), Binary::new().thresholds(&[0.25, 0.5, 0.75]));

    println!("backend: {}; ns per logit over {LEN}", Backend::current());
    println!("{:34} {:>8} {:>9} {:>6}", "", "forward", "evaluate", "ratio");
    compare("binary", (&binary, &loss), logits, labels, Weights::ONE)?;
    compare("binary, weighted", (&binary, &loss), logits, labels, weights)?;
    compare("binary, all in one bucket", (&binary, &loss), confident, labels, Weights::ONE)?;
    compare("binary, 3 thresholds", (&thresholded, &loss), logits, labels, Weights::ONE)?;
    compare("binary, 3 thresholds, weighted", (&thresholded, &loss), logits, labels, weights)?;
    compare("binary, int8", (&binary, &loss), Logits::int8(quantized, 1.0 / 31.0, 0)?, labels, Weights::ONE)?;

    let shape = [LEN / CLASSES, CLASSES];
    let (rows, dense) = (View::new(logits, &shape)?, Labels::dense(View::new(&bits, &shape)?));
    let ids: Vec<usize> = (0..LEN / CLASSES).map(|row| row * 7 % CLASSES).collect();
    let (classes, tags, values) =
        (MultiClass::new(CLASSES), MultiLabel::new(CLASSES), Regression::new(CLASSES));
    compare("multi-class, 10 classes", (&classes, &classes), rows, Labels::classes(&ids), Weights::ONE)?;
    compare("multi-label, 10 classes", (&tags, &tags), rows, dense, Weights::ONE)?;
    compare("regression, 10 values", (&values, &values), rows, dense, Weights::ONE)?;
    many_classes(logits)
}
