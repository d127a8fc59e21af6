//! Bad shapes, labels and options. `Problem::answer` checks that nothing is written.

use crate::problem::{Call, Problem};
use crate::support::on_every_backend;
use crate::table::{Entry, Layout, Target, table};
use losskit::ErrorKind::{self, InvalidOption, Label, Length, Shape};
use losskit::loss::{
    CosineDistance, Huber, KlDivergence, LogLoss, MultiClassHinge, SigmoidCrossEntropy, SigmoidFocal,
    SoftmaxCrossEntropy,
};
use losskit::penalty::{GaussianNll, GradientPenalty, L1L2};
use losskit::{Error, Grad, Labels, Loss, Outputs, Reduction, View, Weights};

#[track_caller]
fn refusal(entry: &Entry<f32>, problem: &Problem, spoil: impl FnOnce(&mut Call<'_, f32>)) -> Error {
    let result = problem.with_call(|mut call| {
        spoil(&mut call);
        problem.answer(entry, call)
    });
    result.err().unwrap_or_else(|| panic!("{} accepts it", entry.name))
}

fn ones(shape: &[usize]) -> View<'static, f32> {
    static ONES: [f32; 512] = [1.0; 512];
    View::new(&ONES[..shape.iter().product()], shape).unwrap()
}

#[test]
fn every_loss_refuses_bad_operands() {
    for entry in &table::<f32>() {
        let problem = Problem::new(entry, 1, 3, 5);
        let expect = |kind: ErrorKind, operand: &str, spoil: &dyn Fn(&mut Call<'_, f32>)| {
            let error = refusal(entry, &problem, spoil);
            assert_eq!((error.kind(), error.operand()), (kind, operand), "{}: {error}", entry.name);
        };
        for (index, name) in ["losses", "grad", "weight_grad"].into_iter().enumerate() {
            expect(Length, name, &|call| call.buffers[index].truncate(1));
            expect(Length, name, &|call| call.buffers[index].extend_from_within(..1));
        }
        expect(Length, "upstream", &|call| call.upstream = Some(&[1.0]));
        expect(Shape, "weights", &|call| call.weights = Weights::per_example(&[1.0, 1.0]));
        expect(Shape, "weights", &|call| call.weights = Weights::broadcast(ones(&[1; 5])));
        match entry.target {
            Target::Nothing => expect(Label, "labels", &|call| call.labels = Labels::constant(1.0)),
            Target::Classes => expect(Shape, "labels", &|call| call.labels = Labels::classes(&[0, 0])),
            _ => {
                expect(Label, "labels", &|call| call.labels = Labels::NONE);
                let (flat, column) = ([problem.logits.len()], [&problem.shape[..], &[1]].concat());
                for shape in [&flat[..], &column, &[1, 5]] {
                    expect(Shape, "labels", &|call| call.labels = Labels::dense(ones(shape)));
                }
            }
        }
        if entry.layout != Layout::Elements {
            let kind = refusal(entry, &problem, |call| call.logits = ones(&[]).into()).kind();
            assert!(kind == Shape || kind == InvalidOption, "{}", entry.name);
        }
        let problem = Problem { reduction: Reduction::DivideBy(f64::NAN), ..problem.clone() };
        assert_eq!(refusal(entry, &problem, |_| ()).operand(), "divisor", "{}", entry.name);
    }
}

#[test]
fn a_label_out_of_range_is_found_wherever_it_stands() {
    for entry in &table::<f32>() {
        let (strays, width): (&[f64], _) = match entry.target {
            Target::Fractions => (&[-1.0, 255.0, f64::NAN], 1),
            Target::Classes => (&[-1.0, 2.0], 2),
            _ => continue,
        };
        for (batch, place) in [(1, 0), (7, 6), (37, 0), (37, 20), (37, 36), (300, 299)] {
            for &stray in strays {
                let mut problem = Problem::new(entry, 1, batch, width).unweighted();
                problem.labels[place] = stray;
                on_every_backend(|| {
                    let error = refusal(entry, &problem, |_| ());
                    assert!(
                        error.kind() == Label && error.to_string().contains(&format!(" {place},")),
                        "{error}"
                    );
                });
            }
        }
    }
}

