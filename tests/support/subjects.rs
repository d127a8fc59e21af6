//! The losses that have several inputs, scratch memory or sums over pixels, each with its definition in plain
//! `f64`. The property tests and the fuzzer share them.

use losskit::loss::*;
use losskit::tensor::Projection;
use losskit::{Grad, Labels, Logits, Outputs, Real, Reduced, Reduction, Result, View, Weights};

/// All that one call is given.
pub(crate) struct Call<'a, T> {
    /// As many as the subject has, and then empty ones.
    pub(crate) inputs: [View<'a, T>; 3],
    pub(crate) weights: Weights<'a, T>,
    pub(crate) reduction: Reduction<T>,
    /// Without a gradient.
    pub(crate) outputs: Outputs<'a, T>,
    pub(crate) grads: [Option<Grad<'a, T>>; 3],
    pub(crate) scratch: &'a mut [T],
}

type Run<T> = Box<dyn Fn(Call<'_, T>) -> Result<Reduced<T>>>;
/// Takes the inputs, and which losses have a weight.
type Definition = Box<dyn Fn(&[Vec<f64>], &[bool]) -> Vec<f64>>;

pub(crate) struct Subject<T> {
    pub(crate) name: &'static str,
    pub(crate) shapes: Vec<Vec<usize>>,
    /// The inputs whose first axis is that of the losses.
    pub(crate) batched: usize,
    /// Those that must be positive.
    pub(crate) positive: Option<usize>,
    pub(crate) losses: Vec<usize>,
    /// Whether the loss under a zero weight counts in that weight's gradient.
    pub(crate) knows_absent_losses: bool,
    pub(crate) scratch_len: usize,
    pub(crate) run: Run<T>,
    /// NaN for a loss that the labels give a weight of zero.
    pub(crate) definition: Definition,
}

pub(crate) const KINDS: usize = 8;

/// `pick(n)` chooses among `0..n`, for the options and the labels.
pub(crate) fn subject<T: Real>(
    kind: usize,
    [batch, width, depth]: [usize; 3],
    pick: &mut dyn FnMut(usize) -> usize,
) -> Subject<T> {
    let signs: Vec<i8> = (0..batch).map(|_| [-1, 1][pick(2)]).collect();
    let (own, flag) = (signs.clone(), pick(2) == 1);
    let sign = move |row: usize| f64::from(own[row]);
    let (column, matrix, half) = (vec![batch], vec![batch, width], T::from(0.5));
    match kind {
        0 => joint(
            "ranking",
            column,
            signs,
            move |how| MarginRanking::new().margin(half).reduction(how),
            move |[a, b], row| (0.5 - sign(row) * (a[0] - b[0])).max(0.0),
        ),
        1 => Subject {
            positive: Some(1),
            ..joint(
                "gaussian",
                column,
                signs,
                |how| GaussianVarianceNll::new().reduction(how),
                move |[x, v], row| (v[0].ln() + (x[0] - sign(row)).powi(2) / v[0]) / 2.0,
            )
        },
        2 => joint(
            "cosine",
            matrix,
            signs,
            |how| CosineEmbedding::new().reduction(how),
            move |[a, b], row| {
                if sign(row) > 0.0 { 1.0 - cosine(a, b) } else { cosine(a, b).max(0.0) }
            },
        ),
        3 => joint(
            "triplet",
            matrix,
            vec![],
            move |how| TripletMargin::new().swap(flag).reduction(how),
            move |[a, p, n], _| {
                let far = if flag { distance(a, n).min(distance(p, n)) } else { distance(a, n) };
                (distance(a, p) - far + 1.0).max(0.0)
            },
        ),
        4 => dice([batch, depth, width], pick),
        5 => ctc([batch, width, depth + 1], pick),
        6 => info_nce([batch, width], flag, pick),
        _ => linear([batch, depth, width], flag, pick),
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn cosine(a: &[f64], b: &[f64]) -> f64 {
    dot(a, b) / (dot(a, a) * dot(b, b)).sqrt()
}

fn distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt()
}

fn log_sum_exp(values: impl Iterator<Item = f64> + Clone) -> f64 {
    let top = values.clone().fold(f64::MIN, f64::max);
    top + values.map(|value| (value - top).exp()).sum::<f64>().ln()
}

fn with_grad<'a, T: Real>(outputs: Outputs<'a, T>, grad: Option<Grad<'a, T>>) -> Outputs<'a, T> {
    grad.into_iter().fold(outputs, Outputs::grad)
}

fn joint<T: Real, const N: usize, L: JointLoss<T, N>>(
    name: &'static str,
    shape: Vec<usize>,
    labels: Vec<i8>,
    make: impl Fn(Reduction<T>) -> L + 'static,
    each: impl Fn([&[f64]; N], usize) -> f64 + 'static,
) -> Subject<T> {
    let (batch, width) = (shape[0], shape.get(1).copied().unwrap_or(1));
    let run = move |Call { inputs, weights, reduction, outputs, mut grads, .. }: Call<'_, T>| {
        let labels = if N == 3 { Labels::NONE } else { Labels::classes(&labels) };
        let (inputs, grads) =
            (std::array::from_fn(|k| inputs[k].into()), std::array::from_fn(|k| grads[k].take()));
        make(reduction).compute(inputs, labels, weights, outputs, grads)
    };
    let definition = move |inputs: &[Vec<f64>], _: &[bool]| {
        (0..batch).map(|row| each(std::array::from_fn(|k| &inputs[k][row * width..][..width]), row)).collect()
    };
    Subject {
        shapes: vec![shape; N],
        batched: N,
        knows_absent_losses: true,
        ..plain(name, batch, 0, Box::new(run), Box::new(definition))
    }
}

fn plain<T>(
    name: &'static str,
    batch: usize,
    scratch_len: usize,
    run: Run<T>,
    definition: Definition,
) -> Subject<T> {
    Subject {
        name,
        shapes: vec![],
        batched: 1,
        positive: None,
        losses: vec![batch],
        knows_absent_losses: false,
        scratch_len,
        run,
        definition,
    }
}

fn dice<T: Real>([batch, classes, pixels]: [usize; 3], pick: &mut dyn FnMut(usize) -> usize) -> Subject<T> {
    let [is_softmax, is_last, is_dense] = [(); 3].map(|()| pick(2) == 1);
    // The integers of a single class are its mask, not ids.
    let is_dense = is_dense || classes == 1;
    let shape = if is_last { vec![batch, pixels, classes] } else { vec![batch, classes, pixels] };
    let at = move |image: usize, class: usize, pixel: usize| {
        image * classes * pixels + if is_last { pixel * classes + class } else { class * pixels + pixel }
    };
    // The id `classes` is ignored.
    let ids: Vec<usize> = (0..batch * pixels).map(|_| pick(classes + 1)).collect();
    let (mut dense, ignored) = (vec![0_u8; batch * classes * pixels], if is_dense { 255 } else { classes });
    for (index, &id) in ids.iter().enumerate() {
        for class in 0..classes {
            dense[at(index / pixels, class, index % pixels)] =
                if id == classes { 255 } else { (id == class).into() };
        }
    }
    let (labels, own_shape) = (dense.clone(), shape.clone());
    let run = move |Call { inputs, weights, reduction, outputs, grads: [grad, ..], .. }: Call<'_, T>| {
        let loss = Dice::new()
            .axis(if is_last { -1 } else { 1 })
            .smoothing(T::from(0.5))
            .ignore_label(ignored as i64);
        let loss = loss.softmax(is_softmax).tversky(T::from(0.25), T::from(0.75));
        let labels = match is_dense {
            true => Labels::classes(View::new(&labels, &own_shape)?),
            false => Labels::classes(View::new(&ids, &[batch, pixels])?),
        };
        loss.reduction(reduction).compute(inputs[0].into(), labels, weights, with_grad(outputs, grad))
    };
    let definition = move |inputs: &[Vec<f64>], _: &[bool]| {
        let (x, mut losses) = (&inputs[0], Vec::new());
        for (image, class) in (0..batch * classes).map(|index| (index / classes, index % classes)) {
            let (mut right, mut wrong) = (0.25, 0.0);
            for pixel in (0..pixels).filter(|&pixel| dense[at(image, class, pixel)] != 255) {
                let (own, y) = (x[at(image, class, pixel)], f64::from(dense[at(image, class, pixel)]));
                let all = (0..classes).map(|other| x[at(image, other, pixel)]);
                let p = (own
                    - if is_softmax { log_sum_exp(all) } else { log_sum_exp([own, 0.0].into_iter()) })
                .exp();
                (right, wrong) = (right + p * y, wrong + 0.25 * p * (1.0 - y) + 0.75 * (1.0 - p) * y);
            }
            losses.push(wrong / (right + wrong));
        }
        losses
    };
    let subject = plain("dice", batch, 0, Box::new(run), Box::new(definition));
    Subject { shapes: vec![shape], losses: vec![batch, classes], knows_absent_losses: true, ..subject }
}

fn ctc<T: Real>([batch, frames, classes]: [usize; 3], pick: &mut dyn FnMut(usize) -> usize) -> Subject<T> {
    let (blank, longest) = (pick(classes), frames * 2 / 3);
    let lengths = [frames, longest]
        .map(|most| (0..batch).map(|_| most - pick(most / 2 + 2).min(most)).collect::<Vec<_>>());
    let targets: Vec<usize> =
        (0..batch * longest).map(|_| (blank + 1 + pick(classes - 1)) % classes).collect();
    let own = (lengths.clone(), targets.clone());
    let run = move |Call { inputs, weights, reduction, outputs, grads: [grad, ..], scratch }: Call<'_, T>| {
        let (loss, targets) =
            (Ctc::new().blank(blank).zero_infinity(true), View::new(&own.1, &[batch, longest])?);
        let (lengths, outputs) = ([&own.0[0][..], &own.0[1]], with_grad(outputs, grad));
        loss.reduction(reduction).compute(
            inputs[0],
            Labels::classes(targets),
            lengths,
            weights,
            outputs,
            scratch,
        )
    };
    let each = move |logits: &[f64], target: &[usize]| {
        let states: Vec<usize> = target.iter().flat_map(|&id| [blank, id]).chain([blank]).collect();
        let mut reached = vec![f64::NEG_INFINITY; states.len()];
        reached[0] = 0.0;
        for frame in logits.chunks(classes) {
            let whole = log_sum_exp(frame.iter().copied());
            for state in (0..states.len()).rev() {
                let back = if state >= 2 && states[state] != states[state - 2] { 2 } else { state.min(1) };
                reached[state] =
                    log_sum_exp(reached[state - back..=state].iter().copied()) + frame[states[state]] - whole;
            }
        }
        Some(-log_sum_exp(reached.iter().rev().take(2).copied()))
            .filter(|loss| loss.is_finite())
            .unwrap_or(0.0)
    };
    let definition = move |inputs: &[Vec<f64>], _: &[bool]| {
        let logits = |row: usize| &inputs[0][row * frames * classes..][..lengths[0][row] * classes];
        (0..batch).map(|row| each(logits(row), &targets[row * longest..][..lengths[1][row]])).collect()
    };
    let scratch_len = Ctc::<T>::scratch_len(batch, frames, classes, longest);
    Subject {
        shapes: vec![vec![batch, frames, classes]],
        ..plain("ctc", batch, scratch_len, Box::new(run), Box::new(definition))
    }
}

