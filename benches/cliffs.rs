//! Looks for inputs that cost far more than their neighbours, in ns per element.
//!
//! The cases of a table take turns and each keeps its best time, so noise hits all alike.
//! Arguments name the backend or pick tables by a word of their title.

mod workloads;

use losskit::Backend;
use losskit::loss::SigmoidCrossEntropy;
use std::time::{Duration, Instant};
use workloads::{Call, Inputs};

const LEN: usize = 65_536;
const LARGEST: usize = 100;

type Case<'a> = (String, usize, Call<'a>);

fn table<'a>(title: &str, out: &mut [f32], cases: impl IntoIterator<Item = Case<'a>>) {
    let is_word =
        |word: &String| word != "--bench" && Backend::available().all(|backend| backend.name() != word);
    let words: Vec<String> = std::env::args().skip(1).filter(is_word).collect();
    if !words.is_empty() && !words.iter().any(|word| title.contains(word)) {
        return;
    }
    let cases: Vec<Case<'_>> = cases.into_iter().collect();
    let (mut best, start) = (vec![Duration::MAX; cases.len()], Instant::now());
    while start.elapsed() < Duration::from_millis(1500) {
        for ((_, _, call), best) in cases.iter().zip(&mut best) {
            call(out);
            let warm = Instant::now();
            call(out);
            *best = warm.elapsed().min(*best);
        }
    }
    let cell = |((name, len, _), best): (&Case<'_>, &Duration)| {
        format!("{name}: {:.2}", best.as_nanos() as f64 / *len as f64)
    };
    println!("{title}\n  {}", cases.iter().zip(&best).map(cell).collect::<Vec<_>>().join(", "));
}

fn tables() {
    let (inputs, out) = (&Inputs::new(LEN * LARGEST), &mut vec![0.0; LEN * LARGEST][..]);
    let sigmoid = |name: String, skip, shape: &[usize], weights: &[usize]| {
        (name, shape.iter().product(), inputs.elementwise(SigmoidCrossEntropy::new(), skip, shape, weights))
    };
    let classes = (2..=66).chain([80, 96, 97, 128, 129, 200, 256, 257, 1000]);
    table(
        "softmax by classes",
        out,
        classes.map(|n| (n.to_string(), LEN / n * n, inputs.softmax(LEN / n, n))),
    );
    table(
        "softmax of 10 classes by rows",
        out,
        [1, 4, 8, 15, 16, 32, 33, 256, 257].map(|n| (n.to_string(), n * 10, inputs.softmax(n, 10))),
    );
    table(
        "sigmoid by length",
        out,
        [256, 257, 1024, 1025, 4096, 4097, 131_072, 131_073].map(|n| sigmoid(n.to_string(), 0, &[n], &[n])),
    );
    table(
        "sigmoid by offset",
        out,
        [0, 1, 4, 7, 12].map(|skip| sigmoid(skip.to_string(), skip, &[LEN], &[LEN])),
    );
    for shape in [[64, 32, 32], [8192, 4, 2]] {
        let pattern = |bits: usize| [0, 1, 2].map(|axis| if bits >> axis & 1 == 1 { shape[axis] } else { 1 });
        let cases = (0..8).map(pattern).map(|weights| sigmoid(format!("{weights:?}"), 0, &shape, &weights));
        table(&format!("sigmoid of {shape:?} by broadcast"), out, cases);
    }

    let changed = |change: fn(&mut Inputs, usize)| {
        let mut inputs = Inputs::new(LEN);
        (0..LEN).for_each(|index| change(&mut inputs, index));
        inputs
    };
    let variants = [
        ("plain", changed(|_, _| {})),
        ("masked", changed(|inputs, i| inputs.weights[i] *= f32::from(i % 10 == 0))),
        (
            "subnormal",
            changed(|inputs, i| inputs.logits[i] = (inputs.logits[i] * 3.0 - 88.0) * f32::from(i % 10 != 0)),
        ),
        ("-inf", changed(|inputs, i| inputs.logits[i] -= if i % 2 == 1 { f32::INFINITY } else { 0.0 })),
    ];
    for path in [0, 3, 4] {
        let cases = variants.iter().flat_map(|(name, inputs)| {
            inputs.hot_paths(1).into_iter().nth(path).map(|(_, len, call)| (name.to_string(), len, call))
        });
        table(&format!("{} by values", inputs.hot_paths(1)[path].0), out, cases);
    }

    table("side paths", out, inputs.side_paths().map(|(name, len, call)| (name.into(), len, call)));

    for size in [1, 10, LARGEST] {
        let copy: Call<'_> =
            Box::new(move |out| out[..LEN * size].copy_from_slice(&inputs.logits[..LEN * size]));
        let cases = inputs.hot_paths(size).into_iter().chain([("copy", LEN * size, copy)]);
        table(
            &format!("hot paths at size {size}"),
            out,
            cases.map(|(name, len, call)| (name.into(), len, call)),
        );
    }
}

fn main() {
    let named = Backend::available().find(|backend| std::env::args().any(|word| word == backend.name()));
    let backend = named.unwrap_or_else(Backend::current);
    println!("backend: {backend}");
    backend.run(tables);
}