#[test]
fn bad_options_are_named() {
    type Make = fn(f32) -> Box<dyn Loss<f32>>;
    let options: [(&str, f32, Make); 13] = [
        ("delta", 0.0, |value| Box::new(Huber::new().delta(value))),
        ("epsilon", -1e-9, |value| Box::new(LogLoss::new().epsilon(value))),
        ("alpha", 1.5, |value| Box::new(SigmoidFocal::new().alpha(value))),
        ("gamma", -1e-9, |value| Box::new(SigmoidFocal::new().gamma(value))),
        ("temperature", 1e-40, |value| Box::new(KlDivergence::new().temperature(value))),
        ("label_smoothing", 1.5, |value| Box::new(SigmoidCrossEntropy::new().label_smoothing(value))),
        ("positive_weight", -1e-9, |value| Box::new(SigmoidCrossEntropy::new().positive_weight(value))),
        ("label_smoothing", 1.5, |value| Box::new(SoftmaxCrossEntropy::new().label_smoothing(value))),
        ("epsilon", -1e-9, |value| Box::new(GradientPenalty::new().epsilon(value))),
        ("target", 0.0, |value| Box::new(GradientPenalty::new().target(value))),
        ("scale", 0.0, |value| Box::new(GaussianNll::new().scale(value))),
        ("l1", -1e-9, |value| Box::new(L1L2::new().l1(value))),
        ("l2", -1e-9, |value| Box::new(L1L2::new().l2(value))),
    ];
    for (name, nearest, make) in options {
        for value in [nearest, -1.0, f32::INFINITY, f32::NAN] {
            let mut grad = [7.0; 4];
            let (labels, outputs) =
                (Labels::dense(ones(&[2, 2])), Outputs::new().grad(Grad::overwrite(&mut grad)));
            let error = make(value).compute(ones(&[2, 2]).into(), labels, Weights::ONE, outputs).unwrap_err();
            assert_eq!((error.kind(), error.operand(), grad), (InvalidOption, name, [7.0; 4]), "{value}");
        }
    }
}

#[test]
fn an_axis_must_exist() {
    for axis in [2, -3, isize::MAX, isize::MIN] {
        let error =
            CosineDistance::new().axis(axis).forward(ones(&[2, 2]), Labels::constant(1.0), Weights::ONE);
        let message = format!("axis: is {axis}, expected an axis of the logits, in [-rank, rank)");
        assert_eq!(error.unwrap_err().to_string(), message);
    }
}

#[test]
fn labels_of_the_wrong_kind_are_refused() {
    let (ids, dense) = (Labels::classes(View::matrix(&[[0, 1]])), Labels::dense(ones(&[1, 2])));
    let cases: [(&dyn Loss<f32>, _); 3] =
        [(&KlDivergence::new(), ids), (&CosineDistance::new(), ids), (&MultiClassHinge::new(), dense)];
    for (loss, labels) in cases {
        let error = loss.compute(ones(&[1, 2]).into(), labels, Weights::ONE, Outputs::new()).unwrap_err();
        assert_eq!((error.kind(), error.operand()), (Label, "labels"));
    }
}

#[test]
fn a_double_just_out_of_range_is_not_shown_as_in_it() {
    for (value, shown) in [
        (1.0 + 1e-12, "above 1"),
        (-1e-300, "below 0"),
        (1e300, "above 3.40282e38"),
        (1.1, "1.1"),
        (2.0, "2"),
    ] {
        let (loss, needs) = (SigmoidCrossEntropy::<f64>::new(), "expected a value in [0, 1]");
        let error = loss.forward(&[0.0], Labels::dense(&[value]), Weights::ONE).unwrap_err();
        assert_eq!(error.to_string(), format!("labels: is {shown} at index 0, {needs}"));
        let error = loss.label_smoothing(value).forward(&[0.0], Labels::dense(&[0.0]), Weights::ONE);
        assert_eq!(error.unwrap_err().to_string(), format!("label_smoothing: is {shown}, {needs}"));
    }
}
