//! Classes on axis 1, gaps and a gradient in place, against the same batch packed with its classes last.

use crate::problem::{BINARY, CLASSES, CLOSE, HEADS, Problem, TAGS, check_same_results};
use crate::refusals::refused;
use crate::support::{narrow, uniform, widen};
use losskit::head::{
    Batch, ClassPredictions, Classifier, Head, LabelLists, MultiClass, MultiHead, MultiLabel, Regression,
};
use losskit::loss::{CosineDistance, Huber};
use losskit::metric::Tally;
use losskit::{Grad, Labels, Logits, Loss, Outputs, Reduction, Result, View, Weights};

/// `[N, H, W]`. A plane of pixels is more than a vector's lanes, and no multiple of them.
const IMAGES: [usize; 3] = [3, 5, 7];
const PIXELS: usize = IMAGES[0] * IMAGES[1] * IMAGES[2];
/// What fills the gaps. It is no label, and as a logit or weight it would show in any result.
const PADDING: i16 = 7777;

#[derive(Clone, Copy, Debug)]
struct Layout {
    axis: isize,
    /// The axis that has a gap at its end: 1 for `[:, :-1]`.
    gap: Option<isize>,
}

const PACKED: Layout = Layout { axis: -1, gap: None };
const LAYOUTS: [Layout; 5] = [
    Layout { axis: 1, gap: None },
    Layout { axis: 1, gap: Some(1) },
    Layout { axis: -1, gap: Some(1) },
    Layout { axis: -1, gap: Some(-1) },
    PACKED,
];

struct Tensor<E> {
    data: Vec<E>,
    shape: Vec<usize>,
    strides: Vec<usize>,
    /// Where each of the values that it was made of is in `data`.
    positions: Vec<usize>,
}

impl Layout {
    /// Lays out values that come pixel by pixel. Without a `width` there is no class axis.
    fn arrange<E: Copy + From<i16>>(self, values: &[E], width: Option<usize>) -> Tensor<E> {
        let (class_axis, mut shape) = (if self.axis == 1 { 1 } else { 3 }, IMAGES.to_vec());
        shape.splice(class_axis..class_axis, width);
        let (gap, mut len) = (self.gap.map(|axis| axis.rem_euclid(shape.len() as isize) as usize), 1);
        let mut strides = vec![0; shape.len()];
        for axis in (0..shape.len()).rev() {
            strides[axis] = len;
            len *= shape[axis] + usize::from(gap == Some(axis));
        }
        let position = |index: usize| {
            let (pixel, class) = (index / width.unwrap_or(1), width.map(|width| index % width));
            let mut place =
                vec![pixel / IMAGES[2] / IMAGES[1], pixel / IMAGES[2] % IMAGES[1], pixel % IMAGES[2]];
            place.splice(class_axis..class_axis, class);
            place.iter().zip(&strides).map(|(index, stride)| index * stride).sum()
        };
        let (positions, mut data) =
            ((0..values.len()).map(position).collect::<Vec<usize>>(), vec![PADDING.into(); len]);
        positions.iter().zip(values).for_each(|(&position, &value)| data[position] = value);
        Tensor { data, shape, strides, positions }
    }

    /// Puts an output that has the logits' shape, without gaps, back in the order of the pixels.
    fn restore(self, values: &[f32]) -> Vec<f32> {
        Self { gap: None, ..self }.arrange(values, Some(values.len() / PIXELS)).read(values)
    }
}

impl Tensor<f32> {
    fn logits(&self) -> Logits<'_, f32> {
        Logits::from(&self.data).strided(&self.shape, &self.strides).unwrap()
    }

    fn weights(&self) -> Weights<'_, f32> {
        Weights::per_example(&self.data).strided(&self.shape, &self.strides).unwrap()
    }

    fn outputs<'a>(&self, buffer: &'a mut [f32]) -> Outputs<'a, f32> {
        Outputs::new().grad(Grad::overwrite(buffer).strided(&self.shape, &self.strides).unwrap())
    }

    /// The values in a buffer that is laid out as this tensor, whose gaps must be untouched.
    fn read(&self, buffer: &[f32]) -> Vec<f32> {
        let gaps = buffer.iter().filter(|&&value| value == f32::from(PADDING)).count();
        assert_eq!(gaps, buffer.len() - self.positions.len());
        self.positions.iter().map(|&position| buffer[position]).collect()
    }
}

/// What has a weight of its own.
#[derive(Clone, Copy, Debug)]
enum Per {
    Image,
    Pixel,
    /// With a class axis of size 1.
    PixelPlane,
    /// By pixel, in a head that does not take this.
    Logit,
}

/// The operands of a single head.
struct Operands {
    logits: Tensor<f32>,
    dense: Tensor<f32>,
    ids: Tensor<i32>,
    weights: Tensor<f32>,
    is_dense: bool,
}

