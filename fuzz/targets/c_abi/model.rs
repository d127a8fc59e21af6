//! The layers and the optimizers.

use crate::arena::{Arena, Role};
use crate::operands::{floats, single};
use arbitrary::Arbitrary;
use losskit_c::*;
use losskit_fuzz::bound::{Bound, check_all};
use losskit_fuzz::input::{Float, Length, Values};

#[derive(Arbitrary, Debug)]
pub struct Dense {
    sizes: [Length; 3],
    accumulate: bool,
    values: [Values; 3],
}

impl Dense {
    pub fn check(&self, arena: &Arena) {
        let [rows, inputs, outputs] = [0, 1, 2].map(|index| self.sizes[index].get().min([5, 20, 70][index]));
        let lens = [(inputs + 1) * outputs, rows * inputs, rows * outputs];
        let values = [0, 1, 2].map(|index| floats(&self.values[index], lens[index], -2.0, 2.0));
        let [parameters, x, dy] = values.each_ref().map(|values| arena.input(values));
        let [grad, dx, y] = lens.map(|len| arena.output(len));
        let ([n, i, o], add) =
            ([rows, inputs, outputs].map(|size| arena.len(size)), arena.code(self.accumulate.into()));
        let weight_count = inputs * outputs;
        let turned: Vec<_> =
            (0..weight_count).map(|at| values[0][at % inputs * outputs + at / inputs]).collect();
        let (weights, bias) = (arena.input(&turned), arena.input(&values[0][weight_count..]));
        let [weight_grad, bias_grad, linear_y] =
            [weight_count, outputs, lens[2]].map(|len| arena.output(len));
        // SAFETY, of every call in this file: the arena keeps the contract.
        let statuses = [
            arena.call(|error| unsafe { losskit_dense_forward(n, i, o, parameters, x, y, error) }),
            arena.call(|error| unsafe { losskit_dense_backward(n, i, o, x, dy, grad, add, error) }),
            arena.call(|error| unsafe {
                losskit_dense_backward_input(n, i, o, parameters, dy, dx, add, error)
            }),
            arena.call(|error| unsafe { losskit_linear_forward(n, i, o, weights, bias, x, linear_y, error) }),
            arena.call(|error| unsafe {
                losskit_linear_backward(n, i, o, x, dy, weight_grad, bias_grad, add, error)
            }),
            arena
                .call(|error| unsafe { losskit_linear_backward_input(n, i, o, weights, dy, dx, add, error) }),
        ];
        if !arena.is_sound() || inputs * outputs == 0 {
            return;
        }
        assert_eq!(statuses, [LOSSKIT_OK; 6]);
        let output = |index: usize| {
            let (row, column) = (&values[1][index / outputs * inputs..][..inputs], index % outputs);
            let term = |(input, &x): (usize, &f32)| {
                Bound::relative(f64::from(x) * f64::from(values[0][input * outputs + column]), 1.0)
            };
            Bound::sum(&row.iter().chain(&[1.0]).enumerate().map(term).collect::<Vec<_>>(), inputs as f64)
        };
        for y in [y, linear_y] {
            check_all("y", &arena.read(y, lens[2]), &(0..lens[2]).map(output).collect::<Vec<_>>());
        }
    }
}

#[derive(Arbitrary, Debug)]
pub struct Update {
    method: u8,
    len: Length,
    rate: Float,
    momentum: Option<Float>,
    clip_norm: Option<Float>,
    /// The betas, epsilon, the first accumulator, the bounds and the decay.
    options: [Option<[Float; 2]>; 5],
    state: Option<Values>,
    values: [Values; 2],
}

impl Update {
    pub fn check(&self, arena: &Arena) {
        let (method, len) = (u32::from(self.method % 6), self.len.get());
        let [betas, epsilon, initial_accumulator, bounds, weight_decay] = [0, 1, 2, 3, 4].map(|index| {
            let pair = self.options[index].map(|pair| pair.map(single));
            arena.optional(pair.as_ref().map(|pair| &pair[..[2, 1, 1, 2, 1][index]]))
        });
        let optimizer = Optimizer {
            size: 0,
            method: arena.code(method),
            learning_rate: single(self.rate),
            momentum: self.momentum.map_or(0.0, single),
            clip_norm: self.clip_norm.map_or(0.0, single),
            betas,
            epsilon,
            initial_accumulator,
            bounds,
            weight_decay,
        };
        let state_len = [0, len, len, len, 2 * len + 2, 2 * len + 2][method as usize];
        let state =
            self.state.as_ref().map_or(vec![0.0; state_len], |state| floats(state, state_len, 0.0, 2.0));
        let [parameters, slopes] = self.values.each_ref().map(|values| floats(values, len, -2.0, 2.0));
        let all_finite = slopes.iter().chain(&state).all(|value| value.is_finite());
        let (optimizer, grad) = (arena.record(optimizer, true), arena.input(&slopes));
        let [parameters, state] = [parameters, state].map(|values| arena.array(&values, Role::Output));
        let [len, state_len] = [len, state_len].map(|len| arena.len(len));
        let status = arena.call(|error| unsafe {
            losskit_optimizer_update(optimizer, parameters, grad, len, state, state_len, error)
        });
        if arena.is_sound() && !all_finite {
            assert_ne!(status, LOSSKIT_OK);
        }
    }
}
