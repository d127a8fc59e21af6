//! Views with gaps, against packed copies of them.

use crate::allocations;
use crate::support::{Tolerance, uniform};
use losskit::head::{Head, MultiClass, MultiHead, Regression};
use losskit::loss::{Huber, PerRow, SigmoidCrossEntropy, SoftmaxCrossEntropy};
use losskit::{ErrorKind, Grad, Labels, Logits, Loss, NdarrayExt, Outputs, Real, Result, Weights, kernel};
use ndarray::{
    Array, Array2, Array3, Array4, ArrayD, ArrayView, ArrayViewMut3, Axis, Dimension, arr0, array, s,
};

const CLOSE: Tolerance = Tolerance::mixed(2e-6);

fn random(seed: u64, shape: [usize; 3], low: f64, high: f64) -> Array3<f64> {
    Array::from_shape_vec(shape, uniform(seed, shape.iter().product(), low, high)).unwrap()
}

fn packed<A: Clone, D: Dimension>(view: &ArrayView<A, D>) -> Array<A, D> {
    view.as_standard_layout().into_owned()
}

fn wide<T: Real>(array: &Array3<T>) -> Vec<f64> {
    array.iter().map(|&value| value.into()).collect()
}

const LAYOUTS: usize = 8;

fn part<A>(layout: usize, array: &mut Array3<A>) -> ArrayViewMut3<'_, A> {
    match layout {
        0 => array.slice_mut(s![.., ..-1, ..]),
        1 => array.slice_mut(s![.., .., ..-3]),
        2 => array.slice_mut(s![.., 1.., 1..]),
        3 => array.slice_mut(s![..;-1, .., ..]),
        4 => array.slice_mut(s![.., .., ..;2]),
        5 => array.slice_mut(s![.., .., ..;-1]),
        6 => array.view_mut().permuted_axes([1, 0, 2]),
        _ => array.slice_mut(s![1.., .., ..]),
    }
}

/// Runs `loss` on a part of `whole` in each way, and expects what a packed copy gives.
fn check<T: Real>(
    loss: &dyn Loss<T>,
    (layout, whole): (usize, &Array3<T>),
    labels: [Labels<T>; 2],
    weights: [Weights<T>; 2],
) -> Result<()> {
    let (mut source, mut in_place) = (whole.clone(), whole.clone());
    let logits = part(layout, &mut source);
    let (copy, mut slopes) = (packed(&logits.view()), Array::default(logits.raw_dim()));
    let outputs = Outputs::new().grad(Grad::overwrite(slopes.as_output()?));
    let value = loss.compute(copy.as_input()?.into(), labels[1], weights[1], outputs)?.value().into();

    let [mut written, mut added, mut expected, mut sum] = [(); 4].map(|()| whole.clone());
    part(layout, &mut expected).assign(&slopes);
    part(layout, &mut sum).zip_mut_with(&slopes, |old, &slope| *old = *old + slope);
    let mut results = Vec::with_capacity(3);
    let count = allocations::count(|| {
        let outputs = |grad| Outputs::new().grad(grad);
        let [written, added, in_place] = [&mut written, &mut added, &mut in_place]
            .map(|array| Grad::ndarray(part(layout, array)).unwrap());
        for grad in [written, added.accumulating()] {
            results.push(loss.compute(
                Logits::ndarray(&logits).unwrap(),
                labels[0],
                weights[0],
                outputs(grad),
            ));
        }
        results.push(loss.compute_in_place(logits.shape(), labels[0], weights[0], outputs(in_place)));
    });
    // A larger call may start rayon's pool.
    assert!(count == 0 || whole.len() > 100_000, "{count} allocations");
    let what = format!("layout {layout} of {:?}", whole.shape());
    for result in results {
        CLOSE.check(&what, result?.value(), value);
    }
    for (found, expected) in [(&written, &expected), (&added, &sum), (&in_place, &expected)] {
        CLOSE.check_all(&what, &wide(found), &wide(expected));
    }
    Ok(())
}

