//! Counts the instructions of one call of each kernel, of a loss and of the learners, on twelve classes.
#![no_std]
#![no_main]

use core::array::from_fn;
use core::hint::black_box;
use firmware::{board, println};
use losskit::kernel::integer::{self, ExpTable, SigmoidTable};
use losskit::loss::SoftmaxCrossEntropy;
use losskit::model::{IntegerLearner, Learner};
use losskit::{Grad, Labels, Logits, Loss, Result, View, Weights, kernel};

firmware::program!(main);

/// No logit is far enough below the largest to take the short cut of an underflow.
const LOGITS: [f32; 12] = [0.5, -1.25, 2.0, 0.125, -3.0, 1.5, 2.25, -0.75, 0.0, -2.5, 1.0, 1.75];
const QUANTIZED: [i8; 12] = [4, -10, 16, 1, -24, 12, 18, -6, 0, -20, 8, 14];
const LABELS: [f32; 12] = [0.05, 0.05, 0.45, 0.05, 0.05, 0.05, 0.05, 0.05, 0.05, 0.05, 0.05, 0.05];

fn main() -> Result<bool> {
    let (mut grad, mut bytes) = ([0.0; 12], [0; 12]);
    let (logits, labels, class, grad) = black_box((&LOGITS[..], &LABELS[..], 2_u8, &mut grad[..]));
    let (quantized, scale, zero_point, bytes) = black_box((&QUANTIZED[..], 0.125, 0, &mut bytes[..]));
    let (ids, weights, smoothing) = black_box((&[2_u8][..], &[0.5][..], 0.1));
    let within_budget = [
        count("sparse_softmax_cross_entropy_fused", on_m4f(700, "3"), || {
            kernel::sparse_softmax_cross_entropy_fused(logits, class, Grad::overwrite(grad))
        }),
        count("softmax_cross_entropy_fused", on_m4f(700, "3"), || {
            kernel::softmax_cross_entropy_fused(logits, labels, Grad::overwrite(grad))
        }),
        count("softmax_to_int8", on_m4f(900, "3"), || {
            kernel::softmax_to_int8(Logits::int8(quantized, scale, zero_point)?, bytes)
        }),
        count("SoftmaxCrossEntropy", on_m4f(1500, "3s"), || {
            let (logits, ids) = (View::new(logits, &[1, 12])?, Labels::classes(ids));
            SoftmaxCrossEntropy::new().forward_backward(logits, ids, Weights::ONE, Grad::overwrite(grad))
        }),
        count("  with smoothing and weights", None, || {
            let (logits, ids) = (View::new(logits, &[1, 12])?, Labels::classes(ids));
            let loss = SoftmaxCrossEntropy::new().label_smoothing(smoothing);
            loss.forward_backward(logits, ids, Weights::per_example(weights), Grad::overwrite(grad))
        }),
        count("softmax", None, || kernel::softmax(logits, grad)),
        count("sigmoid_cross_entropy_fused", None, || {
            kernel::sigmoid_cross_entropy_fused(logits, labels, None, Grad::overwrite(grad))
        }),
        count("weighted_sum", None, || kernel::weighted_sum(logits, labels)),
    ];
    Ok(has_no_cliff() & integer_kernels()? & learners()? && counter_is_exact() && within_budget == [true; 8])
}

/// From 12 classes on, no class may add more than a fifth to the cost of `softmax_to_int8`.
#[inline(never)]
fn has_no_cliff() -> bool {
    let (logits, mut out) = black_box((from_fn::<i8, 100, _>(|at| QUANTIZED[at % 12]), [0; 100]));
    let (mut last, mut steepest, mut succeeded) = (u32::MAX, (0, 0), true);
    for classes in 12..=logits.len() {
        let count = net_instructions(&mut || {
            succeeded &= Logits::int8(&logits[..classes], black_box(0.125), 0)
                .and_then(|logits| kernel::softmax_to_int8(logits, &mut out[..classes]))
                .is_ok();
            black_box(&mut out);
        });
        (steepest, last) = (steepest.max((100 * count.saturating_sub(last) / last, classes)), count);
    }
    let (percent, classes) = steepest;
    println!("softmax_to_int8 rises most at {classes} classes, by {percent}%; 100 classes take {last}");
    succeeded && percent <= 20
}

