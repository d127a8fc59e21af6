//! The promises that hold for every row of the table, in both precisions and on every backend.

use crate::problem::{Call, Problem, STALE, convert, pick};
use crate::support::reference::{divisor, sum};
use crate::support::{Number, Tolerance, config, finite_differences, on_every_backend, uniform};
use crate::table::{Entry, Layout, Target, Trait, dot, table};
use losskit::{ErrorKind, Logits, Outputs, Reduction, View, Weights};
use proptest::prelude::*;

/// Runs `check(entry, arguments)` for the whole table in `f32` and in `f64`.
macro_rules! for_every_loss {
    ($check:ident($($argument:expr),*)) => {{
        table::<f32>().iter().for_each(|entry| $check(entry, $($argument),*));
        table::<f64>().iter().for_each(|entry| $check(entry, $($argument),*));
    }};
}

#[derive(Clone, Copy, Debug)]
struct Plan {
    seed: u64,
    batch: usize,
    width: usize,
    reduction: Reduction<f64>,
}

impl Plan {
    fn problem<T>(self, entry: &Entry<T>) -> Problem {
        // Interleaved vectors bring their own length; fewer of them keep the test quick.
        let batch = if matches!(entry.layout, Layout::Middle(2..)) { self.batch.min(2) } else { self.batch };
        Problem { reduction: self.reduction, ..Problem::new(entry, self.seed, batch, self.width) }
    }
}

pub(crate) fn reductions() -> impl Strategy<Value = Reduction<f64>> {
    use Reduction::{DivideBy, MeanByCount, MeanByNonzero, MeanByWeight, Sum};
    prop::sample::select(vec![Sum, MeanByWeight, MeanByNonzero, MeanByCount, DivideBy(-2.5)])
}

fn plans() -> impl Strategy<Value = Plan> {
    // Few long rows, or enough short ones for the kernels that put a row in each lane.
    let sizes = prop_oneof![(1..4_usize, 1..50_usize), (16..36_usize, 1..5_usize)];
    (any::<u64>(), sizes, reductions()).prop_map(|(seed, (batch, width), reduction)| Plan {
        seed,
        batch,
        width,
        reduction,
    })
}

fn rounding<T: Number>() -> Tolerance {
    Tolerance::mixed(64.0 * T::EPSILON)
}

proptest! {
    #![proptest_config(config(12))]

    #[test]
    fn values_follow_the_definition_and_gradients_its_finite_differences(
        plan in plans(),
        upstream: bool,
        accumulate in prop::option::of(Just(-1.5)),
    ) {
        for_every_loss!(follows_definition(plan, upstream, accumulate));
    }

    #[test]
    fn a_zero_weight_hides_anything(plan in plans()) {
        for_every_loss!(hides(plan));
    }

    #[test]
    fn nan_spoils_its_own_loss_and_no_other(plan in plans(), place: prop::sample::Index) {
        for_every_loss!(spreads_nan(plan, place));
    }

    #[test]
    fn shards_merge_into_the_whole(plan in plans(), cut: prop::sample::Index) {
        for_every_loss!(merges(plan, cut));
    }
}