fn info_nce<T: Real>(
    [batch, width]: [usize; 2],
    has_keys: bool,
    pick: &mut dyn FnMut(usize) -> usize,
) -> Subject<T> {
    let ids: Vec<usize> = (0..batch).map(|_| pick(batch.div_ceil(2))).collect();
    let own = ids.clone();
    let run =
        move |Call { inputs, weights, reduction, outputs, grads: [grad, of_keys, _], scratch }: Call<
            '_,
            T,
        >| {
            let (loss, keys) = (
                InfoNce::new().temperature(T::from(0.5)),
                has_keys.then(|| (Logits::from(inputs[1]), of_keys)),
            );
            loss.reduction(reduction).compute(
                inputs[0],
                keys,
                Labels::classes(&own),
                weights,
                with_grad(outputs, grad),
                scratch,
            )
        };
    let definition = move |inputs: &[Vec<f64>], present: &[bool]| {
        let each = |query: usize| {
            let rivals = (0..batch).filter(|&key| present[key] && (has_keys || key != query));
            let score = |key: usize| {
                2.0 * cosine(
                    &inputs[0][query * width..][..width],
                    &inputs[usize::from(has_keys)][key * width..][..width],
                )
            };
            let (whole, positives) =
                (log_sum_exp(rivals.clone().map(score)), rivals.filter(|&key| ids[key] == ids[query]));
            let loss = whole - positives.clone().map(score).sum::<f64>() / positives.count() as f64;
            if has_keys && !present[query] { 0.0 } else { loss }
        };
        (0..batch).map(each).collect()
    };
    let subject = plain(
        "info-nce",
        batch,
        InfoNce::<T>::scratch_len(batch, width),
        Box::new(run),
        Box::new(definition),
    );
    Subject {
        shapes: vec![vec![batch, width]; 1 + usize::from(has_keys)],
        batched: 1 + usize::from(has_keys),
        ..subject
    }
}

