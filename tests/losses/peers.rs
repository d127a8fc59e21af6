//! Results of optax, PyTorch, torchvision and Keras, from `tools/peer_vectors.py`.

use crate::extremes::evaluate;
use crate::support::{Number, Tolerance, narrow, on_every_backend};
use losskit::density::{Categorical, ExpRelaxedCategorical, Normal};
use losskit::loss::{
    AbsoluteDifference, CosineDistance, Huber, KlDivergence, LogLoss, LogPoisson, SigmoidCrossEntropy,
    SigmoidFocal, SoftmaxCrossEntropy, SquaredError,
};
use losskit::penalty::{GaussianNll, L1L2, global_norm, interpolate};
use losskit::{Grad, Labels, Loss, Reduction, Result, View, Weights, tensor};
use serde_json::Value;

fn file() -> Value {
    serde_json::from_str(include_str!("peers.json")).unwrap()
}

fn numbers(list: &Value) -> Vec<f64> {
    list.as_array().unwrap().iter().map(|value| value.as_f64().unwrap()).collect()
}

/// Losses must hold `relative` each, and the gradient that much of its largest element.
fn check<T: Number>(case: &Value, relative: f64, absolute: f64) {
    let numbers = |name: &str| numbers(&case[name]);
    let option = |name: &str| case["options"][name].as_f64().map(T::of);
    let loss: Box<dyn Loss<T>> = if case["op"] == "kl" {
        Box::new(KlDivergence::new().temperature(option("temperature").unwrap()))
    } else {
        let loss = option("alpha").map_or(SigmoidFocal::new(), |alpha| SigmoidFocal::new().alpha(alpha));
        Box::new(option("gamma").map_or(loss, |gamma| loss.gamma(gamma)))
    };
    let shape: Vec<usize> = numbers("shape").iter().map(|&size| size as usize).collect();
    let (logits, labels, expected) =
        (narrow::<T>(&numbers("logits")), narrow::<T>(&numbers("labels")), numbers("grad"));
    let [logits, labels] = [&logits, &labels].map(|values| View::new(values, &shape).unwrap());
    let (name, largest) =
        (case["options"].to_string(), expected.iter().fold(0.0, |max, slope| slope.abs().max(max)));
    on_every_backend(|| {
        let (losses, grad) = evaluate(&*loss, logits, Labels::dense(labels));
        Tolerance { relative, absolute }.check_all(&name, &losses, &numbers("losses"));
        Tolerance { relative: 0.0, absolute: relative * largest + absolute }
            .check_all(&name, &grad, &expected);
    });
}

#[test]
fn focal_and_divergence_match_their_peers() {
    let file = file();
    let cases = file["cases"].as_array().unwrap();
    assert!(["focal", "kl"].iter().all(|op| cases.iter().any(|case| case["op"] == *op)));
    for case in cases {
        check::<f32>(case, 1e-5, 0.0);
        // The peers' own sums are good to a few roundings of 1.
        check::<f64>(case, 1e-13, 2e-15);
    }
}

const SHAPE: [usize; 3] = [2, 4, 3];
const ROWS: [usize; 2] = [2, 4];
const CLASSES: usize = 3;
const IGNORED: i64 = -100;

fn shaped(values: &[f64]) -> View<'_, f64> {
    View::new(values, &SHAPE).unwrap()
}

fn by_row<T>(values: &[T]) -> View<'_, T> {
    View::new(values, &ROWS).unwrap()
}

fn dense(values: &[f64]) -> Labels<'_, f64> {
    Labels::dense(shaped(values))
}

/// A loss, as a list of one, and its gradient.
fn run(loss: impl Loss<f64>, x: &[f64], y: Labels<'_, f64>, weights: Weights<'_, f64>) -> [Vec<f64>; 2] {
    let mut grad = vec![f64::NAN; x.len()];
    let loss = loss.forward_backward(shaped(x), y, weights, Grad::overwrite(&mut grad)).unwrap();
    [vec![loss.value()], grad]
}

fn written(len: usize, write: impl FnOnce(&mut [f64]) -> Result<()>) -> [Vec<f64>; 2] {
    let mut values = vec![f64::NAN; len];
    write(&mut values).unwrap();
    [values, Vec::new()]
}