fn follows_definition<T: Number>(entry: &Entry<T>, plan: Plan, upstream: bool, accumulate: Option<f64>) {
    let mut problem = Problem { accumulate, ..plan.problem(entry) };
    let count = problem.weights.len();
    problem.upstream = upstream.then(|| uniform(plan.seed, count, -1.0, 1.0));
    let Problem { weights, reduction, .. } = &problem;

    let (mut losses, mut slopes) = (Vec::new(), Vec::new());
    for (index, &weight) in weights.iter().enumerate() {
        let (x, y) = problem.operands(index);
        let flat = weight == 0.0 && entry.traits.contains(&Trait::FlatAtZeroWeight);
        losses.push(if flat { 0.0 } else { (entry.definition)(&x, &y) });
        slopes.push(finite_differences(&x, |x| (entry.definition)(x, &y)));
    }
    let fixed = divisor(*reduction, weights);
    let reduce = |weights: &[f64], losses: &[f64]| {
        // A count of nonzero weights is a constant to the gradient.
        let by = if *reduction == Reduction::MeanByWeight { sum(weights.iter().copied()) } else { fixed };
        if fixed == 0.0 { 0.0 } else { dot(weights, losses) / by }
    };
    let weighted =
        |weights: &[f64], losses: &[f64]| weights.iter().zip(losses).map(|(w, l)| w * l).collect::<Vec<_>>();
    let objective = |weights: &[f64]| match &problem.upstream {
        Some(upstream) => dot(upstream, &weighted(weights, &losses)),
        None => reduce(weights, &losses),
    };
    let mut grad = vec![0.0; problem.logits.len()];
    for (index, slopes) in slopes.iter().enumerate() {
        let share = if fixed == 0.0 { 0.0 } else { 1.0 / fixed };
        let outer = problem.upstream.as_ref().map_or(share, |upstream| upstream[index]);
        for (member, slope) in problem.members(index).into_iter().zip(slopes) {
            grad[member] = outer * weights[index] * slope;
        }
    }
    let stored = |grad: Vec<f64>| -> Vec<f64> {
        grad.into_iter().map(|slope| accumulate.map_or(slope, |scale| STALE + scale * slope)).collect()
    };
    let (grad, weight_grad) = (stored(grad), stored(finite_differences(weights, objective)));

    let differences = Tolerance::mixed(1e-6 + 64.0 * T::EPSILON);
    on_every_backend(|| {
        let answer = problem.solve(entry);
        rounding::<T>().check_all(entry.name, &answer.losses, &weighted(weights, &losses));
        rounding::<T>().check(entry.name, answer.value, reduce(weights, &losses));
        differences.check_all(entry.name, &answer.grad, &grad);
        differences.check_all(entry.name, &answer.weight_grad, &weight_grad);
        let loss = (entry.make)(convert(*reduction));
        let alone =
            problem.with_call(|call| loss.compute(call.logits, call.labels, call.weights, Outputs::new()));
        assert_eq!(alone, Ok(answer.reduced), "{}: forward alone", entry.name);
    });
}

fn hides<T: Number>(entry: &Entry<T>, plan: Plan) {
    let mut clean = plan.problem(entry);
    clean.weights[0] = 0.0;
    let mut spoiled = clean.clone();
    let absent: Vec<usize> = (0..clean.weights.len()).filter(|&index| clean.weights[index] == 0.0).collect();
    for (turn, &index) in absent.iter().enumerate() {
        let junk = [f64::NAN, f64::NEG_INFINITY, f64::INFINITY, -T::LARGEST][(turn + plan.width) % 4];
        clean.members(index).into_iter().for_each(|member| spoiled.logits[member] = junk);
        clean.label_members(index).into_iter().for_each(|member| spoiled.labels[member] = junk);
    }
    on_every_backend(|| {
        let (expected, found) = (clean.solve(entry), spoiled.solve(entry));
        assert_eq!(found.reduced, expected.reduced, "{}", entry.name);
        assert_eq!((&found.losses, &found.grad), (&expected.losses, &expected.grad), "{}", entry.name);
        for &index in &absent {
            let grad = pick(&found.grad, &clean.members(index));
            assert!(found.losses[index] == 0.0 && grad.iter().all(|&slope| slope == 0.0), "{}", entry.name);
        }
    });
}

