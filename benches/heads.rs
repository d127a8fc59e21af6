//! Evaluating a binary head with all its metrics on a million examples, beside the forward pass of
//! its loss alone. The ratio should be at most 6. The other heads follow, for comparison.
//!
//! The two calls of a row take turns and the best time of each counts, so that a ratio holds on a
//! busy machine.

use losskit::head::{Binary, Head, MultiClass, MultiLabel, Regression};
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

/// Nanoseconds per logit.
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
    // Cargo passes this to a benchmark, and not when it only tests that one runs.
    let rounds = if std::env::args().any(|argument| argument == "--bench") { 100 } else { 1 };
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
    compare("regression, 10 values", (&values, &values), rows, dense, Weights::ONE)
}
