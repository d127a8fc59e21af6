//! Counts the instructions of one call of each kernel and of a loss, on twelve classes.
#![no_std]
#![no_main]

use core::hint::black_box;
use firmware::{board, println};
use losskit::loss::SoftmaxCrossEntropy;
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
    let (longer, mut room) = black_box((core::array::from_fn::<i8, 17, _>(|i| QUANTIZED[i % 12]), [0; 17]));
    let within_budget = [
        count("sparse_softmax_cross_entropy_fused", Some((700, "3")), || {
            kernel::sparse_softmax_cross_entropy_fused(logits, class, Grad::overwrite(grad))
        }),
        count("softmax_cross_entropy_fused", Some((700, "3")), || {
            kernel::softmax_cross_entropy_fused(logits, labels, Grad::overwrite(grad))
        }),
        count("softmax_to_int8", Some((900, "3")), || {
            kernel::softmax_to_int8(Logits::int8(quantized, scale, zero_point)?, bytes)
        }),
        count("  of 16 classes", None, || {
            kernel::softmax_to_int8(Logits::int8(&longer[..16], scale, 0)?, &mut room[..16])
        }),
        count("  of 17 classes", Some((1400, "3")), || {
            kernel::softmax_to_int8(Logits::int8(&longer, scale, 0)?, &mut room)
        }),
        count("SoftmaxCrossEntropy", Some((1500, "3s")), || {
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
    Ok(counter_is_exact() && within_budget == [true; 10])
}

/// Includes setting up the arguments. A budget is for the Cortex-M4F, at the `opt-level`s that it lists.
fn count<R>(name: &str, budget: Option<(u32, &str)>, mut call: impl FnMut() -> Result<R>) -> bool {
    let mut succeeded = false;
    let count = net_instructions(&mut || succeeded = call().map(black_box).is_ok());
    let budget = budget
        .filter(|(_, levels)| cfg!(target_abi = "eabihf") && levels.contains(env!("OPT_LEVEL")))
        .map(|(most, _)| most);
    match budget {
        Some(budget) => println!("{name:36}{count:7} instructions, at most {budget}"),
        None => println!("{name:36}{count:7} instructions"),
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
