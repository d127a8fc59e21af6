//! The losses with a matrix product, at sizes where it works in their scratch memory and on threads.

use crate::support::{Tolerance, narrow, uniform, widen};
use losskit::loss::{InfoNce, LinearCrossEntropy, SoftmaxCrossEntropy};
use losskit::model::Linear;
use losskit::tensor::Projection;
use losskit::{Grad, Labels, Loss, Outputs, Reduction, View, Weights};

/// More than one run of terms, and more than one panel.
const WIDTH: usize = 260;

/// The summed loss, and the gradients of both matrices.
type Answer = (f32, Vec<f32>, Vec<f32>);

fn operands(rows: usize, classes: usize) -> (Vec<f32>, Vec<f32>, Vec<usize>) {
    assert!(rows * classes * WIDTH >= 1 << 24);
    let [x, matrix] =
        [(1, rows), (2, classes)].map(|(seed, rows)| narrow(&uniform(seed, rows * WIDTH, -0.5, 0.5)));
    (x, matrix, (0..rows).collect())
}

/// Compares with the layer and the loss in turn. `fused` gets the index at which to start its scratch memory.
fn check(rows: usize, classes: usize, fused: impl Fn(usize) -> Answer + Sync) {
    let ((x, matrix, ids), layer) = (operands(rows, classes), Linear::new(WIDTH, classes));
    let (mut logits, mut of_x, mut of_matrix) = (vec![0.0; rows * classes], x.clone(), matrix.clone());
    layer.forward(&matrix, None, &x, &mut logits).unwrap();
    let (loss, outputs) = (
        SoftmaxCrossEntropy::new().reduction(Reduction::Sum),
        Outputs::new().grad(Grad::overwrite(&mut logits)),
    );
    let value = loss
        .compute_in_place(&[rows, classes], Labels::classes(&ids), Weights::ONE, outputs)
        .unwrap()
        .value();
    layer.backward(&x, &logits, Grad::overwrite(&mut of_matrix), None).unwrap();
    layer.backward_input(&matrix, &logits, Grad::overwrite(&mut of_x)).unwrap();

    let (found, tolerance) = (fused(0), Tolerance::mixed(2e-6));
    tolerance.check("loss", found.0, value.into());
    tolerance.check_all("features", &found.1, &widen(&of_x));
    tolerance.check_all("matrix", &found.2, &widen(&of_matrix));
    #[cfg(feature = "rayon")]
    let fused =
        |start| rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(|| fused(start));
    assert!(fused(3) == found, "the bits depend on the threads, or on where the scratch memory starts");
}

#[test]
fn a_large_output_layer_equals_its_parts() {
    let (rows, classes) = (100, 700);
    let (x, matrix, ids) = operands(rows, classes);
    let layer = Projection::linear(View::new(&matrix, &[classes, WIDTH]).unwrap()).unwrap();
    let loss = LinearCrossEntropy::new(layer, SoftmaxCrossEntropy::new().reduction(Reduction::Sum));
    check(rows, classes, |start| {
        let [mut of_x, mut of_matrix, mut scratch] =
            [x.len(), matrix.len(), start + loss.scratch_len(rows)].map(|len| vec![f32::NAN; len]);
        let (x, outputs) =
            (View::new(&x, &[rows, WIDTH]).unwrap(), Outputs::new().grad(Grad::overwrite(&mut of_x)));
        let grads = [Some(Grad::overwrite(&mut of_matrix)), None];
        let sum = loss
            .compute(x, Labels::classes(&ids), Weights::ONE, outputs, grads, &mut scratch[start..])
            .unwrap();
        (sum.value(), of_x, of_matrix)
    });
}

#[test]
fn a_large_contrast_equals_its_parts() {
    let rows = 260;
    let ((queries, keys, _), loss) =
        (operands(rows, rows), InfoNce::new().normalize(false).reduction(Reduction::Sum));
    let [queries, keys] = [&queries, &keys].map(|values| View::new(values, &[rows, WIDTH]).unwrap());
    check(rows, rows, |start| {
        let lengths = [rows * WIDTH, rows * WIDTH, start + InfoNce::<f32>::scratch_len(rows, WIDTH)];
        let [mut of_queries, mut of_keys, mut scratch] = lengths.map(|len| vec![f32::NAN; len]);
        let keys = Some((keys.into(), Some(Grad::overwrite(&mut of_keys))));
        let outputs = Outputs::new().grad(Grad::overwrite(&mut of_queries));
        let sum =
            loss.compute(queries, keys, Labels::NONE, Weights::ONE, outputs, &mut scratch[start..]).unwrap();
        (sum.value(), of_queries, of_keys)
    });
}