impl Operands {
    fn new(head: &dyn Head<f32>, problem: &Problem, layout: Layout, weighted: Per) -> Self {
        let (width, is_regression) =
            (problem.width, matches!(head.name(), Some("values" | "counts" | "fraction")));
        let weights = match weighted {
            Per::Image => {
                Tensor { data: vec![0.5, 0.0, 2.0], shape: vec![3], strides: vec![1], positions: vec![] }
            }
            Per::Logit if is_regression => {
                layout.arrange(&narrow(&uniform(9, PIXELS * width, 0.0, 2.0)), Some(width))
            }
            Per::Pixel | Per::Logit => layout.arrange(&problem.weights, None),
            Per::PixelPlane => layout.arrange(&problem.weights, Some(1)),
        };
        Self {
            logits: layout.arrange(&problem.logits, Some(width)),
            dense: layout.arrange(&problem.dense, Some(width)),
            ids: layout.arrange(&problem.ids, None),
            weights,
            is_dense: problem.ids.is_empty(),
        }
    }

    fn labels(&self) -> Labels<'_, f32> {
        let Self { dense, ids, .. } = self;
        match self.is_dense {
            true => Labels::dense(&dense.data).strided(&dense.shape, &dense.strides).unwrap(),
            false => Labels::classes(&ids.data).strided(&ids.shape, &ids.strides).unwrap(),
        }
    }
}

/// The loss, the gradient in the order of the pixels, and the state.
type Outcome = (f32, Vec<f32>, Vec<Tally<f32>>);

/// Also checks that a call in place, and an evaluation, agree with the plain call.
fn run(head: &dyn Head<f32>, logits: &Tensor<f32>, labels: Labels<f32>, weights: Weights<f32>) -> Outcome {
    let (mut apart, mut in_place) = (vec![PADDING.into(); logits.data.len()], logits.data.clone());
    let mut state = vec![Tally::ZERO; head.state_len()];
    let losses = [
        head.compute(logits.logits(), labels, weights, logits.outputs(&mut apart)),
        head.compute_in_place(&logits.shape, labels, weights, logits.outputs(&mut in_place)),
        head.accumulate(logits.logits(), labels, weights, &mut state),
    ]
    .map(|loss| loss.unwrap().value());
    let grad = logits.read(&apart);
    assert!(losses[0].is_normal() && grad.iter().any(|slope| slope.is_normal()));
    CLOSE.check_all("losses", &losses, &[losses[0].into(); 3]);
    CLOSE.check_all("grad in place", &logits.read(&in_place), &widen(&grad));
    (losses[0], grad, state)
}

/// `head` reads the states.
fn check_layouts(head: &dyn Head<f32>, outcome: impl Fn(Layout, Per) -> Outcome) {
    for weighted in [Per::Image, Per::Pixel, Per::PixelPlane, Per::Logit] {
        let expected = outcome(PACKED, weighted);
        for layout in LAYOUTS {
            let what = format!("{:?}, {layout:?}, {weighted:?}", head.name());
            println!("{what}");
            let (loss, grad, state) = outcome(layout, weighted);
            CLOSE.check(&what, loss, expected.0.into());
            CLOSE.check_all(&what, &grad, &widen(&expected.1));
            check_same_results(head, &state, &expected.2);
        }
    }
}

#[test]
fn every_single_head_trains_and_evaluates_alike() {
    let (huber, cosine) = (Huber::new(), CosineDistance::new());
    macro_rules! check {
        ($($head:expr),*) => {$({
            let head = $head;
            let problem = Problem::new(&head, 3, PIXELS);
            check_layouts(&head, |layout, weighted| {
                let own = Operands::new(&head, &problem, layout, weighted);
                run(&head.axis(layout.axis), &own.logits, own.labels(), own.weights.weights())
            });
        })*};
    }
    check!(
        BINARY,
        CLASSES,
        CLASSES.ignore_label(2).reduction(Reduction::MeanByWeight),
        Classifier::new(2),
        Classifier::new(5).named("classes"),
        TAGS,
        TAGS.reduction(Reduction::MeanByNonzero),
        Regression::new(2).named("values"),
        Regression::poisson(3).named("counts").reduction(Reduction::MeanByWeight),
        Regression::logistic().named("fraction"),
        // As wide as an image is high, so that weights on the wrong axis would still fit.
        Regression::new(5).named("values").loss(&huber),
        Regression::new(5).named("directions").loss(&cosine)
    );
}

