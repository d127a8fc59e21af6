//! A multi-head against its members alone.

use crate::allocations;
use crate::problem::{CLOSE, HEADS, Problem, check_result, check_same_results};
use crate::refusals::refused;
use losskit::head::{Batch, Binary, Head, LabelLists, Metric, MultiClass, MultiHead, MultiLabel, Regression};
use losskit::loss::{CosineDistance, Huber, PairwiseSquaredError};
use losskit::{Grad, Labels, Loss, Outputs, Reduction, View, Weights};

fn join(parts: &[&[f32]], rows: usize) -> Vec<f32> {
    let row = |row| {
        parts.iter().flat_map(move |part| &part[row * part.len() / rows..(row + 1) * part.len() / rows])
    };
    (0..rows).flat_map(row).copied().collect()
}

fn check_against_members(members: &[&dyn Head<f32>], rows: usize) {
    let factors = &[1.5, 0.25, 0.0, 2.0, 1.0, 0.5][..members.len()];
    let head = MultiHead::new(members).head_weights(factors);
    let problems: Vec<Problem> =
        (0..).zip(members).map(|(seed, &member)| Problem::new(member, seed, rows)).collect();
    let pairs = || members.iter().copied().zip(&problems);

    let (mut expected, mut slopes) = (0.0, Vec::new());
    for ((member, problem), &factor) in pairs().zip(factors) {
        let mut grad = vec![1.0; problem.logits.len()];
        let outputs = Outputs::new().grad(Grad::accumulate(&mut grad).scale(factor * 3.0));
        let loss =
            member.compute(problem.logits(), problem.labels(member), problem.weights(), outputs).unwrap();
        expected += f64::from(loss.value() * factor);
        slopes.push(grad);
    }
    let slopes = join(&slopes.iter().map(Vec::as_slice).collect::<Vec<_>>(), rows);

    let logits = join(&problems.iter().map(|problem| &problem.logits[..]).collect::<Vec<_>>(), rows);
    let logits = View::new(&logits, &[rows, head.logits_dimension()]).unwrap();
    let labels: Vec<_> =
        pairs().map(|(member, problem)| (problem.labels(member), Some(problem.weights()))).collect();
    let batches: Vec<_> =
        pairs().map(|(member, own)| Batch::new(own.logits(), own.labels(member), own.weights())).collect();
    let (mut joined, mut apart, mut grad) =
        (head.evaluation().unwrap(), head.evaluation().unwrap(), vec![1.0; slopes.len()]);
    let mut losses = [0.0; 3];
    let count = allocations::count(|| {
        let labels = Labels::per_head(&labels);
        losses = [
            head.forward_backward(logits, labels, Weights::ONE, Grad::accumulate(&mut grad).scale(3.0)),
            head.evaluate(logits, labels, Weights::ONE, &mut joined),
            head.evaluate_each(&batches, &mut apart),
        ]
        .map(|loss| loss.unwrap().value());
    });
    assert_eq!(count, 0);
    CLOSE.check_all("loss", &losses, &[expected; 3]);
    CLOSE.check_all("grad", &grad, &crate::support::widen(&slopes));
    check_same_results(&head, &joined, &apart);
    for (member, problem) in pairs() {
        member
            .results(&problem.state(member), &mut |key, value| {
                let found = head.member_metric(&joined, key.head().unwrap(), key.metric()).unwrap();
                check_result(&key.to_string(), found, value.map(f64::from));
            })
            .unwrap();
    }
}

#[test]
fn joined_and_separate_logits_agree_with_the_members() {
    for rows in [0, 1, 51, 52, 300] {
        check_against_members(&HEADS, rows);
    }
}

#[test]
fn each_member_keeps_its_reduction_across_chunks() {
    use Reduction::{DivideBy, MeanByCount, MeanByNonzero, MeanByWeight};
    for reduction in [MeanByCount, MeanByNonzero, MeanByWeight, DivideBy(7.0)] {
        let values = Regression::new(7).named("values").reduction(reduction);
        let wide = MultiClass::new(260).named("classes").reduction(reduction);
        let (unused, tags) =
            (Binary::new().named("unused"), MultiLabel::new(100).named("tags").reduction(reduction));
        check_against_members(&[&values, &wide, &unused, &tags], 41);
    }
}

