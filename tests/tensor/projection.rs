//! The matrix product, through the layers that use it.

use crate::support::{narrow, uniform};
use losskit::model::{Dense, Linear};
use losskit::tensor::Projection;
use losskit::{Backend, Grad, Logits, Real, View};

/// Small integers, so that every order of summing is exact.
fn integers<T: Real>(seed: u64, len: usize) -> Vec<T> {
    uniform(seed, len, -4.0, 4.0).iter().map(|value| T::from(value.round() as f32)).collect()
}

fn transposed<T: Copy>(matrix: &[T], rows: usize, columns: usize) -> Vec<T> {
    (0..rows * columns).map(|index| matrix[index % rows * columns + index / rows]).collect()
}

fn product<T: Real>(left: &[T], right: &[T], [rows, inner, columns]: [usize; 3]) -> Vec<T> {
    let element = |index: usize| {
        let terms =
            (0..inner).map(|k| left[index / columns * inner + k] * right[k * columns + index % columns]);
        terms.fold(T::default(), |sum, term| sum + term)
    };
    (0..rows * columns).map(element).collect()
}

/// Below, at and above the sizes of a tile, a strip and a block, and thin on each side.
const SHAPES: [[usize; 3]; 12] = [
    [0, 3, 5],
    [1, 1, 1],
    [1, 130, 131],
    [2, 17, 70],
    [3, 260, 3],
    [5, 33, 16],
    [6, 96, 64],
    [7, 97, 65],
    [13, 20, 129],
    [70, 1, 40],
    [70, 40, 2],
    [295, 5, 9],
];

fn every_layout_is_exact<T: Real>() {
    for [rows, inputs, outputs] in SHAPES {
        let (x, dy) = (integers::<T>(1, rows * inputs), integers::<T>(2, rows * outputs));
        let parameters = integers::<T>(3, (inputs + 1) * outputs);
        let (kernel, bias) = parameters.split_at(inputs * outputs);
        let weights = transposed(kernel, inputs, outputs);
        let plain = product(&x, kernel, [rows, inputs, outputs]);
        let y: Vec<_> = plain.iter().zip(bias.iter().cycle()).map(|(&sum, &bias)| sum + bias).collect();
        let dx = product(&dy, &weights, [rows, outputs, inputs]);
        let dk = product(&transposed(&x, rows, inputs), &dy, [inputs, rows, outputs]);
        let db = product(&vec![T::from(1.0); rows], &dy, [1, rows, outputs]);
        let bytes = |values: &[T]| values.iter().map(|&value| (2.0 * value.into()) as i8).collect::<Vec<_>>();
        let (kernel_bytes, weight_bytes) = (bytes(kernel), bytes(&weights));
        let int8 =
            |bytes, shape: [usize; 2]| Logits::int8(View::new(bytes, &shape).unwrap(), 0.5, 0).unwrap();
        let projections = [
            Projection::dense(View::new(kernel, &[inputs, outputs]).unwrap()),
            Projection::linear(View::new(&weights, &[outputs, inputs]).unwrap()),
            Projection::dense(int8(&kernel_bytes, [inputs, outputs])),
            Projection::linear(int8(&weight_bytes, [outputs, inputs])),
        ];
        for backend in Backend::available() {
            let check = |what: &str, expected: &[T], call: &dyn Fn(&mut [T]) -> losskit::Result<()>| {
                let mut out = vec![T::from(f32::NAN); expected.len()];
                backend.run(|| call(&mut out)).unwrap().unwrap();
                assert!(out == expected, "{what}, {rows} × {inputs} × {outputs} on {backend}");
            };
            let (dense, linear) = (Dense::new(inputs, outputs), Linear::new(inputs, outputs));
            check("dense", &y, &|out| dense.forward(&parameters, &x, out));
            check("dense dx", &dx, &|out| dense.backward_input(&parameters, &dy, Grad::overwrite(out)));
            check("dense dk", &[&dk[..], &db].concat(), &|out| dense.backward(&x, &dy, Grad::overwrite(out)));
            check("linear", &plain, &|out| linear.forward(&weights, None, &x, out));
            check("linear dw", &transposed(&dk, inputs, outputs), &|out| {
                linear.backward(&x, &dy, Grad::overwrite(out), None)
            });
            for layer in projections.map(Result::unwrap) {
                check("projection", &y, &|out| layer.bias(bias)?.forward(&x, out));
                check("3 dx - 2 dx", &dx, &|out| {
                    layer.backward_input(&dy, Grad::overwrite(out).scale(T::from(3.0)))?;
                    layer.backward_input(&dy, Grad::accumulate(out).scale(T::from(-2.0)))
                });
            }
        }
    }
}

#[test]
fn every_layout_and_storage_gives_the_exact_product() {
    every_layout_is_exact::<f32>();
    every_layout_is_exact::<f64>();
}

/// The size is enough for threads, and for several slabs of the left operand.
#[test]
fn equal_rows_and_columns_give_equal_bits() {
    let [rows, inputs, outputs] = [101, 1300, 130];
    let (row, column) = (narrow(&uniform(1, inputs, -1.0, 1.0)), narrow(&uniform(2, inputs, -1.0, 1.0)));
    let (weights, mut y) = (column.repeat(outputs), vec![0.0_f32; rows * outputs]);
    Linear::new(inputs, outputs).forward(&weights, None, &row.repeat(rows), &mut y).unwrap();
    let exact: f64 = row.iter().zip(&column).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum();
    assert!(y.iter().all(|&value| value == y[0]) && (f64::from(y[0]) - exact).abs() < 1e-4);
}

#[test]
fn a_projection_refuses_what_does_not_fit() {
    let weights = View::matrix(&[[1.0_f32; 3]; 2]);
    assert_eq!(Projection::linear(&[1.0_f32]).unwrap_err().operand(), "weights");
    assert_eq!(Projection::dense(weights).unwrap().bias(&[0.0; 2]).unwrap_err().operand(), "bias");
    let (layer, mut y) = (Projection::linear(weights).unwrap(), [7.0; 3]);
    assert_eq!(layer.forward(&[0.0; 4], &mut y).unwrap_err().operand(), "x");
    assert_eq!(layer.forward(&[0.0; 3], &mut y).unwrap_err().operand(), "y");
    assert_eq!(y, [7.0; 3]);
}