fn check_every_operand<T: Real>(shape: [usize; 3], layout: usize) -> Result<()> {
    let numbers = |seed, low, high| random(seed, shape, low, high).mapv(|value| T::from(value as f32));
    let (logits, mut dense, mut weights) =
        (numbers(1, -4.0, 4.0), numbers(2, 0.0, 1.0), numbers(3, 0.0, 2.0));
    let mut ids = random(4, shape, 0.0, 2.0).mapv(|value| value as u16);
    let mut mask = random(5, shape, 0.0, 1.0).mapv(|value| value > 0.3);
    let (dense, weights) = (part(layout, &mut dense), part(layout, &mut weights));
    let (ids, mask) = (part(layout, &mut ids), part(layout, &mut mask));
    let sum = losskit::Reduction::Sum;

    macro_rules! check {
        ($loss:expr, $strided:ident / $plain:ident($labels:expr), $weigh:ident / $plain_weigh:ident($weights:expr)) => {
            let (labels, weights) = ($labels, $weights);
            let copies = (packed(&labels), packed(&weights));
            check(
                &$loss.reduction(sum),
                (layout, &logits),
                [Labels::$strided(&labels)?, Labels::$plain(copies.0.as_input()?)],
                [Weights::$weigh(&weights)?, Weights::$plain_weigh(copies.1.as_input()?)],
            )?;
        };
    }
    check!(Huber::new(), ndarray / dense(dense.view()), ndarray / per_example(weights.view()));
    check!(
        SigmoidCrossEntropy::new(),
        ndarray_classes / classes(ids.view()),
        ndarray_mask / mask(mask.view())
    );
    for axis in [1, 2] {
        let softmax = SoftmaxCrossEntropy::new().label_smoothing(T::from(0.1)).axis(axis as isize);
        let (ids, mask) = (ids.index_axis(Axis(axis), 0), mask.index_axis(Axis(axis), 0));
        check!(softmax, ndarray_classes / classes(ids), ndarray_mask / mask(mask));
    }
    Ok(())
}

#[test]
fn every_operand_may_have_gaps() -> Result<()> {
    for layout in 0..LAYOUTS {
        for shape in [[3, 4, 7], [2, 3, 301], [5, 40, 6]] {
            check_every_operand::<f32>(shape, layout)?;
        }
        check_every_operand::<f64>([3, 4, 37], layout)?;
    }
    Ok(())
}

/// With `rayon`, the first of these can be cut across its outermost axis at every halving, and the
/// second at none.
#[test]
fn large_calls_and_long_rows_have_the_right_gradient() -> Result<()> {
    for (layout, shape) in [(1, [4, 64, 1100]), (0, [3, 8, 9000])] {
        let mut logits = random(6, shape, -4.0, 4.0).mapv(|value| value as f32);
        let (batch, time, _) = part(layout, &mut logits).dim();
        let ids = Array::from_shape_fn((batch, time), |(example, step)| example * 100 + step);
        let loss = SoftmaxCrossEntropy::new().reduction(losskit::Reduction::Sum);
        check(&loss, (layout, &logits), [Labels::classes(ids.as_input()?); 2], [Weights::ONE; 2])?;
    }
    Ok(())
}

#[test]
fn a_multi_head_takes_its_columns_of_a_view() -> Result<()> {
    let (kind, size) = (MultiClass::new(3).named("kind"), Regression::new(2).named("size"));
    let members: [&dyn Head<f32>; 2] = [&kind, &size];
    let ids = Array::from_shape_fn((2, 3), |(example, step)| (example + step) % 3);
    let labels = [(Labels::classes(ids.as_input()?), None), (Labels::constant(0.5), None)];
    let logits = random(7, [2, 4, 6], -4.0, 4.0).mapv(|value| value as f32);
    check(&MultiHead::new(&members), (2, &logits), [Labels::per_head(&labels); 2], [Weights::ONE; 2])
}

#[cfg(feature = "half")]
#[test]
fn half_precision_views_are_widened() -> Result<()> {
    let exact = random(8, [2, 3, 70], 0.0, 8.0).mapv(|value| (value as f32).floor() / 8.0);
    for layout in 0..LAYOUTS {
        let (mut single, mut brain, mut ieee) =
            (exact.clone(), exact.mapv(half::bf16::from_f32), exact.mapv(half::f16::from_f32));
        let (single, brain, ieee) =
            (part(layout, &mut single), part(layout, &mut brain), part(layout, &mut ieee));
        let loss =
            |logits, labels, weights| SigmoidCrossEntropy::<f32>::new().forward(logits, labels, weights);
        let found = loss(Logits::ndarray(&brain)?, Labels::ndarray(&ieee)?, Weights::ndarray(&brain)?)?;
        let expected =
            loss(Logits::ndarray(&single)?, Labels::ndarray(&single)?, Weights::ndarray(&single)?)?;
        CLOSE.check("loss", found.value(), expected.value().into());
    }
    Ok(())
}