/// PyTorch weighs each class's term after smoothing, so its weights go into the labels.
fn weighted_labels(labels: &[f64], smoothing: f64, class_weights: &[f64]) -> Vec<f64> {
    let smoothed = labels.iter().map(|y| y * (1.0 - smoothing) + smoothing / CLASSES as f64);
    smoothed.zip(class_weights.iter().cycle()).map(|(y, weight)| y * weight).collect()
}

fn unit_rows(values: &[f64]) -> Vec<f64> {
    values.chunks(CLASSES).flat_map(|row| row.iter().map(move |value| value / global_norm(&[row]))).collect()
}

/// Does what the manual says to do for this result of another library.
fn follow(recipe: &str, inputs: &Value) -> [Vec<f64>; 2] {
    use Reduction::{DivideBy, MeanByCount, MeanByWeight, Sum};
    let input = |name: &str| numbers(&inputs[name]);
    let [x, y, counts, shares, soft] = &["logits", "targets", "counts", "shares", "soft"].map(input);
    let [class_weights, row_weights, positive] =
        &["class_weights", "row_weights", "positive_weights"].map(input);
    let [ids, padded] =
        &["ids", "padded_ids"].map(|name| input(name).iter().map(|&id| id as i64).collect::<Vec<_>>());
    let (one, per_row) = (Weights::ONE, Weights::per_example(by_row(row_weights)));
    let log_soft: Vec<f64> = soft.iter().map(|p| p.ln()).collect();
    let (softmax, kl, focal) = (SoftmaxCrossEntropy::new(), KlDivergence::new(), SigmoidFocal::new());
    let (batch, elements) = (DivideBy(SHAPE[0] as f64), DivideBy(x.len() as f64));
    match recipe {
        "L1Loss" | "SmoothL1Loss beta 0" => run(AbsoluteDifference::new(), x, dense(y), one),
        "MSELoss" => run(SquaredError::new().reduction(MeanByCount), x, dense(y), one),
        "MSELoss sum" => run(SquaredError::new().reduction(Sum), x, dense(y), one),
        "HuberLoss" => run(Huber::new(), x, dense(y), one),
        "SmoothL1Loss" => run(Huber::new().delta(2.0), x, dense(y), Weights::scalar(1.0 / 2.0)),
        "BCELoss" => run(LogLoss::new().epsilon(0.0), &input("probabilities"), dense(shares), one),
        "PoissonNLLLoss" => run(LogPoisson::new(), x, dense(counts), one),
        "PoissonNLLLoss full" => run(LogPoisson::new().full(true), x, dense(counts), one),
        "GaussianNLLLoss" => run(GaussianNll::new().scale(2.25_f64.sqrt()), x, dense(y), one),
        "BCEWithLogitsLoss" => {
            let loss = SigmoidCrossEntropy::new().positive_weights(positive).reduction(MeanByCount);
            run(
                loss,
                x,
                dense(shares),
                Weights::broadcast(View::new(class_weights, &[1, 1, CLASSES]).unwrap()),
            )
        }
        "torchvision focal" => run(focal.alpha(0.25), x, dense(shares), one),
        "CrossEntropyLoss ids smoothed" => {
            let loss = softmax.ignore_label(IGNORED).label_smoothing(0.25);
            run(loss, x, Labels::classes(by_row(padded)), one)
        }
        "CrossEntropyLoss ids weighted" => {
            let loss = softmax.ignore_label(IGNORED).class_weights(class_weights).reduction(MeanByWeight);
            run(loss, x, Labels::classes(by_row(padded)), one)
        }
        "CrossEntropyLoss ids weighted smoothed" => {
            let one_hot = padded.iter().flat_map(|&id| (0..CLASSES as i64).map(move |j| f64::from(j == id)));
            let labels = weighted_labels(&one_hot.collect::<Vec<_>>(), 0.25, class_weights);
            let present: Vec<f64> = padded.iter().map(|&id| f64::from(id != IGNORED)).collect();
            let divisor =
                padded.iter().filter(|&&id| id != IGNORED).map(|&id| class_weights[id as usize]).sum();
            run(
                softmax.reduction(DivideBy(divisor)),
                x,
                dense(&labels),
                Weights::per_example(by_row(&present)),
            )
        }
        "CrossEntropyLoss soft smoothed" => run(softmax.label_smoothing(0.25), x, dense(soft), one),
        "CrossEntropyLoss soft weighted" => {
            run(softmax, x, dense(&weighted_labels(soft, 0.0, class_weights)), one)
        }
        "CrossEntropyLoss soft weighted smoothed" => {
            run(softmax, x, dense(&weighted_labels(soft, 0.25, class_weights)), one)
        }
        "KLDivLoss batchmean" => run(kl.reduction(batch), x, dense(y), one),
        "KLDivLoss batchmean Hinton" => {
            run(kl.temperature(4.0).reduction(batch), x, dense(y), Weights::scalar(16.0))
        }
        "KLDivLoss mean" => run(kl.reduction(elements), x, dense(y), one),
        "CosineEmbeddingLoss" => run(CosineDistance::new(), &unit_rows(x), dense(&unit_rows(y)), one),

        "sum" => written(6, |out| tensor::sum(shaped(x), &[1], out)),
        "mean" => written(4, |out| tensor::mean(shaped(x), &[0, 2], out)),
        "logsumexp" => written(6, |out| tensor::log_sum_exp(shaped(x), &[1], out)),
        "softmax" => written(24, |out| tensor::softmax(shaped(x), 1, out)),
        "log_softmax" => written(24, |out| tensor::log_softmax(shaped(x), 1, out)),
        "broadcast_to" => {
            written(24, |out| tensor::broadcast(&class_weights[..], &SHAPE, Grad::overwrite(out)))
        }
        "sum_to_size" => written(4, |out| tensor::unbroadcast(shaped(x), &[4, 1], Grad::overwrite(out))),
        "lerp" => written(24, |out| interpolate(shaped(x), shaped(y), &[0.25, 0.875], out)),
        "get_total_norm" => [vec![global_norm(&[x, y])], Vec::new()],
        "Categorical" => {
            written(8, |out| Categorical::new(shaped(x)).log_prob(Labels::classes(by_row(ids)), out))
        }
        "Normal" => written(24, |out| Normal::new(shaped(y), shaped(soft))?.log_prob(shaped(x), out)),
        "ExpRelaxedCategorical" => {
            written(8, |out| ExpRelaxedCategorical::new(shaped(x), &[0.5])?.log_prob(shaped(&log_soft), out))
        }

        "Keras focal" => run(focal.reduction(MeanByCount), x, dense(shares), per_row),
        "Keras focal balanced" => run(focal.alpha(0.25).reduction(MeanByCount), x, dense(shares), per_row),
        "Keras KLDivergence" => run(kl.reduction(MeanByCount), x, dense(&log_soft), per_row),
        "Keras L1L2" => run(L1L2::new().l1(0.5).l2(0.25), x, Labels::NONE, one),
        "Keras class_weight ids" => run(
            softmax.class_weights(class_weights).reduction(MeanByCount),
            x,
            Labels::classes(by_row(ids)),
            one,
        ),
        "Keras class_weight soft" => {
            let largest =
                |row: &[f64]| (1..CLASSES).fold(0, |best, j| if row[j] > row[best] { j } else { best });
            let weights: Vec<f64> = soft.chunks(CLASSES).map(|row| class_weights[largest(row)]).collect();
            run(softmax.reduction(MeanByCount), x, dense(soft), Weights::per_example(by_row(&weights)))
        }
        _ => panic!("no recipe is called {recipe}"),
    }
}

#[test]
fn the_manuals_recipes_give_their_peers_results() {
    let file = file();
    let recipes = file["recipes"].as_object().unwrap();
    assert_eq!(recipes.len(), 40);
    for (recipe, expected) in recipes {
        // Keras computes in `f32`.
        let tolerance = Tolerance::mixed(if recipe.starts_with("Keras") { 1e-6 } else { 1e-13 });
        on_every_backend(|| {
            let [values, grad] = follow(recipe, &file["inputs"]);
            tolerance.check_all(recipe, &values, &numbers(&expected["values"]));
            if let Some(expected) = expected.get("grad") {
                tolerance.check_all(recipe, &grad, &numbers(expected));
            }
        });
    }
}
