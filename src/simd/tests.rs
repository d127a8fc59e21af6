//! What `Lanes` promises and the vector crates do not, checked on every backend.

use super::{Backend, Step, WIDEST, Window, dispatch};
use crate::math::Float;
use core::hint::black_box;

const LEN: usize = 4 * WIDEST;

#[inline(always)]
fn clamp<T: Float, V: Step<T>>(zero: V, values: &[T; LEN], limits: &[T; LEN], out: &mut [[T; LEN]; 2]) {
    for window in (0..LEN / V::LANES).map(Window::Step) {
        let (value, limit) = (zero.load(values, window).unwrap(), zero.load(limits, window).unwrap());
        value.at_least(limit).store(&mut out[0], window).unwrap();
        value.at_most(limit).store(&mut out[1], window).unwrap();
    }
}

fn a_nan_value_stays_and_a_nan_limit_is_ignored<T: Float + Into<f64>>() {
    let samples = [T::NAN, -T::INFINITY, -T::ONE, -T::ZERO, T::ZERO, T::ONE, T::INFINITY];
    for backend in Backend::available() {
        for (value, limit) in samples.iter().flat_map(|&value| samples.map(|limit| (value, limit))) {
            let (values, limits, mut out) = black_box(([value; LEN], [limit; LEN], [[T::ONE; LEN]; 2]));
            backend.run(|| dispatch!(T, LEN, clamp(&values, &limits, &mut out)));
            let expected = [value < limit, value > limit].map(|moved| if moved { limit } else { value });
            let bits = |number: T| number.into().to_bits();
            assert_eq!(
                out.map(|lanes| lanes.map(bits)),
                expected.map(|number| [bits(number); LEN]),
                "{} against {} on {backend}",
                value.into(),
                limit.into()
            );
        }
    }
}

#[test]
fn clamping_treats_nan_alike_on_every_backend() {
    a_nan_value_stays_and_a_nan_limit_is_ignored::<f32>();
    a_nan_value_stays_and_a_nan_limit_is_ignored::<f64>();
}