#[test]
fn a_multi_head_trains_evaluates_and_splits_alike() {
    let head = MultiHead::new(&HEADS).head_weights(&[1.5, 0.25, 1.0, 2.0, 1.0, 0.5]);
    let problems: Vec<_> =
        (0..).zip(HEADS).map(|(seed, member)| Problem::new(member, seed, PIXELS)).collect();
    let pixel = |pixel| problems.iter().flat_map(move |own| own.rows(pixel..pixel + 1).logits);
    let joined: Vec<f32> = (0..PIXELS).flat_map(pixel).collect();
    check_layouts(&head, |layout, weighted| {
        let (head, logits) = (head.axis(layout.axis), layout.arrange(&joined, Some(head.logits_dimension())));
        let parts: Vec<_> = HEADS
            .iter()
            .zip(&problems)
            .map(|(&member, own)| Operands::new(member, own, layout, weighted))
            .collect();
        // The first member has the weights of the call.
        let mut labels: Vec<_> =
            parts.iter().map(|own| (own.labels(), Some(own.weights.weights()))).collect();
        let weights = labels[0].1.take().unwrap();
        let outcome = run(&head, &logits, Labels::per_head(&labels), weights);

        let batches: Vec<_> = parts
            .iter()
            .map(|own| Batch::new(own.logits.logits(), own.labels(), own.weights.weights()))
            .collect();
        let mut apart = head.evaluation().unwrap();
        CLOSE.check("apart", head.evaluate_each(&batches, &mut apart).unwrap().value(), outcome.0.into());
        check_same_results(&head, &apart, &outcome.2);
        for (member, problem) in HEADS.iter().zip(&problems) {
            let mut out = vec![0.0; problem.logits.len()];
            head.split(logits.logits(), member.name().unwrap(), &mut out).unwrap();
            assert_eq!(layout.restore(&out), problem.logits);
        }
        outcome
    });
}

fn written<E: Clone + Default>(width: usize, write: impl FnOnce(&mut [E]) -> Result<()>) -> Vec<E> {
    let mut out = vec![E::default(); PIXELS * width];
    write(&mut out).unwrap();
    out
}

/// The likeliest class of each pixel, asked for in two ways, and its two likeliest.
fn ranks(predictions: &ClassPredictions<f32>) -> Vec<usize> {
    let each = (0..PIXELS).map(|pixel| predictions.class_id(pixel).unwrap()).collect();
    [written(1, |out| predictions.class_ids(out)), each, written(2, |out| predictions.top_k(2, out))].concat()
}

#[test]
fn every_head_predicts_alike() -> Result<()> {
    let predict = |layout: Layout| -> Result<(Vec<f32>, Vec<usize>)> {
        let [one, three, five] = [1, 3, 5]
            .map(|width| layout.arrange(&narrow(&uniform(5, PIXELS * width, -2.0, 2.0)), Some(width)));
        let binary = BINARY.axis(layout.axis).predict(one.logits())?;
        let classes = CLASSES.axis(layout.axis).predict(five.logits())?;
        let either = Classifier::new(3).axis(layout.axis).predict(three.logits())?;
        let tags = TAGS.axis(layout.axis).predict(three.logits())?;
        let counts = Regression::poisson(3).axis(layout.axis).predict(three.logits())?;
        let per_logit = [
            written(1, |out| binary.logistic(out)),
            written(5, |out| classes.probabilities(out)),
            written(5, |out| classes.logits(out)),
            written(3, |out| either.probabilities(out)),
            written(3, |out| tags.probabilities(out)),
            written(3, |out| counts.values(out)),
        ];
        let mut numbers = per_logit.map(|values| layout.restore(&values)).concat();
        numbers.extend(written(2, |out| binary.probabilities(out)));
        Ok((
            numbers,
            [ranks(&binary), ranks(&classes), ranks(&either), written(2, |out| tags.top_k(2, out))].concat(),
        ))
    };
    let expected = predict(PACKED)?;
    for layout in LAYOUTS {
        let (numbers, ids) = predict(layout)?;
        CLOSE.check_all(&format!("{layout:?}"), &numbers, &widen(&expected.0));
        assert_eq!(ids, expected.1, "{layout:?}");
    }
    Ok(())
}

#[test]
fn names_follow_the_axis_and_lists_need_the_last() -> Result<()> {
    let logits = View::matrix(&[[0.0_f32, 3.0, 1.0], [2.0, 0.0, 0.5]]);
    let head = MultiClass::new(2).axis(0).vocabulary(&["a", "b"]);
    let loss = |labels| head.forward(logits, labels, Weights::ONE);
    assert_eq!(loss(Labels::names(&["b", "a", "b"]))?, loss(Labels::classes(&[1, 0, 1]))?);

    let lists = LabelLists::ids(&[0], &[0, 1, 1, 1])?;
    refused(
        MultiLabel::new(2).axis(0).forward(logits, Labels::lists(&lists), Weights::ONE),
        "labels: are lists, which need the classes on the last axis",
    );
    let (member, labels) = (head.named("kind"), [(Labels::classes(&[0]), None)]);
    refused(
        MultiHead::new(&[&member]).forward(
            View::matrix(&[[0.0; 2]]),
            Labels::per_head(&labels),
            Weights::ONE,
        ),
        "axis: of a member must be that of the joined logits",
    );
    Ok(())
}