fn spreads_nan<T: Number>(entry: &Entry<T>, plan: Plan, place: prop::sample::Index) {
    // A row needs a rival for a logit to count.
    let least = if entry.traits.contains(&Trait::NeedsRival) { 2 } else { 1 };
    let plan = Plan { width: plan.width.max(least), ..plan };
    let clean = plan.problem(entry).unweighted();
    let (mut spoiled, mut place) = (clean.clone(), place.index(clean.logits.len()));
    if entry.traits.contains(&Trait::OwnClassOnly) {
        place = place - place % plan.width + clean.labels[place / plan.width] as usize;
    }
    spoiled.logits[place] = f64::NAN;
    on_every_backend(|| {
        let (mut expected, found) = (clean.solve(entry), spoiled.solve(entry));
        let owner = (0..clean.weights.len()).find(|&index| clean.members(index).contains(&place)).unwrap();
        let members = clean.members(owner);
        assert!(found.value.is_nan(), "{}", entry.name);
        let grad_spoiled = members.iter().any(|&member| found.grad[member].is_nan());
        assert_eq!(grad_spoiled, !entry.traits.contains(&Trait::Linear), "{}", entry.name);
        expected.losses[owner] = f64::NAN;
        members.iter().for_each(|&member| expected.grad[member] = found.grad[member]);
        Tolerance::EXACT.check_all(entry.name, &found.losses, &expected.losses);
        Tolerance::EXACT.check_all(entry.name, &found.grad, &expected.grad);
    });
}

fn merges<T: Number>(entry: &Entry<T>, plan: Plan, cut: prop::sample::Index) {
    let problem = plan.problem(entry);
    let (batch, cut) = (problem.shape[0], cut.index(problem.shape[0] + 1));
    let shards = [problem.shard(0..cut), problem.shard(cut..batch)];
    on_every_backend(|| {
        let whole = problem.solve(entry);
        let merged = shards[0].solve(entry).reduced.merge(shards[1].solve(entry).reduced).unwrap();
        rounding::<T>().check(entry.name, merged.value(), whole.value);
        assert_eq!(
            (merged.count(), merged.nonzero_count()),
            (whole.reduced.count(), whole.reduced.nonzero_count())
        );

        let reduction = Reduction::DivideBy(merged.divisor().into());
        let grads = shards.clone().map(|shard| Problem { reduction, ..shard }.solve(entry).grad);
        rounding::<T>().check_all(entry.name, &grads.concat(), &whole.grad);
    });
}

#[test]
fn equal_inputs_give_equal_bits_in_any_lane() {
    fn check<T: Number>(entry: &Entry<T>, batch: usize, width: usize) {
        let batch = if matches!(entry.layout, Layout::Middle(2..)) { batch.div_ceil(19) } else { batch };
        let problem = Problem::new(entry, width as u64, batch, width).repeating_first();
        on_every_backend(|| {
            let answer = problem.solve(entry);
            let bits = |index: usize| {
                let grad = pick(&answer.grad, &problem.members(index));
                grad.iter().chain([&answer.losses[index]]).map(|value| value.to_bits()).collect::<Vec<_>>()
            };
            let first = bits(0);
            let stray = (0..problem.weights.len()).find(|&index| bits(index) != first);
            assert_eq!(stray, None, "{} at {batch} x {width}", entry.name);
        });
    }
    for (batch, width) in [(3, 1), (7, 1), (5, 3), (37, 2), (3, 37), (259, 2), (2, 259)] {
        for_every_loss!(check(batch, width));
    }
}

#[test]
fn nothing_to_average_gives_zero() {
    fn check<T: Number>(entry: &Entry<T>) {
        for (batch, reduction) in
            [(0, Reduction::MeanByCount), (3, Reduction::MeanByNonzero), (3, Reduction::MeanByWeight)]
        {
            let mut problem = Problem { reduction, ..Problem::new(entry, 1, batch, 5) };
            problem.weights.fill(0.0);
            let answer = problem.solve(entry);
            let mut all = answer.grad.iter().chain(&answer.weight_grad).chain([&answer.value]);
            assert!(all.all(|&value| value == 0.0), "{}", entry.name);
        }
    }
    for_every_loss!(check());
}

