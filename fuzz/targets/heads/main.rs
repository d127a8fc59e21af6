//! Heads, multi-heads and the metrics alone, in `f32`, against the definitions in `f64`.
#![no_main]

mod alone;
mod definitions;
mod member;
mod quality;

use arbitrary::Arbitrary;
use losskit::head::{Evaluation, Head, MultiHead};
use losskit::metric::Tally;
use losskit::{Grad, Labels, Loss, Outputs, View, Weights};
use losskit_fuzz::allocations;
use losskit_fuzz::bound::{Bound, check_all};
use losskit_fuzz::input::{AnyBackend, Length, Values};
use losskit_fuzz::numbers::narrow;
use member::{Batch, Member};

#[derive(Arbitrary, Debug)]
struct Input {
    backend: AnyBackend,
    mode: Mode,
    examples: Length,
    cut: Length,
    weights: Values,
    first: Member,
    second: Member,
}

#[derive(Arbitrary, Debug)]
enum Mode {
    Single,
    Joined,
    Alone,
}

type State = Evaluation<f32, Vec<Tally<f32>>>;

libfuzzer_sys::fuzz_target!(|input: Input| input.backend.run(|| {
    let weights = input.weights.fill::<f32>(input.examples.get(), 0.0, 2.0);
    let (first, cut) = (input.first.batch(&weights), input.cut.get().min(weights.len()));
    match input.mode {
        Mode::Single => {
            input.first.with_head("first", &first, |head| single(head, &input.first, &first, cut))
        }
        Mode::Joined => joined([&input.first, &input.second], [&first, &input.second.batch(&weights)]),
        Mode::Alone => alone::check(&input.first, &first, cut),
    }
}));

fn single(head: &dyn Head<f32>, member: &Member, batch: &Batch, cut: usize) {
    let Ok(empty) = head.evaluation() else { return assert!(!member.is_valid(batch)) };
    assert!(member.is_valid(batch));
    let evaluate = |batch: &Batch, state: &mut State| {
        let mut result = None;
        let saved = postcard::to_allocvec(state).unwrap();
        batch.with_operands(|logits, labels, weights| {
            assert_eq!(
                allocations::count(|| result = Some(head.accumulate(logits, labels, weights, state))),
                0
            );
        });
        assert_eq!(result.unwrap().is_ok(), member.accepts(batch), "{result:?}");
        assert!(result.unwrap().is_ok() || postcard::to_allocvec(state).unwrap() == saved, "a refusal wrote");
        result.unwrap().ok()
    };
    let [mut whole, mut first, mut second] = [(); 3].map(|()| empty.clone());
    evaluate(&batch.rows(0..cut), &mut first);
    let Some(loss) = evaluate(batch, &mut whole) else {
        return assert!(evaluate(batch, &mut first).is_none());
    };
    evaluate(&batch.rows(cut..batch.weights.len()), &mut second);
    first.merge(&second).unwrap();

    let expected = member.metrics(batch);
    for state in [whole, first] {
        // Whatever state can be reached must also travel.
        let state: State = postcard::from_bytes(&postcard::to_allocvec(&state).unwrap()).unwrap();
        head.results(&state, &mut |key, value| definitions::check(key, value, expected(key.metric())))
            .unwrap();
    }
    let (losses, slopes) = member.terms(batch);
    let total = Bound::total(&losses);
    total.reaching(total.value).check("loss", loss.value());
    let mut grad = vec![0.75; batch.logits.len()];
    batch.with_operands(|logits, labels, weights| {
        head.compute(logits, labels, weights, Outputs::new().grad(Grad::overwrite(&mut grad))).unwrap();
    });
    check_all("grad", &grad, &slopes);
}

/// A multi-head over joined logits gives each member what it would have alone.
fn joined(members: [&Member; 2], batches: [&Batch; 2]) {
    let (names, examples) = (["first", "second"], batches[0].weights.len());
    let row = |example| batches.into_iter().flat_map(move |batch| batch.row(example).iter().copied());
    let logits = narrow::<f32>(&(0..examples).flat_map(row).collect::<Vec<_>>());
    let logits = View::new(&logits, &[examples, batches[0].width + batches[1].width]).unwrap();
    let check = |heads: [&dyn Head<f32>; 2], labels: [Labels<'_, f32>; 2], weights: Weights<'_, f32>| {
        let (head, labels) =
            (MultiHead::new(&heads).head_weights(&[1.0, 0.5]), labels.map(|labels| (labels, None)));
        let valid = (0..2).all(|index| members[index].is_valid(batches[index]));
        let Ok(mut state) = head.evaluation() else { return assert!(!valid) };
        let accepted = (0..2).all(|index| members[index].accepts(batches[index]));
        let (labels, mut grad) = (Labels::per_head(&labels), vec![0.75; logits.as_slice().len()]);
        assert_eq!(head.evaluate(logits, labels, weights, &mut state).is_ok(), accepted);
        assert_eq!(
            head.forward_backward(logits, labels, weights, Grad::overwrite(&mut grad)).is_ok(),
            accepted
        );
        if !accepted {
            return assert!(
                state.iter().all(|&tally| tally == Tally::ZERO) && grad.iter().all(|&slope| slope == 0.75)
            );
        }
        let expected = [0, 1].map(|index| members[index].metrics(batches[index]));
        let mut visit = |key: losskit::head::Key<'_, f32>, value| {
            definitions::check(key, value, expected[usize::from(key.head() == Some(names[1]))](key.metric()));
        };
        head.results(&state, &mut visit).unwrap();
        let [first, second] = [0, 1].map(|index| members[index].terms(batches[index]).1);
        let halved: Vec<_> = second.iter().map(|slope| slope.times::<f32>(&[0.5])).collect();
        let rows = first.chunks(batches[0].width).zip(halved.chunks(batches[1].width));
        check_all(
            "grad",
            &grad,
            &rows.flat_map(|(first, second)| [first, second].concat()).collect::<Vec<_>>(),
        );
    };
    members[0].with_head(names[0], batches[0], |first| {
        members[1].with_head(names[1], batches[1], |second| {
            batches[0].with_operands(|_, first_labels, weights| {
                batches[1].with_operands(|_, second_labels, _| {
                    check([first, second], [first_labels, second_labels], weights)
                });
            });
        });
    });
}