/// A closure takes long rows only where they lie, so it shows whether they were copied.
#[test]
fn rows_are_lent_where_they_lie() -> Result<()> {
    let logits = Array2::<f32>::zeros((3, 1000));
    let starts: Vec<usize> = logits.rows().into_iter().map(|row| row.as_ptr().addr()).collect();
    let lies_in_place = PerRow::new(|row: &[f32], _: &[f32], _: Option<(&mut [f32], f32)>| {
        f32::from(starts.contains(&row.as_ptr().addr()))
    });
    let rows = logits.slice(s![.., ..900]);
    assert_eq!(lies_in_place.forward(Logits::ndarray(&rows)?, Labels::NONE, Weights::ONE)?.value(), 1.0);
    Ok(())
}

#[test]
fn broadcast_dynamic_scalar_and_empty_arrays_pass() -> Result<()> {
    let (row, loss) = (array![1.0_f32, 3.0], Huber::new().reduction(losskit::Reduction::Sum));
    let sum = |logits: Logits<f32>| {
        loss.forward(logits, Labels::constant(0.0), Weights::ONE).map(|sum| sum.value())
    };
    assert_eq!(sum(Logits::ndarray(&row.broadcast((3, 2)).unwrap())?)?, 9.0);
    assert_eq!(sum(Logits::ndarray(&arr0(3.0))?)?, 2.5);
    let mut deep = ArrayD::from_elem(vec![2, 1, 2, 2, 1, 3], 3.0);
    assert_eq!(sum(Logits::ndarray(&deep.slice(s![.., .., .., .., .., ..2]).into_dyn())?)?, 40.0);
    assert_eq!(sum(Logits::ndarray(&deep.slice(s![.., .., ..0, .., .., ..2]))?)?, 0.0);
    let grad = Grad::ndarray(deep.slice_mut(s![.., .., 1.., .., .., ..2]))?;
    loss.forward_backward(&[5.0; 8], Labels::constant(0.0), Weights::ONE, grad)?;
    assert_eq!(deep.sum(), 8.0 + 16.0 * 3.0);
    Ok(())
}

#[test]
fn refusals_name_the_cause() -> Result<()> {
    let mut array = Array4::<f32>::zeros((3, 3, 3, 3));
    let error = Grad::ndarray(array.slice_mut(s![.., 1.., 1.., 1..])).unwrap_err();
    assert!(
        error.to_string().starts_with("output array: has more than three axes that do not merge"),
        "{error}"
    );
    // A kernel takes only a slice, as which a contiguous view goes.
    kernel::log_sum_exp_backward(&[0.0; 3], Grad::ndarray(array.slice_mut(s![0, 0, 0, ..]))?)?;
    let column = Grad::ndarray(array.slice_mut(s![0, 0, .., 0]))?;
    assert_eq!(kernel::log_sum_exp_backward(&[0.0; 3], column).unwrap_err().kind(), ErrorKind::Unsupported);
    let error = Logits::ndarray(&array.t())?.strided(&[2], &[2]).unwrap_err();
    assert_eq!(error.to_string(), "strides: need a contiguous buffer");
    let error = Logits::ndarray(&ArrayD::<f32>::zeros(vec![2; 7]).t()).unwrap_err();
    assert_eq!(error.to_string(), "rank: is 7, expected at most 6");
    Ok(())
}

/// Each line compiles only while `Grad` has a property that it has without this feature.
const _: () = {
    const fn is_plain<G: Send + Sync + Unpin + std::panic::RefUnwindSafe>(grad: G) -> G {
        grad
    }
    const fn shorten<'short, 'long: 'short>(grad: Grad<'long, f32>) -> Grad<'short, f32> {
        grad
    }
    _ = shorten(is_plain(Grad::accumulate(&mut [])));
    assert!(!std::mem::needs_drop::<Grad<f32>>());
};