/// The calls of `c/integer.c`.
#[inline(never)]
fn integer_kernels() -> Result<bool> {
    let (exp, sigmoid) = (&ExpTable::new(0.125, 0)?, &SigmoidTable::new(0.125, 0)?);
    let many: [i8; 1000] = from_fn(|at| (at * 37 % 101) as i8 - 50);
    let (mut out, mut grad) = ([0; 1000], [0; 12]);
    let (exp, sigmoid, few, many, labels) = black_box((exp, sigmoid, &QUANTIZED[..], &many[..], &[2_u8][..]));
    let (out, grad) = black_box((&mut out[..], &mut grad[..]));
    let within_budget = [
        count("integer::softmax", by_core(700, 2000, 850), || {
            integer::softmax(exp, few, few.len(), &mut out[..few.len()])
        }),
        count("  of 1,000 classes", Some(55_000), || integer::softmax(exp, many, many.len(), out)),
        count("integer::sparse_softmax_cross_entropy", by_core(550, 1000, 600), || {
            integer::sparse_softmax_cross_entropy(exp, few, few.len(), labels, Some(grad))
        }),
        count("integer::sigmoid", Some(160), || integer::sigmoid(sigmoid, few, &mut out[..few.len()])),
    ];
    Ok(within_budget == [true; 4])
}

/// One step on the layer and example of `c/learning_costs.c`.
#[inline(never)]
fn learners() -> Result<bool> {
    const WEIGHTS: usize = 12 * 64;
    let stored: [i8; WEIGHTS] = from_fn(|at| ((at * at * 37 % 255) as i32 - 127) as i8);
    let scales: [f32; 12] = from_fn(|class| 0.0004 + 0.00001 * class as f32);
    let stored_bias: [i32; 12] = from_fn(|class| 1000 * class as i32 - 5500);
    let features: [i8; 64] = from_fn(|at| ((at * 89 % 255) as i32 - 127) as i8);
    let (features, label, rate, scale, zero_point) = black_box((&features[..], 3_u8, 0.01, 0.03, -128));

    let (mut weights, mut bias, mut scratch) = ([0.0_f32; WEIGHTS], [0.0; 12], [0.0; 12]);
    let (weights, bias, scratch) = black_box((&mut weights[..], &mut bias[..], &mut scratch[..]));
    let mut learner = Learner::new(weights, bias)?.int8_features(scale, zero_point)?;
    learner.import_int8(&stored, &scales, Some(&stored_bias))?;
    let in_floats = count("Learner::step_int8", by_core(13_000, 405_000, 380_000), || {
        learner.step_int8(features, label, rate, scratch)
    });

    let (mut weights, mut bias, mut scratch) = ([0; WEIGHTS], [0; 12], [0; 12]);
    let (weights, bias, scratch) = black_box((&mut weights[..], &mut bias[..], &mut scratch[..]));
    let mut learner = IntegerLearner::new(weights, bias, scale, zero_point)?;
    learner.import_int8(&stored, &scales, Some(&stored_bias))?;
    let in_integers = count("IntegerLearner::step_int8", by_core(20_000, 26_000, 18_000), || {
        learner.step_int8(features, label, rate, scratch)
    });
    Ok(in_floats && in_integers)
}

/// A budget for the Cortex-M4F alone, at the `opt-level`s that are listed.
fn on_m4f(most: u32, levels: &str) -> Option<u32> {
    (cfg!(target_abi = "eabihf") && levels.contains(env!("OPT_LEVEL"))).then_some(most)
}

fn by_core(m4f: u32, m0: u32, rv32imc: u32) -> Option<u32> {
    let arm = if cfg!(target_abi = "eabihf") { m4f } else { m0 };
    Some(if cfg!(target_arch = "arm") { arm } else { rv32imc })
}

/// Includes setting up the arguments.
fn count<R>(name: &str, budget: Option<u32>, mut call: impl FnMut() -> Result<R>) -> bool {
    let mut succeeded = false;
    let count = net_instructions(&mut || succeeded = call().map(black_box).is_ok());
    match budget {
        Some(budget) => println!("{name:38}{count:7} instructions, at most {budget}"),
        None => println!("{name:38}{count:7} instructions"),
    }
    succeeded && budget.is_none_or(|budget| count <= budget)
}

fn net_instructions(task: &mut dyn FnMut()) -> u32 {
    board::instructions(task) - board::instructions(&mut || {})
}

/// Guards against an emulator whose clock does not count what the board module expects.
fn counter_is_exact() -> bool {
    // SAFETY: does nothing.
    let count = net_instructions(&mut || unsafe { core::arch::asm!(".rept 500", "nop", ".endr") });
    if count != 500 {
        println!("500 instructions were counted as {count}");
    }
    count == 500
}
