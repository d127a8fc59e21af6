//! The check passes right networks, and names each kind of mistake.

use crate::support::{Number, narrow, uniform};
use losskit::model::{Activation, Backward, BoxError, GradientCheck, Mlp, Network};
use losskit::{Error, ErrorKind, View};

fn check_mlp<T: Number>(activation: Activation<T>, seed: u64) {
    let builder = Mlp::<T>::builder(3, &[1, 2]).hidden(&[6, 4]).activation(activation);
    let mut mlp = builder.dropout(T::of(0.5)).l2(T::of(0.25)).build().unwrap();
    let names: Vec<_> = mlp.names().collect();
    let [parameters, x] = [67, 12].map(|len| narrow::<T>(&uniform(seed + len as u64, len, -1.0, 1.0)));
    let inputs = [View::new(&x[..8], &[4, 2]).unwrap(), View::vector(&x[8..])];
    let set = |mlp: &mut Mlp<T>, mut values: &[T]| {
        for name in &names {
            let own = mlp.parameter_mut(name).unwrap();
            own.copy_from_slice(values.split_off(..own.len()).unwrap());
        }
    };
    let gradient = |mlp: &Mlp<T>| {
        names.iter().flat_map(|name| mlp.gradient(name).unwrap().as_slice().to_vec()).collect()
    };
    GradientCheck::new(&inputs).ports(2).slots(3).run(&mut mlp, &parameters, set, gradient).unwrap();
    assert_eq!(mlp.parameter("2/bias").unwrap().as_slice(), &parameters[64..]);
}

#[test]
fn the_built_in_network_passes() {
    for seed in 0..3 {
        for activation in [Activation::Relu, Activation::LeakyRelu(0.25), Activation::Tanh] {
            check_mlp::<f32>(activation, seed);
        }
        check_mlp::<f64>(Activation::Relu, seed);
        check_mlp::<f64>(Activation::Tanh, seed);
    }
}

/// `w·x²` under the penalty `w²`, with one mistake.
#[derive(Default)]
struct Parabola {
    mistake: &'static str,
    w: f32,
    gradient: f32,
    x: f32,
    y: [f32; 1],
}

impl Parabola {
    fn off(&self, mistake: &str) -> f32 {
        if self.mistake == mistake { 1.03 } else { 1.0 }
    }
}

impl Network<f32> for Parabola {
    fn forward(&mut self, _: usize, inputs: &[View<'_, f32>], _: bool) -> Result<(), BoxError> {
        self.x = inputs[0].as_slice()[0];
        self.y = [self.w * self.x * self.x];
        Ok(())
    }

    fn output(&self, _: usize, _: usize) -> Result<View<'_, f32>, BoxError> {
        Ok(View::vector(&self.y))
    }

    fn backward(&mut self, _: usize, mut request: Backward<'_, f32>) -> Result<(), BoxError> {
        let upstream = if self.mistake == "upstream" { 1.0 } else { request.output(0).unwrap()[0] };
        if request.wants_parameters() || self.mistake == "unwanted" {
            let kept = if self.mistake == "overwrite" { 0.0 } else { self.gradient };
            self.gradient = kept + upstream * self.x * self.x * self.off("parameter");
        }
        if request.wants_parameters() && self.mistake == "both" {
            return Ok(());
        }
        assert!(!(request.wants_input() && self.mistake == "ids"));
        let slope = if self.mistake == "NaN" { f32::NAN } else { 2.0 * self.w * self.x };
        Ok(request.write_input(&[upstream * slope * self.off("input")])?)
    }

    fn backward_input_gradient(&mut self, _: usize, direction: &[f32]) -> Result<(), BoxError> {
        if self.mistake == "ids" {
            return Err(Error::new(ErrorKind::Unsupported, "network", "has no mixed derivative").into());
        }
        self.gradient += 2.0 * direction[0] * self.x * self.off("mixed");
        Ok(())
    }

    fn regularize(&mut self) -> Result<Option<f32>, BoxError> {
        self.gradient += 2.0 * self.w * self.off("penalty");
        Ok(Some(self.w * self.w))
    }

    fn zero_gradient(&mut self) {
        self.gradient = 0.0;
    }

    fn gradient_is_finite(&self) -> bool {
        self.gradient.is_finite()
    }

    fn update(&mut self) -> Result<(), BoxError> {
        Err("the check takes no step".into())
    }
}

#[test]
fn each_mistake_is_named() {
    let check = |mistake| {
        let mut network = Parabola { mistake, ..Parabola::default() };
        let (set, gradient) =
            (|own: &mut Parabola, w: &[f32]| own.w = w[0], |own: &Parabola| vec![own.gradient]);
        let inputs = [View::vector(&[1.5])];
        let check = GradientCheck::new(&inputs).slots(if mistake == "slots" { 2 } else { 1 });
        let outcome = check.input_gradient(mistake != "ids").run(&mut network, &[0.5], set, gradient);
        assert_eq!((network.w, network.gradient), (0.5, 0.0));
        outcome.map_err(|error| error.to_string())
    };
    assert_eq!([check(""), check("ids")], [Ok(()), Ok(())]);
    for (mistake, expected) in [
        ("input", "backward: the gradient of input element 0 is "),
        ("upstream", "backward: the gradient of input element 0 is 1.5, "),
        ("NaN", "backward: the gradient of input element 0 is NaN"),
        ("parameter", "backward: the gradient of parameter 0 is "),
        ("slots", "backward: the gradient of input element 0 is "),
        ("both", "backward: gives other gradients when both"),
        ("unwanted", "backward: changed the parameter gradient"),
        ("overwrite", "backward: a second call does not add"),
        ("mixed", "backward_input_gradient: the gradient of parameter 0 is "),
        ("penalty", "regularize: the gradient of parameter 0 is 1.03, but finite differences give 1"),
    ] {
        let error = check(mistake).unwrap_err();
        assert!(error.starts_with(expected), "{mistake}: {error}");
    }
}
