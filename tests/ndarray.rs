//! ndarray's arrays are lent as they are, or refused with advice that works.

#![cfg(feature = "ndarray")]

#[path = "support/allocations.rs"]
mod allocations;
#[path = "ndarray/strided.rs"]
mod strided;
mod support;

use losskit::loss::SquaredError;
use losskit::{ErrorKind, Grad, Labels, Loss, NdarrayExt, Outputs, Reduction, View, Weights};
use ndarray::{Array, Array2, ArrayD, ShapeBuilder, arr0, array, s};

fn counting() -> Array2<f32> {
    Array::from_shape_fn((3, 4), |(row, column)| (row * 4 + column) as f32)
}

#[test]
fn contiguous_arrays_are_lent_without_a_copy() {
    let (mut owned, shared) = (counting(), counting().into_shared());
    let (scalar, empty) = (arr0(1.0), Array2::zeros((0, 4)));
    for array in [
        owned.view().into_dyn(),
        owned.slice(s![1.., ..]).into_dyn(),
        owned.slice(s![2..;2, 1..3]).into_dyn(),
        scalar.view().into_dyn(),
        empty.t().into_dyn(),
    ] {
        let view = array.as_input().unwrap();
        assert_eq!((view.as_slice().as_ptr(), view.shape()), (array.as_ptr(), array.shape()));
        assert!(view.as_slice().iter().eq(&array));
        assert_eq!(View::try_from(array.clone()), Ok(view));
    }
    assert_eq!(shared.as_input().unwrap().as_slice().as_ptr(), shared.as_ptr());
    let elements = owned.as_slice().unwrap().as_ptr_range();
    assert_eq!(owned.as_output().unwrap().as_ptr_range(), elements);
}

#[test]
fn other_layouts_are_refused_and_the_advice_works() {
    let (array, row) = (counting(), array![1.0, 2.0]);
    for scattered in
        [array.t(), array.slice(s![.., ..2]), array.slice(s![..;-1, ..]), row.broadcast((3, 2)).unwrap()]
    {
        let error = scattered.as_input().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unsupported);
        assert!(error.to_string().contains("as_standard_layout()"), "{error}");
        assert!(scattered.as_standard_layout().as_input().unwrap().as_slice().iter().eq(scattered));
    }
    let mut column_major = Array2::<f32>::zeros((3, 4).f());
    assert!(column_major.as_output().unwrap_err().to_string().contains("Array::zeros(shape)"));
    assert!(counting().column_mut(0).as_output().is_err());
    let deep = ArrayD::<f32>::zeros(vec![1; 7]);
    assert_eq!(deep.as_input().unwrap_err().to_string(), "rank: is 7, expected at most 6");
}

#[test]
fn every_operand_can_be_an_array() -> losskit::Result<()> {
    let (predictions, labels) = (array![[1.0, 2.0], [3.0, 5.0]], array![[0.0, 0.0], [1.0, 2.0]]);
    let weights = array![1.0, 10.0];
    let (mut losses, mut grad) = (Array2::zeros((2, 2)), Array2::ones((3, 2)));
    let mut lower_rows = grad.slice_mut(s![1.., ..]);
    SquaredError::new().reduction(Reduction::Sum).compute(
        predictions.as_input()?.into(),
        Labels::dense(labels.as_input()?),
        Weights::per_example(weights.as_input()?),
        Outputs::new().losses(losses.as_output()?).grad(Grad::accumulate(lower_rows.as_output()?)),
    )?;
    assert_eq!(losses, array![[1.0, 4.0], [40.0, 90.0]]);
    assert_eq!(grad, array![[1.0, 1.0], [3.0, 5.0], [41.0, 61.0]]);
    Ok(())
}

#[test]
fn writing_to_a_shared_array_leaves_its_clones_alone() {
    let original = counting().into_shared();
    let mut clone = original.clone();
    clone.as_output().unwrap().fill(0.0);
    assert_eq!((clone.sum(), original.sum()), (0.0, 66.0));
}