fn linear<T: Real>(
    [batch, width, classes]: [usize; 3],
    is_linear: bool,
    pick: &mut dyn FnMut(usize) -> usize,
) -> Subject<T> {
    // The id `classes` is ignored.
    let (ids, has_extras): (Vec<usize>, _) = ((0..batch).map(|_| pick(classes + 1)).collect(), pick(2) == 1);
    let own = ids.clone();
    let run = move |Call {
                        inputs,
                        weights,
                        reduction,
                        outputs,
                        grads: [grad, of_weights, of_bias],
                        scratch,
                    }: Call<'_, T>| {
        let layer = if is_linear { Projection::linear(inputs[1]) } else { Projection::dense(inputs[1]) }?
            .bias(inputs[2].as_slice())?;
        let loss = SoftmaxCrossEntropy::new().ignore_label(classes as i64).reduction(reduction);
        let loss = if has_extras {
            loss.label_smoothing(T::from(0.25)).soft_cap(T::from(4.0)).z_loss(T::from(0.125))
        } else {
            loss
        };
        let (ids, outputs) = (Labels::classes(&own), with_grad(outputs, grad));
        LinearCrossEntropy::new(layer, loss).compute(
            inputs[0],
            ids,
            weights,
            outputs,
            [of_weights, of_bias],
            scratch,
        )
    };
    let definition = move |inputs: &[Vec<f64>], _: &[bool]| {
        let each = |token: usize| {
            let weight = |class: usize, k: usize| {
                inputs[1][if is_linear { class * width + k } else { k * classes + class }]
            };
            let logit = |class| {
                inputs[2][class]
                    + (0..width).map(|k| inputs[0][token * width + k] * weight(class, k)).sum::<f64>()
            };
            let logits: Vec<f64> = (0..classes)
                .map(logit)
                .map(|x| if has_extras { 4.0 * (x / 4.0).tanh() } else { x })
                .collect();
            let (whole, own) =
                (log_sum_exp(logits.iter().copied()), logits.get(ids[token]).unwrap_or(&f64::NAN));
            let mean = logits.iter().sum::<f64>() / classes as f64;
            if has_extras { whole - 0.75 * own - 0.25 * mean + whole * whole / 8.0 } else { whole - own }
        };
        (0..batch).map(each).collect()
    };
    let shapes = vec![
        vec![batch, width],
        if is_linear { vec![classes, width] } else { vec![width, classes] },
        vec![classes],
    ];
    Subject {
        shapes,
        ..plain("linear", batch, batch.max(1) * (1 + width + classes), Box::new(run), Box::new(definition))
    }
}