#[test]
fn a_mean_of_finite_terms_is_finite() {
    fn check<T: Number>(entry: &Entry<T>) {
        let problems = (0..1000).map(|seed| Problem::new(entry, seed, 5, 7).repeating_first());
        let (mut problem, each) = (problems.map(|problem| (problem.solve(entry).value, problem)))
            .find_map(|(each, problem)| (each.abs() > 0.5).then_some((problem, each)))
            .unwrap();
        let weight = T::of(T::LARGEST * 0.45 / each.abs()).into();
        problem.weights.fill(weight);
        on_every_backend(|| rounding::<T>().check(entry.name, problem.solve(entry).value, weight * each));
    }
    for_every_loss!(check());
}

/// Constant terms round the same way every time, which is the worst case for a running sum.
#[test]
fn long_rows_do_not_drift() {
    for entry in table::<f32>().iter().filter(|entry| entry.layout != Layout::Elements) {
        let layout =
            if matches!(entry.layout, Layout::Middle(2..)) { Layout::Middle(2) } else { entry.layout };
        let mut problem = Problem::new(&Entry { layout, ..*entry }, 1, 1, 100_000).unweighted();
        let (x, y) = ([0.7_f32, -0.3], [0.3_f32, 0.1]);
        let alternate = |index: usize| index / problem.weights.len() % 2;
        problem.logits = (0..problem.logits.len()).map(|index| x[alternate(index)].into()).collect();
        if problem.labels.len() > 1 && entry.target != Target::Bits {
            problem.labels = (0..problem.labels.len()).map(|index| y[alternate(index)].into()).collect();
        }
        let (loss, (x, y)) = ((entry.make)(Reduction::MeanByCount), problem.operands(0));
        let found =
            problem.with_call(|call| loss.compute(call.logits, call.labels, call.weights, Outputs::new()));
        Tolerance::epsilons::<f32>(16.0).check(
            entry.name,
            found.unwrap().value(),
            (entry.definition)(&x, &y),
        );
    }
}

/// Large enough to be cut into parts, with threads or without.
#[test]
fn a_large_batch_is_its_examples_side_by_side() {
    for entry in table::<f32>().iter().filter(|entry| entry.layout != Layout::Elements) {
        let width = if matches!(entry.layout, Layout::Middle(2..)) { 800 } else { 15_000 };
        let problem = Problem { reduction: Reduction::Sum, ..Problem::new(entry, 1, 9, width) };
        let (whole, last) = (problem.solve(entry), problem.shard(8..9).solve(entry));
        assert!(whole.losses.ends_with(&last.losses) && whole.grad.ends_with(&last.grad), "{}", entry.name);
    }
}

#[test]
fn quantized_logits_and_broadcast_weights_stand_for_their_values() {
    fn check<T: Number>(entry: &Entry<T>, width: usize) {
        let mut problem = Problem::new(entry, 1, 2, width);
        let quantized: Vec<i8> = problem.logits.iter().map(|&x| (x * 32.0) as i8).collect();
        problem.logits = quantized.iter().map(|&x| f64::from(x) / 32.0).collect();
        let half = problem.weights.len() / 2;
        problem.weights = [vec![0.5; half], vec![2.0; half]].concat();
        let (expected, by_example) = (problem.solve(entry), [T::of(0.5), T::of(2.0)]);
        let found = problem.with_call(|mut call| {
            call.buffers[2].truncate(2);
            let logits = Logits::int8(View::new(&quantized, &problem.shape).unwrap(), 1.0 / 32.0, 0).unwrap();
            problem.answer(entry, Call { logits, weights: Weights::per_example(&by_example), ..call })
        });
        if width > 256 && entry.traits.contains(&Trait::ShortNarrowRows) {
            return assert_eq!(found.err().map(|error| error.kind()), Some(ErrorKind::Shape));
        }
        let found = found.unwrap();
        rounding::<T>().check_all(entry.name, &found.losses, &expected.losses);
        rounding::<T>().check_all(entry.name, &found.grad, &expected.grad);
        let folded: Vec<f64> =
            expected.weight_grad.chunks(half).map(|part| sum(part.iter().copied())).collect();
        rounding::<T>().check_all(entry.name, &found.weight_grad, &folded);
    }
    for width in [5, 259] {
        for_every_loss!(check(width));
    }
}
