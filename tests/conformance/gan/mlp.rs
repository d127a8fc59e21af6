//! The built-in network as a subject of the cases.

use super::networks::Subject;
use super::plain_network::Design;
use losskit::model::{Activation, Mlp};

impl Subject for Mlp<f32> {
    fn build(Design { sizes, ports, leaky, l2, optimizer, parameters }: Design<f32>) -> Self {
        let activation = if leaky { Activation::LeakyRelu(0.2) } else { Activation::Tanh };
        let builder =
            Mlp::builder(sizes[0], &ports).hidden(&sizes[1..sizes.len() - 1]).activation(activation);
        let (mut mlp, mut values) =
            (builder.l2(l2 as f32).optimizer(optimizer).build().unwrap(), parameters.into_iter());
        for name in mlp.names() {
            mlp.parameter_mut(&name).unwrap().fill_with(|| values.next().unwrap());
        }
        mlp
    }

    fn flat_parameters(&self) -> Vec<f32> {
        self.names().flat_map(|name| self.parameter(&name).unwrap().as_slice()).copied().collect()
    }

    fn flat_gradient(&self) -> Vec<f32> {
        self.names().flat_map(|name| self.gradient(&name).unwrap().as_slice()).copied().collect()
    }
}