#[test]
fn names_and_lists_follow_their_rows() {
    let kind = MultiClass::new(2).named("kind").vocabulary(&["a", "b"]);
    let tags = MultiLabel::new(3).named("tags");
    let members: [&dyn Head<f32>; 2] = [&kind, &tags];
    let logits: Vec<f32> = (0..1500).map(|index| (index % 11) as f32 - 5.0).collect();
    let (logits, ids) =
        (View::new(&logits, &[300, 5]).unwrap(), (0..300).map(|row| row % 7 % 2).collect::<Vec<usize>>());
    let (names, offsets): (Vec<&str>, Vec<usize>) =
        (ids.iter().map(|&id| ["a", "b"][id]).collect(), (0..=300).collect());
    let dense: Vec<f32> = (0..900).map(|index| f32::from(ids[index / 3] == index % 3)).collect();
    let lists = LabelLists::ids(&ids, &offsets).unwrap();
    let loss = |labels: [Labels<f32>; 2]| {
        MultiHead::new(&members).forward(
            logits,
            Labels::per_head(&labels.map(|own| (own, None))),
            Weights::scalar(0.5),
        )
    };
    let plain = loss([Labels::classes(&ids), Labels::dense(View::new(&dense, &[300, 3]).unwrap())]).unwrap();
    assert_eq!(loss([Labels::names(&names), Labels::lists(&lists)]), Ok(plain));

    let mut stray = names.clone();
    stray[290] = "c";
    let error = loss([Labels::names(&stray), Labels::lists(&lists)]).unwrap_err();
    assert_eq!(error.to_string(), "labels: \"c\" at index 290 is not in the vocabulary");
}

#[test]
fn an_error_in_the_last_member_leaves_the_first_untouched() {
    let (first, last) = (Regression::new(1).named("first"), Binary::new().named("last"));
    let members: [&dyn Head<f32>; 2] = [&first, &last];
    let head = MultiHead::new(&members);
    let (mut state, mut grad) = (head.evaluation().unwrap(), [7.0; 2]);
    let labels = [(Labels::dense(&[1.0]), None), (Labels::dense(&[2.0]), None)];
    let batches = labels.map(|(labels, _)| Batch::new(&[0.0], labels, Weights::ONE));
    assert!(head.evaluate(&[0.0, 0.0], Labels::per_head(&labels), Weights::ONE, &mut state).is_err());
    assert!(head.evaluate_each(&batches, &mut state).is_err());
    assert!(
        head.forward_backward(
            &[0.0, 0.0],
            Labels::per_head(&labels),
            Weights::ONE,
            Grad::overwrite(&mut grad)
        )
        .is_err()
    );
    let mut outputs =
        [Outputs::new().grad(Grad::overwrite(&mut grad[..1])), Outputs::new().grad(Grad::overwrite(&mut []))];
    assert_eq!(head.compute_each(&[batches[0]; 2], &mut outputs).unwrap_err().operand(), "grad");
    assert_eq!((state, grad), (head.evaluation().unwrap(), [7.0; 2]));
}

#[test]
fn a_head_weight_of_zero_hides_nan() {
    let (first, last) = (Regression::new(1).named("first"), Regression::new(1).named("last"));
    let members: [&dyn Head<f32>; 2] = [&first, &last];
    let head = MultiHead::new(&members).head_weights(&[0.0, 1.0]);
    let (labels, mut grad) = ([(Labels::constant(0.0), None); 2], [7.0; 2]);
    let loss = head.forward_backward(
        &[f32::NAN, 3.0],
        Labels::per_head(&labels),
        Weights::ONE,
        Grad::overwrite(&mut grad),
    );
    assert_eq!((loss.unwrap().value(), grad), (9.0, [0.0, 6.0]));
    assert_eq!(
        head.member_metric(&head.evaluation().unwrap(), "other", Metric::Loss).unwrap_err().operand(),
        "name"
    );
}

