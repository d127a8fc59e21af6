use crate::support::{Number, Tolerance, narrow, on_every_backend, uniform};
use losskit::Grad;
use losskit::model::{Dense, Linear};

/// The `[outputs, inputs]` weights and the bias, from the parameters of a `Dense`.
fn turned<N: Copy>(parameters: &[N], inputs: usize, outputs: usize) -> (Vec<N>, Vec<N>) {
    let weights = (0..inputs * outputs).map(|at| parameters[at % inputs * outputs + at / inputs]);
    (weights.collect(), parameters[inputs * outputs..].to_vec())
}

fn matches_plain_sums<T: Number>(rows: usize, inputs: usize, outputs: usize) {
    let layer = Dense::new(inputs, outputs);
    let draw = |seed, len| uniform(seed, len, -1.0, 1.0);
    let (parameters, x, dy) =
        (draw(1, layer.parameter_count()), draw(2, rows * inputs), draw(3, rows * outputs));
    let (mut y, mut dx, mut gradient) =
        (vec![0.0; dy.len()], vec![0.0; x.len()], vec![0.0; parameters.len()]);
    for row in 0..rows {
        for input in 0..=inputs {
            let value = if input < inputs { x[row * inputs + input] } else { 1.0 };
            for output in 0..outputs {
                let (weight, at) = (input * outputs + output, row * outputs + output);
                y[at] += value * parameters[weight];
                gradient[weight] += value * dy[at];
                if input < inputs {
                    dx[row * inputs + input] += parameters[weight] * dy[at];
                }
            }
        }
    }

    let (parameters, x, dy) = (narrow::<T>(&parameters), narrow::<T>(&x), narrow::<T>(&dy));
    let (close, what) = (Tolerance::mixed(16.0 * T::EPSILON), format!("{rows}x{inputs}x{outputs}"));
    let mut found = vec![T::of(f64::NAN); y.len()];
    layer.forward(&parameters, &x, &mut found).unwrap();
    close.check_all(&what, &found, &y);

    let check = |expected: &[f64], run: &dyn Fn(Grad<T>)| {
        let mut found = vec![T::of(f64::NAN); expected.len()];
        run(Grad::overwrite(&mut found));
        close.check_all(&what, &found, expected);
        run(Grad::accumulate(&mut found).scale(T::of(-0.5)));
        close.check_all(&what, &found, &expected.iter().map(|value| value / 2.0).collect::<Vec<_>>());
    };
    check(&gradient, &|grad| layer.backward(&x, &dy, grad).unwrap());
    check(&dx, &|grad| layer.backward_input(&parameters, &dy, grad).unwrap());

    let (layer, (weights, bias)) = (Linear::new(inputs, outputs), turned(&parameters, inputs, outputs));
    found.fill(T::of(f64::NAN));
    layer.forward(&weights, Some(&bias), &x, &mut found).unwrap();
    close.check_all(&what, &found, &y);
    layer.forward(&weights, None, &x, &mut found).unwrap();
    found.iter_mut().zip(bias.iter().cycle()).for_each(|(value, &bias)| *value = *value + bias);
    close.check_all(&what, &found, &y);
    let (weight_grad, bias_grad) = turned(&gradient, inputs, outputs);
    check(&weight_grad, &|grad| layer.backward(&x, &dy, grad, None).unwrap());
    check(&bias_grad, &|grad| {
        layer.backward(&x, &dy, Grad::overwrite(&mut weights.clone()), Some(grad)).unwrap()
    });
    check(&dx, &|grad| layer.backward_input(&weights, &dy, grad).unwrap());
}

#[test]
fn matches_plain_sums_around_every_register_width() {
    on_every_backend(|| {
        for (rows, inputs) in [(0, 2), (1, 1), (1, 14), (19, 1), (3, 5), (2, 37)] {
            for outputs in [1, 2, 3, 4, 7, 8, 10, 16, 17, 32, 33, 70] {
                matches_plain_sums::<f32>(rows, inputs, outputs);
                matches_plain_sums::<f64>(rows, inputs, outputs);
            }
        }
    });
}

#[test]
fn wrong_lengths_are_named_and_write_nothing() {
    let (layer, mut out) = (Dense::new(2, 1), [7.0; 3]);
    let errors = [
        layer.forward(&[0.0; 2], &[0.0; 6], &mut out),
        layer.forward(&[0.0; 3], &[0.0; 5], &mut out),
        layer.forward(&[0.0; 3], &[0.0; 4], &mut out),
        layer.backward(&[0.0; 4], &[0.0], Grad::overwrite(&mut out)),
        layer.backward_input(&[0.0; 3], &[0.0], Grad::overwrite(&mut out)),
        Dense::new(0, 3).forward(&[0.0; 3], &[], &mut out),
        Linear::new(2, 3).forward(&[0.0; 9], None, &[0.0; 2], &mut out),
        Linear::new(2, 3).forward(&[0.0; 6], Some(&[0.0; 2]), &[0.0; 2], &mut out),
        Linear::new(3, 1).backward(
            &[0.0; 3],
            &[0.0],
            Grad::overwrite(&mut out),
            Some(Grad::overwrite(&mut [])),
        ),
        Linear::new(3, 2).backward_input(&[0.0; 6], &[0.0], Grad::overwrite(&mut out)),
    ];
    assert_eq!(
        errors.map(|result| result.unwrap_err().to_string()),
        [
            "parameters: length is 2, expected 3",
            "x: is 5, expected a length that is a multiple of the layer's inputs",
            "y: length is 3, expected 2",
            "dy: length is 1, expected 2",
            "grad: is 3, expected a length that is a multiple of the layer's inputs",
            "layer: has no inputs or no outputs",
            "weights: length is 9, expected 6",
            "bias: length is 2, expected 3",
            "bias_grad: length is 0, expected 1",
            "dy: length is 1, expected 2",
        ]
    );
    assert!(Dense::new(usize::MAX, usize::MAX).forward(&[0.0], &[], &mut out).is_err());
    assert_eq!(out, [7.0; 3]);
}

/// One plain sum would be off by 5e-4.
#[test]
fn the_gradient_of_a_large_batch_keeps_its_digits() {
    on_every_backend(|| {
        let (rows, mut found) = (100_001, [0.0_f32; 10]);
        let (x, dy) = (vec![1.0; rows], vec![0.7; 5 * rows]);
        Dense::new(1, 5).backward(&x, &dy, Grad::overwrite(&mut found)).unwrap();
        Tolerance::mixed(1e-5).check_all("gradient", &found, &[f64::from(0.7_f32) * rows as f64; 10]);
        Linear::new(rows, 5).forward(&dy, None, &x, &mut found[..5]).unwrap();
        Tolerance::mixed(1e-5).check_all("y", &found[..5], &[f64::from(0.7_f32) * rows as f64; 5]);
    });
}
