//! Lists and names over many classes give what dense labels and ids give.

use crate::problem::check_same_results;
use crate::refusals::refused;
use crate::support::{narrow, uniform};
use losskit::head::{Head, LabelLists, Metric, MultiClass, MultiHead, MultiLabel, Vocabulary};
use losskit::loss::SquaredError;
use losskit::{Grad, Labels, Loss, Outputs, View, Weights};

fn words(classes: usize) -> Vec<String> {
    (0..classes).map(|class| format!("{class}{}", "-".repeat(class % 19))).collect()
}

fn random_ids(len: usize, classes: usize) -> Vec<usize> {
    uniform(2, len, 0.0, classes as f64).iter().map(|&id| id as usize).collect()
}

/// Checks that the loss and its gradient have the same bits, and the metrics the same values.
#[track_caller]
fn check_same(head: &dyn Head<f32>, rows: usize, labels: &[Labels<'_, f32>]) {
    let logits = narrow(&uniform(1, rows * head.logits_dimension(), -4.0, 4.0));
    let weights = narrow(&uniform(3, rows, 0.5, 2.0));
    let logits = View::new(&logits, &[rows, head.logits_dimension()]).unwrap();
    let mut results = labels.iter().map(|&labels| {
        let (mut grad, mut state) = (vec![0.0; logits.as_slice().len()], head.evaluation().unwrap());
        let (outputs, weights) =
            (Outputs::new().grad(Grad::overwrite(&mut grad)), Weights::per_example(&weights));
        let loss = head.compute(logits.into(), labels, weights, outputs).unwrap();
        head.accumulate(logits.into(), labels, weights, &mut state).unwrap();
        (loss, grad, state)
    });
    let expected = results.next().unwrap();
    for found in results {
        assert!(found.1 == expected.1, "the gradients differ");
        crate::problem::check_result("loss", Some(found.0.value()), Some(expected.0.value().into()));
        check_same_results(head, &found.2, &expected.2);
    }
}

#[test]
fn lists_are_their_dense_labels() {
    // Few and just enough classes for a memo, rows across its windows, and a row wider than one.
    for (rows, classes, len) in [(20, 32, 9), (20, 33, 9), (140, 1001, 20), (1, 132_000, 1100)] {
        let words = words(classes);
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let mut ids = random_ids(rows * len, classes);
        ids[rows * len - 1] = classes - 1;
        // The second list is empty, if there is one.
        let offsets: Vec<usize> = (0..=rows).map(|row| if row == 2 { len } else { row * len }).collect();
        let (mut dense, mut sorted) = (vec![0.0; rows * classes], ids.clone());
        for (row, list) in offsets.windows(2).enumerate() {
            ids[list[0]..list[1]].iter().for_each(|id| dense[row * classes + id] = 1.0);
            sorted[list[0]..list[1]].sort();
        }
        let names: Vec<&str> = ids.iter().map(|&id| words[id]).collect();
        let lists = [
            LabelLists::names(&names, &offsets),
            LabelLists::ids(&ids, &offsets),
            LabelLists::ids(&sorted, &offsets),
        ]
        .map(Result::unwrap);
        let dense = Labels::dense(View::new(&dense, &[rows, classes]).unwrap());
        let labels = [dense, Labels::lists(&lists[0]), Labels::lists(&lists[1]), Labels::lists(&lists[2])];
        let watched = [classes - 1, 0, ids[0]];
        let head = MultiLabel::new(classes).named("tags").vocabulary(&words).class_metrics(&watched);
        if rows * classes > 1000 {
            check_same(&head, rows, &labels[..3]);
            continue;
        }
        check_same(&head, rows, &labels);
        check_same(&head.loss(&SquaredError::new()), rows, &labels);
        check_same(&head.owned_vocabulary(&Vocabulary::new(words.iter().copied()).unwrap()), rows, &labels);
        let per_head = labels.map(|labels| [(labels, None)]);
        check_same(
            &MultiHead::new(&[&head]),
            rows,
            &per_head.each_ref().map(|labels| Labels::per_head(labels)),
        );
    }
}

#[test]
fn names_in_a_long_vocabulary_are_their_ids() {
    let (words, ids) = (words(40), random_ids(1100, 40));
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let names: Vec<&str> = ids.iter().map(|&id| words[id]).collect();
    let head = MultiClass::new(40).vocabulary(&words).top_k(&[3]);
    check_same(&head, 1100, &[Labels::classes(&ids), Labels::names(&names)]);
}

#[test]
fn a_long_vocabulary_refuses_what_a_short_one_does_and_allocates_nothing() {
    let words = words(40);
    let mut words: Vec<&str> = words.iter().map(String::as_str).collect();
    words[38..].fill("twin");
    let (tags, classes) = (MultiLabel::new(40).vocabulary(&words), MultiClass::new(40).vocabulary(&words));
    let logits = View::matrix(&[[0.0_f32; 40]; 2]);
    for (name, problem) in
        [("yak", "is not in the vocabulary"), ("twin", "is in the vocabulary more than once")]
    {
        let names = ["0", name];
        let lists = LabelLists::names(&names, &[0, 1, 2]).unwrap();
        for (head, labels) in
            [(&tags as &dyn Loss<f32>, Labels::lists(&lists)), (&classes, Labels::names(&names))]
        {
            let forward = |weights| head.compute(logits.into(), labels, weights, Outputs::new());
            refused(forward(Weights::ONE), &format!("labels: \"{name}\" at index 1 {problem}"));
            let masked = Weights::per_example(&[1.0, 0.0]);
            assert_eq!(
                crate::allocations::count(|| assert_eq!(forward(masked).unwrap().weight_sum(), 1.0)),
                0
            );
        }
    }
    let lists = LabelLists::ids(&[0, 40], &[0, 1, 2]).unwrap();
    refused(
        tags.forward(logits, Labels::lists(&lists), Weights::ONE),
        "labels: is 40 at row 1, expected a class id in [0, 40)",
    );
}

#[test]
fn each_metric_read_alone_is_the_one_among_all() {
    for head in crate::problem::HEADS {
        let state = crate::problem::Problem::new(head, 1, 50).state(head);
        head.results(&state, &mut |key, value| assert_eq!(head.metric(&state, key.metric()), Ok(value)))
            .unwrap();
        refused(head.metric(&state, Metric::ClassAuc(0)), "metric: is not one that this head keeps");
    }
}