#[test]
fn joined_logits_take_any_custom_loss() {
    let (values, targets) =
        ([1.0, 2.0, 4.0, 8.0, 3.0, 9.0, 5.0, 0.0], [0.5, 1.0, 0.0, 2.0, 1.5, -1.0, 3.0, 0.25]);
    let (pairwise, huber) = (PairwiseSquaredError::new(), Huber::new());
    let [down, along] = [0, -1].map(|axis| CosineDistance::new().axis(axis));
    let cases: [(&(dyn Loss<f32> + Sync), &[usize]); 6] = [
        (&pairwise, &[2, 2, 2]),
        (&pairwise, &[4, 2]),
        (&down, &[1, 8]),
        (&down, &[2, 2, 2]),
        (&along, &[2, 2, 2]),
        (&huber, &[2, 2, 2]),
    ];
    for (loss, shape) in cases {
        let (&width, examples) = shape.split_last().unwrap();
        let [first, second] = ["first", "second"].map(|name| Regression::new(width).named(name).loss(loss));
        let members: [&dyn Head<f32>; 2] = [&first, &second];
        let head = MultiHead::new(&members).head_weights(&[0.5, 2.0]);
        let [x, y] = [&values, &targets].map(|data| View::new(data, shape).unwrap());

        let batches =
            [(x, y), (y, x)].map(|(own, other)| Batch::new(own, Labels::dense(other), Weights::ONE));
        let mut slopes = [[0.0; 8]; 2];
        let mut outputs = slopes.each_mut().map(|own| Outputs::new().grad(Grad::overwrite(own)));
        let apart = head.compute_each(&batches, &mut outputs).unwrap().value();
        assert_ne!(apart, 0.0);

        let (logits, mut grad) = (join(&[&values, &targets], 8 / width), [0.0; 16]);
        let logits = View::new(&logits, &[examples, &[2 * width]].concat()).unwrap();
        let labels = [y, x].map(|own| (Labels::dense(own), None));
        let joined = head.forward_backward(
            logits,
            Labels::per_head(&labels),
            Weights::ONE,
            Grad::overwrite(&mut grad),
        );
        CLOSE.check("loss", joined.unwrap().value(), apart.into());
        CLOSE.check_all("grad", &grad, &crate::support::widen(&join(&[&slopes[0], &slopes[1]], 8 / width)));
    }
}

#[test]
fn outputs_serve_more_than_one_call() {
    let (member, mut grad) = (Regression::new(1).named("x"), [0.0]);
    let members: [&dyn Head<f32>; 1] = [&member];
    let head = MultiHead::new(&members).head_weights(&[0.5]);
    let mut outputs = [Outputs::new().grad(Grad::accumulate(&mut grad))];
    for logit in [1.0, 2.0, 4.0] {
        head.compute_each(&[Batch::new(&[logit], Labels::constant(0.0), Weights::ONE)], &mut outputs)
            .unwrap();
    }
    assert_eq!(grad, [7.0]);
}

#[test]
fn a_refused_weight_gradient_leaves_earlier_members_untouched() {
    let pairwise = PairwiseSquaredError::new();
    let (first, last) = (Regression::new(2).named("first"), Regression::new(2).named("last").loss(&pairwise));
    let mask = Weights::broadcast(View::matrix(&[[1.0, 0.0]]));
    let batch = Batch::new(View::matrix(&[[1.0, 2.0]]), Labels::constant(0.0), mask);
    let (mut grad, mut weight_grad) = ([7.0; 2], [7.0; 2]);
    let outputs = &mut [
        Outputs::new().grad(Grad::overwrite(&mut grad)),
        Outputs::new().weight_grad(Grad::overwrite(&mut weight_grad)),
    ];
    let error = MultiHead::new(&[&first, &last]).compute_each(&[batch; 2], outputs).unwrap_err();
    assert_eq!((error.operand(), grad, weight_grad), ("weight_grad", [7.0; 2], [7.0; 2]));
}

#[test]
fn state_knows_the_names_and_order_of_the_members() {
    let [a, b, c] = ["a", "b", "c"].map(|name| Regression::<f32>::new(1).named(name));
    let members: [&dyn Head<f32>; 2] = [&a, &b];
    let mut state = MultiHead::new(&members).evaluation().unwrap();
    let batch = Batch::new(&[1.0], Labels::constant(0.0), Weights::ONE);
    MultiHead::new(&members).evaluate_each(&[batch; 2], &mut state).unwrap();
    for others in [[&b as &dyn Head<f32>, &a], [&a, &c]] {
        refused(MultiHead::new(&others).report(&state), "state: belongs to a head with other options");
    }
}
