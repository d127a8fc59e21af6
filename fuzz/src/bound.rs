//! An exact result with the error that `docs/accuracy.md` allows it.

use crate::numbers::Number;
use crate::reference::sum;
use losskit::Backend;

/// The error of a sum of any length, in epsilons of its terms' sizes.
pub const SUM: f64 = 24.0;

#[derive(Clone, Copy, Debug)]
pub struct Bound {
    pub value: f64,
    /// In epsilons. Infinite where nothing is promised.
    pub rounding: f64,
    /// In least normal numbers: what underflow may lose.
    pub floor: f64,
    /// The largest intermediate. If that nears overflow, the result may be infinite or NaN.
    pub peak: f64,
}

/// How much a finite factor can magnify.
pub fn gain(factor: f64) -> f64 {
    if factor.is_finite() { factor.abs().max(1.0) } else { 1.0 }
}

impl Bound {
    pub const ZERO: Self = Self::exact(0.0);
    pub const NAN: Self = Self::exact(f64::NAN);
    /// For what has no value, such as `inf - inf`, or is beyond the `f64` reference.
    pub const ANY: Self = Self { value: 0.0, rounding: f64::INFINITY, floor: 0.0, peak: 0.0 };

    pub const fn exact(value: f64) -> Self {
        Self { value, rounding: 0.0, floor: 0.0, peak: if value.is_finite() { value.abs() } else { 0.0 } }
    }

    /// Within `epsilons` of `size`, which is the sum of the sizes of the terms of `value`.
    pub fn new(value: f64, epsilons: f64, size: f64) -> Self {
        if value.is_finite() && size.is_finite() {
            Self { value, rounding: epsilons * size, floor: 1.0, peak: size }
        } else {
            Self::ANY
        }
    }

    pub fn relative(value: f64, epsilons: f64) -> Self {
        Self::new(value, epsilons, value.abs())
    }

    /// For a formula in which what underflows is then multiplied by `factor`.
    pub fn magnified(self, factor: f64) -> Self {
        Self { floor: self.floor * gain(factor), ..self }
    }

    pub fn reaching(self, intermediate: f64) -> Self {
        Self { peak: self.peak.max(intermediate.abs()), ..self }
    }

    pub fn is_any(self) -> bool {
        !(self.rounding.is_finite() && self.floor.is_finite())
    }

    pub fn may_overflow<T: Number>(self) -> bool {
        self.peak > T::LARGEST / 4.0
    }

    pub fn tolerance<T: Number>(self) -> f64 {
        self.rounding * T::EPSILON + self.floor * T::TINY
    }

    /// The product, formed in any order.
    pub fn times<T: Number>(self, factors: &[f64]) -> Self {
        let gains: f64 = factors.iter().copied().map(gain).product();
        let least: f64 = factors.iter().map(|factor| factor.abs().min(1.0)).product();
        let inherited = !self.value.is_finite() || factors.iter().any(|factor| factor.is_nan());
        // Factors whose product underflows may act as a zero weight.
        let vanishes = inherited && least < T::TINY;
        if self.is_any() || vanishes || factors.iter().any(|factor| factor.is_infinite()) {
            return Self::ANY;
        }
        let product: f64 = factors.iter().product();
        let value = self.value * product;
        if !value.is_finite() {
            return if inherited { Self::exact(value).reaching(gains) } else { Self::ANY };
        }
        Self {
            value,
            rounding: self.rounding * product.abs() + factors.len() as f64 * value.abs(),
            floor: (self.floor + gain(self.peak)) * gains,
            peak: gain(self.peak) * gains,
        }
    }

    /// The sum, within `epsilons` of the sizes of the terms, besides their own errors.
    pub fn sum(terms: &[Self], epsilons: f64) -> Self {
        let total = |part: fn(&Self) -> f64| terms.iter().map(part).sum::<f64>();
        let (value, peak) = (sum(terms.iter().map(|term| term.value)), total(|term| term.peak));
        if terms.iter().any(|term| term.value.is_nan()) {
            Self::NAN
        } else if terms.iter().any(|term| term.is_any()) || peak.is_infinite() {
            Self::ANY
        } else if !value.is_finite() {
            Self::exact(value).reaching(peak)
        } else {
            let rounding = total(|term| term.rounding) + epsilons * total(|term| term.value.abs());
            Self { value, rounding, floor: total(|term| term.floor), peak }
        }
    }

    /// A sum that is rescaled before it overflows, so that only its terms can.
    pub fn total(terms: &[Self]) -> Self {
        Self { peak: terms.iter().map(|term| term.peak).fold(0.0, f64::max), ..Self::sum(terms, SUM) }
    }

    /// Joins two totals.
    pub fn plus(self, other: Self) -> Self {
        Self { peak: self.peak.max(other.peak), ..Self::sum(&[self, other], 1.0) }
    }

    /// `None` for a divisor that is exactly zero.
    pub fn over<T: Number>(self, divisor: Self) -> Option<Self> {
        if divisor.value == 0.0 && divisor.tolerance::<T>() == 0.0 {
            return None;
        }
        let (value, size) = (self.value / divisor.value, divisor.value.abs());
        let doubt = divisor.tolerance::<T>() / size;
        Some(if size.is_nan() {
            Self::NAN
        } else if self.is_any() || size.is_infinite() || doubt.is_nan() || doubt > 0.25 {
            Self::ANY
        } else if !self.value.is_finite() {
            Self::exact(value).reaching(self.peak)
        } else if value.is_infinite() {
            Self::ANY
        } else {
            let rounding = 1.5 * (self.rounding / size + value.abs() * (1.0 + doubt / T::EPSILON));
            let peak = self.peak.max(value.abs() + rounding * T::EPSILON);
            Self { value, rounding, floor: 1.0 + 1.5 * self.floor / size, peak }
        })
    }

    pub fn accepts<T: Number>(self, found: f64) -> bool {
        if self.is_any() {
            true
        } else if self.value.is_nan() {
            found.is_nan()
        } else if found.is_finite() {
            (found - self.value).abs() <= self.tolerance::<T>()
        } else {
            found == self.value || self.may_overflow::<T>()
        }
    }

    #[track_caller]
    pub fn check<T: Number>(self, what: &str, found: T) {
        check_all(what, &[found], &[self]);
    }
}

#[track_caller]
pub fn check_all<T: Number>(what: &str, found: &[T], expected: &[Bound]) {
    assert_eq!(found.len(), expected.len(), "{what}: lengths");
    for (index, (&found, bound)) in found.iter().zip(expected).enumerate() {
        assert!(
            bound.accepts::<T>(found.into()),
            "{what}[{index}] on {}: found {found:?}, expected {:e} within {:e}",
            Backend::current(),
            bound.value,
            bound.tolerance::<T>()
        );
    }
}
