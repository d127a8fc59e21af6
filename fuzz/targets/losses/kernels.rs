//! The functions on flat slices.

use crate::on_every_backend;
use arbitrary::Arbitrary;
use losskit::{Grad, Result, kernel};
use losskit_fuzz::bound::{Bound, check_all};
use losskit_fuzz::input::{Float, Length, Values, bits};
use losskit_fuzz::numbers::{Number, narrow};
use losskit_fuzz::oracle::{self, ROW, Softmax, Term};
use losskit_fuzz::reference::{self, sigmoid, sum, weigh};
use std::collections::BTreeMap;

type Map<'a, T> = &'a dyn Fn(&[T], &mut [T]) -> Result<()>;
type Backward<T> = fn(&[T], &[T], Grad<'_, T>) -> Result<()>;
type Fused<'a, T> = &'a dyn Fn(&[T], Grad<'_, T>) -> Result<T>;

#[derive(Arbitrary, Debug)]
pub struct Case {
    family: Family,
    len: Length,
    values: [Values; 3],
}

#[derive(Arbitrary, Clone, Copy, Debug)]
enum Family {
    Sums(Float),
    Elementary,
    Softmax,
    Backward,
    DenseEntropy,
    SparseEntropy(i16),
    SigmoidEntropy,
    Ranks(u8),
}

impl Case {
    pub fn check<T: Number>(&self) {
        let len = self.len.get();
        let [x, y, w] = [(0, -8.0, 8.0), (1, 0.0, 1.0), (2, 0.0, 2.0)]
            .map(|(index, low, high)| self.values[index].fill::<T>(len, low, high));
        let [logits, labels, weights] = [&x, &y, &w].map(|values| narrow::<T>(values));
        match self.family {
            Family::Sums(divisor) => sums::<T>(&x, &w, divisor.get::<T>()),
            Family::Elementary => elementary::<T>(&x),
            Family::Softmax => softmax::<T>(&x),
            Family::Backward => backward::<T>(&x, &y),
            Family::DenseEntropy => entropy(
                &logits,
                Some(if len == 0 {
                    Term::all(Bound::ZERO, 0)
                } else {
                    oracle::softmax_cross_entropy(&x, &y, 0.0)
                }),
                &|logits| kernel::softmax_cross_entropy(logits, &labels),
                &|logits, grad| kernel::softmax_cross_entropy_fused(logits, &labels, grad),
                &|logits| kernel::softmax_cross_entropy_in_place(logits, &labels),
            ),
            Family::SparseEntropy(id) => {
                let (id, class) = (i64::from(id), usize::try_from(id).ok().filter(|&class| class < len));
                entropy(
                    &logits,
                    class
                        .map(|class| oracle::softmax_cross_entropy(&x, &reference::one_hot(class, len), 0.0)),
                    &|logits| kernel::sparse_softmax_cross_entropy(logits, id),
                    &|logits, grad| kernel::sparse_softmax_cross_entropy_fused(logits, id, grad),
                    &|logits| kernel::sparse_softmax_cross_entropy_in_place(logits, id),
                );
            }
            Family::SigmoidEntropy => entropy(
                &logits,
                sigmoid_entropy::<T>(&x, &y, &w),
                &|logits| kernel::sigmoid_cross_entropy(logits, &labels, Some(&weights)),
                &|logits, grad| kernel::sigmoid_cross_entropy_fused(logits, &labels, Some(&weights), grad),
                &|logits| kernel::sigmoid_cross_entropy_in_place(logits, &labels, Some(&weights)),
            ),
            Family::Ranks(k) => {
                let order = reference::ranking(&x);
                on_every_backend(|| {
                    assert_eq!(kernel::argmax(&logits), order.first().copied());
                    let mut best = vec![usize::MAX; k.into()];
                    assert_eq!(kernel::top_k(&logits, &mut best).is_ok(), best.len() <= len);
                    assert_eq!(best, order.get(..best.len()).unwrap_or(&vec![usize::MAX; k.into()]));
                });
            }
        }
    }
}

/// Checks what `function` writes, and that equal logits give equal bits if `alike`.
#[track_caller]
fn check_map<T: Number>(name: &str, x: &[f64], expected: &[Bound], alike: bool, function: Map<'_, T>) {
    on_every_backend(|| {
        let (mut out, mut seen) = (vec![T::of(0.75); x.len()], BTreeMap::new());
        function(&narrow(x), &mut out).unwrap();
        check_all(name, &out, expected);
        for (x, result) in bits(x).into_iter().zip(bits(&out)).filter(|_| alike) {
            assert_eq!(*seen.entry(x).or_insert(result), result, "{name} of equal logits differs");
        }
    });
}

fn in_place<T: Number>(function: fn(&mut [T])) -> impl Fn(&[T], &mut [T]) -> Result<()> {
    move |logits, out| {
        out.copy_from_slice(logits);
        function(out);
        Ok(())
    }
}

fn sums<T: Number>(x: &[f64], w: &[f64], divisor: f64) {
    let (values, weights) = (narrow::<T>(x), narrow::<T>(w));
    let total = Bound::total(&x.iter().map(|&x| Bound::exact(x)).collect::<Vec<_>>());
    let product =
        |(&x, &w): (&f64, &f64)| if w == 0.0 { Bound::ZERO } else { Bound::exact(x).times::<T>(&[w]) };
    let weighted = Bound::total(&x.iter().zip(w).map(product).collect::<Vec<_>>());
    // Only the result itself may overflow.
    let alone = |bound: Bound| Bound {
        peak: bound.value.abs().min(f64::MAX) * f64::from(bound.value.is_finite()) + bound.tolerance::<T>(),
        ..bound
    };
    let mean = total.over::<T>(Bound::exact(divisor)).map_or(Bound::ZERO, alone);
    on_every_backend(|| {
        alone(total).check("sum", kernel::sum(&values));
        mean.check("safe_mean", kernel::safe_mean(&values, T::of(divisor)));
        weighted
            .reaching(weighted.value)
            .check("weighted_sum", kernel::weighted_sum(&values, &weights).unwrap());
        assert_eq!(kernel::count_nonzero(&weights), w.iter().filter(|&&w| w != 0.0).count());
    });
}

fn elementary<T: Number>(x: &[f64]) {
    let check = |name, ulps: f64, exact: fn(f64) -> f64, function: Map<'_, T>| {
        let bound = |&x: &f64| match exact(x) {
            value if T::of(value).into().is_finite() => {
                let power_of_two = f64::from_bits(value.to_bits() & 0x7ff << 52);
                Bound { peak: 0.0, ..Bound::new(value, ulps, power_of_two) }
            }
            value => Bound::exact(T::of(value).into()),
        };
        check_map(name, x, &x.iter().map(bound).collect::<Vec<_>>(), true, function);
    };
    check("exp", 2.0, f64::exp, &kernel::exp);
    check("log", 2.0, f64::ln, &kernel::log);
    check("log1p", 3.0, f64::ln_1p, &kernel::log1p);
    check("sigmoid", 3.0, sigmoid, &|x, out| kernel::sigmoid(x, out));
    check("sigmoid_in_place", 3.0, sigmoid, &in_place(kernel::sigmoid_in_place));
    check("softplus", 3.0, reference::softplus, &kernel::softplus);
}

fn each(row: Option<&Softmax>, len: usize, bound: impl Fn(&Softmax, usize) -> Bound) -> Vec<Bound> {
    (0..len).map(|class| row.map_or(Bound::NAN, |row| bound(row, class))).collect()
}

fn softmax<T: Number>(x: &[f64]) {
    let row = Softmax::new(x);
    let p = each(row.as_ref(), x.len(), Softmax::probability);
    let logs = each(row.as_ref(), x.len(), |row, class| match row.logs[class] {
        f64::NEG_INFINITY => Bound::exact(f64::NEG_INFINITY),
        log => Bound::new(log, ROW, row.log_size(class)).magnified(x.len() as f64),
    });
    check_map::<T>("softmax", x, &p, true, &|x, out| kernel::softmax(x, out));
    check_map::<T>("softmax_in_place", x, &p, true, &in_place(kernel::softmax_in_place));
    check_map::<T>("log_softmax", x, &logs, true, &|x, out| kernel::log_softmax(x, out));
    check_map::<T>("log_softmax_in_place", x, &logs, true, &in_place(kernel::log_softmax_in_place));
    check_map::<T>("log_sum_exp_backward", x, &p, true, &|x, out| {
        kernel::log_sum_exp_backward(x, Grad::overwrite(out))
    });
    let log_sum = match &row {
        Some(row) if x[row.top].is_finite() => {
            let sum = Bound::sum(&[Bound::exact(x[row.top]), logs[row.top].times::<T>(&[-1.0])], 1.0);
            Bound { peak: 0.0, ..sum }
        }
        _ => Bound::exact(sum(x.iter().map(|x| x.exp())).ln()),
    };
    on_every_backend(|| log_sum.check("log_sum_exp", kernel::log_sum_exp(&narrow::<T>(x))));
}

fn backward<T: Number>(x: &[f64], upstream: &[f64]) {
    let check = |name, expected: &[Bound], function: Backward<T>| {
        check_map(name, x, expected, false, &|x, out| function(x, &narrow(upstream), Grad::overwrite(out)));
    };
    let slope =
        |(&x, &factor): (&f64, &f64)| Bound::relative(sigmoid(x) * sigmoid(-x), 8.0).times::<T>(&[factor]);
    check(
        "sigmoid_backward",
        &x.iter().zip(upstream).map(slope).collect::<Vec<_>>(),
        kernel::sigmoid_backward,
    );
    let slopes = oracle::softmax_cross_entropy(x, upstream, 0.0).slopes;
    let slopes: Vec<_> = slopes.into_iter().map(|slope| Bound { value: -slope.value, ..slope }).collect();
    check("log_softmax_backward", &slopes, kernel::log_softmax_backward);

    let Some(row) = Softmax::new(x) else { return };
    let leads: Vec<f64> = upstream.iter().map(|factor| factor - upstream[row.top]).collect();
    let moment = |j: usize| weigh(row.logs[j].exp(), leads[j]);
    let (mean, size) =
        (sum((0..x.len()).map(moment)), sum((0..x.len()).map(|j| moment(j).abs() * row.conditions[j])));
    let reach = sum(leads.iter().map(|lead| lead.abs()));
    let slopes = each(Some(&row), x.len(), |row, j| {
        let (p, size) = (row.logs[j].exp(), (leads[j].abs() + size) * row.conditions[j]);
        let bound = Bound::new(p * (leads[j] - mean), 2.0 * ROW, p * size).magnified(2.0 + 2.0 * reach);
        if reach.is_finite() { bound.reaching(reach) } else { Bound::ANY }
    });
    check("softmax_backward", &slopes, kernel::softmax_backward);
}

/// `None` if a label is refused.
fn sigmoid_entropy<T: Number>(x: &[f64], y: &[f64], w: &[f64]) -> Option<Term> {
    let (mut losses, mut slopes) = (Vec::new(), vec![Bound::ZERO; x.len()]);
    for index in (0..x.len()).filter(|&index| w[index] != 0.0) {
        let label = Some(y[index]).filter(|label| (0.0..=1.0).contains(label))?;
        let term = oracle::sigmoid_cross_entropy(x[index], label, 0.0, 1.0);
        losses.push(term.loss.times::<T>(&[w[index]]));
        slopes[index] = term.slopes[0].times::<T>(&[w[index]]);
    }
    let loss = Bound::total(&losses);
    Some(Term { loss: loss.reaching(loss.value), slopes })
}

/// The three forms of a cross-entropy, which must all refuse if nothing is `expected`.
fn entropy<T: Number>(
    logits: &[T],
    expected: Option<Term>,
    forward: &dyn Fn(&[T]) -> Result<T>,
    fused: Fused<'_, T>,
    in_place: &dyn Fn(&mut [T]) -> Result<T>,
) {
    on_every_backend(|| {
        let (mut separate, mut replaced) = (logits.to_vec(), logits.to_vec());
        let losses =
            [forward(logits), fused(logits, Grad::overwrite(&mut separate)), in_place(&mut replaced)];
        assert_eq!(bits(&separate), bits(&replaced));
        let Some(expected) = &expected else {
            return assert!(losses.iter().all(Result::is_err) && bits(&separate) == bits(logits));
        };
        check_all("forward, fused and in place", &losses.map(Result::unwrap), &[expected.loss; 3]);
        check_all("grad", &separate, &expected.slopes);
    });
}