/// What a call has written.
#[derive(Debug, PartialEq)]
pub(crate) struct Written<T> {
    pub(crate) losses: Vec<T>,
    pub(crate) weight_grad: Vec<T>,
    pub(crate) grads: Vec<Vec<T>>,
}

/// The numbers of a call.
pub(crate) struct Operands<T> {
    pub(crate) inputs: Vec<Vec<T>>,
    pub(crate) weights: Vec<T>,
    pub(crate) reduction: Reduction<T>,
    pub(crate) upstream: Option<Vec<T>>,
    /// Adds this multiple of each gradient to its buffer.
    pub(crate) accumulate: Option<T>,
}

impl<T: Real> Subject<T> {
    /// Buffers for every output, which hold 0.75.
    pub(crate) fn stale(&self) -> Written<T> {
        let buffer = |shape: &Vec<usize>| vec![T::from(0.75); shape.iter().product()];
        Written {
            losses: buffer(&self.losses),
            weight_grad: buffer(&self.losses),
            grads: self.shapes.iter().map(buffer).collect(),
        }
    }

    /// Gives `task` a call that asks for every output.
    pub(crate) fn with_call<R>(
        &self,
        operands: &Operands<T>,
        to: &mut Written<T>,
        task: impl FnOnce(Call<'_, T>) -> R,
    ) -> R {
        let view = |k: usize| {
            operands
                .inputs
                .get(k)
                .map_or(View::vector(&[]), |input| View::new(input, &self.shapes[k]).unwrap())
        };
        let grad = |out| match operands.accumulate {
            Some(scale) => Grad::accumulate(out).scale(scale),
            None => Grad::overwrite(out),
        };
        let outputs = Outputs::new().losses(&mut to.losses).weight_grad(grad(&mut to.weight_grad[..]));
        let mut grads = to.grads.iter_mut().map(|out| grad(out));
        task(Call {
            inputs: std::array::from_fn(view),
            weights: Weights::per_example(View::new(&operands.weights, &self.losses).unwrap()),
            reduction: operands.reduction,
            outputs: operands.upstream.iter().fold(outputs, |outputs, upstream| outputs.upstream(upstream)),
            grads: std::array::from_fn(|_| grads.next()),
            scratch: &mut vec![T::from(f32::NAN); self.scratch_len],
        })
    }
}
