//! The small calls for a classifier. On the scalar backend they have loops of their own.

use crate::arena::{Arena, Role};
use crate::operands::single;
use arbitrary::Arbitrary;
use losskit_c::*;
use losskit_fuzz::bound::{Bound, check_all};
use losskit_fuzz::input::{Float, Length, Values};
use losskit_fuzz::numbers::narrow;
use losskit_fuzz::oracle::{Term, softmax_cross_entropy};
use losskit_fuzz::reference::{one_hot, ranking};

#[derive(Arbitrary, Debug)]
pub struct Case {
    evaluate: bool,
    /// The gradient, or the confusion matrix.
    wanted: bool,
    sizes: [Length; 2],
    smoothing: Option<Float>,
    weights: Option<Values>,
    logits: Values,
    labels: Values,
}

impl Case {
    pub fn check(&self, arena: &Arena) {
        let (rows, classes) = (self.sizes[0].get().min(40), self.sizes[1].get().clamp(1, 40));
        let x = self.logits.fill::<f32>(rows * classes, -8.0, 8.0);
        let ids = Vec::from_iter(self.labels.ids(rows, classes).into_iter().map(|id| id as i32));
        let given = self.weights.as_ref().map(|weights| weights.fill::<f32>(rows, 0.0, 2.0));
        let (logits, labels) = (arena.input(&narrow::<f32>(&x)), arena.input(&ids));
        let weights = arena.optional(given.as_deref().map(narrow::<f32>).as_deref());
        let (n, c, loss) = (arena.len(rows), arena.len(classes), arena.output(1));
        let smoothing = self.smoothing.filter(|_| !self.evaluate).map_or(0.0, single);

        let w = given.unwrap_or(vec![1.0; rows]);
        let present = Vec::from_iter((0..rows).filter(|&row| w[row] != 0.0));
        // A multi-class head has two classes or more.
        let is_valid = (0.0..=1.0).contains(&smoothing)
            && (classes > 1 || !self.evaluate)
            && present.iter().all(|&row| (0..classes as i32).contains(&ids[row]));
        let row_of = |row: usize| &x[row * classes..][..classes];
        let term = |row: usize| -> Term {
            softmax_cross_entropy(row_of(row), &one_hot(ids[row] as usize, classes), smoothing.into())
        };
        let sum = |each: &dyn Fn(usize) -> Bound| {
            Bound::total(&Vec::from_iter(present.iter().map(|&row| each(row).times::<f32>(&[w[row]]))))
        };
        let succeeds = |status| {
            assert!(!arena.is_sound() || (status == LOSSKIT_OK) == is_valid, "status {status}");
            arena.is_sound() && is_valid
        };

        // SAFETY, of every call in this file: the arena keeps the contract.
        if !self.evaluate {
            let grad = arena.output_if(self.wanted, x.len());
            if succeeds(arena.call(|error| unsafe {
                losskit_classifier_loss(logits, labels, weights, n, c, smoothing, loss, grad, error)
            })) {
                let count = present.len() as f64;
                let mean = sum(&|row| term(row).loss).over::<f32>(Bound::exact(count));
                mean.unwrap_or(Bound::ZERO).check("loss", arena.read(loss, 1)[0]);
                for (row, found) in arena.read(grad, x.len()).chunks(classes).enumerate() {
                    let weigh = |slope: &Bound| slope.times::<f32>(&[w[row], 1.0 / count]);
                    let slopes = present.contains(&row).then(|| term(row).slopes.iter().map(weigh).collect());
                    check_all("grad", found, &slopes.unwrap_or(vec![Bound::ZERO; classes]));
                }
            }
            return;
        }

        let cells = usize::from(self.wanted) * classes * classes;
        let len = LOSSKIT_CLASSIFIER_STATE_LEN + cells;
        let (average, accuracy, matrix) =
            (arena.output(1), arena.output(1), arena.output_if(self.wanted, cells));
        let (state, len) = (arena.array(&vec![StateCell::default(); len], Role::Output), arena.len(len));
        let status = arena.call(|error| unsafe {
            losskit_classifier_evaluate(logits, labels, weights, n, c, state, len, loss, error)
        });
        // A later call would write through the alias into a state, which only the library may do.
        if arena.is_aliased() {
            return;
        }
        let read = arena.call(|error| unsafe {
            losskit_classifier_metrics(state, len, c, average, accuracy, matrix, error)
        });
        if !succeeds(status) {
            return;
        }
        let (losses, weight) = (sum(&|row| term(row).loss), sum(&|_| Bound::exact(1.0)));
        losses.reaching(losses.value).check("loss", arena.read(loss, 1)[0]);
        let is_plain =
            x.iter().all(|x| !x.is_nan()) && present.iter().all(|&row| (1e-9..1e9).contains(&w[row]));
        if !is_plain {
            return;
        }
        assert_eq!(read, if present.is_empty() { LOSSKIT_ERROR_UNDEFINED } else { LOSSKIT_OK });
        let Some(mean) = losses.over::<f32>(weight) else { return };
        mean.check("average loss", arena.read(average, 1)[0]);
        let cell_of = |row: usize| ids[row] as usize * classes + ranking(row_of(row))[0];
        let right = sum(&|row| Bound::exact(cell_of(row).is_multiple_of(classes + 1).into()));
        right.over::<f32>(weight).unwrap().check("accuracy", arena.read(accuracy, 1)[0]);
        let mut expected = vec![Vec::new(); classes * classes];
        present.iter().for_each(|&row| expected[cell_of(row)].push(Bound::exact(w[row])));
        let expected = Vec::from_iter(expected[..cells].iter().map(|weights| Bound::total(weights)));
        check_all("confusion matrix", &arena.read(matrix, cells), &expected);
    }
}
