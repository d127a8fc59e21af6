//! Structured input. Few bytes give a valid call; more can put any bits anywhere.

use crate::numbers::{Number, uniform};
use arbitrary::Arbitrary;
use losskit::{Backend, Reduction};

/// Any bits, with round and extreme numbers made likely.
#[derive(Arbitrary, Clone, Copy, Debug)]
pub enum Float {
    Sixteenths(u8),
    Integer(i8),
    Extreme { index: u8, negative: bool },
    Single(f32),
    Double(f64),
}

impl Float {
    /// A value that `T` holds exactly.
    pub fn get<T: Number>(self) -> f64 {
        let extremes = [
            0.0,
            f64::INFINITY,
            f64::NAN,
            T::LARGEST,
            T::LARGEST / 2.0,
            T::LARGEST.sqrt(),
            T::LARGEST.ln(),
            T::TINY,
            T::TINY.ln(),
            T::TINY * T::EPSILON,
            T::EPSILON,
            1.0 - T::EPSILON,
        ];
        let value = match self {
            Self::Sixteenths(count) => f64::from(count % 17) / 16.0,
            Self::Integer(value) => value.into(),
            Self::Extreme { index, negative } => {
                extremes[usize::from(index) % extremes.len()] * if negative { -1.0 } else { 1.0 }
            }
            Self::Single(value) => value.into(),
            Self::Double(value) => value,
        };
        T::of(value).into()
    }
}

/// A recipe for any number of floats.
#[derive(Arbitrary, Clone, Debug)]
pub struct Values {
    background: Background,
    spots: Vec<(u16, Float)>,
}

#[derive(Arbitrary, Clone, Debug)]
enum Background {
    Noise(u8),
    Whole(u8),
    Cycle(Vec<Float>),
}

impl Values {
    /// Where the input says nothing else, they are in `[low, high]`.
    pub fn fill<T: Number>(&self, len: usize, low: f64, high: f64) -> Vec<f64> {
        let mut values: Vec<f64> = match &self.background {
            Background::Noise(seed) => uniform((*seed).into(), len, low, high),
            Background::Whole(seed) => {
                uniform((*seed).into(), len, low, high).into_iter().map(f64::round).collect()
            }
            Background::Cycle(cycle) if cycle.is_empty() => vec![high; len],
            Background::Cycle(cycle) => {
                cycle.iter().cycle().take(len).map(|value| value.get::<T>()).collect()
            }
        };
        for &(place, value) in &self.spots {
            if let Some(place) = usize::from(place).checked_rem(len) {
                values[place] = value.get::<T>();
            }
        }
        values
    }

    /// Where the input says nothing else, they are in `0..classes`.
    pub fn ids(&self, len: usize, classes: usize) -> Vec<i64> {
        self.fill::<f64>(len, 0.0, classes as f64 - 1.0).into_iter().map(|id| id.round() as i64).collect()
    }
}

/// Mostly short, since time goes with it.
#[derive(Arbitrary, Clone, Copy, Debug)]
pub struct Length(u8);

impl Length {
    pub fn get(self) -> usize {
        // Around the driver's block and the metrics' staging.
        const LONG: [usize; 8] = [127, 129, 255, 256, 257, 273, 513, 1025];
        match usize::from(self.0) {
            code @ ..180 => (code + 1) % 6,
            code @ ..248 => code - 174,
            code => LONG[code - 248],
        }
    }
}

/// Up to six axes and 2200 elements.
#[derive(Arbitrary, Clone, Copy, Debug)]
pub struct Shape {
    rank: u8,
    sizes: [Length; 6],
}

impl Shape {
    pub fn get(self) -> Vec<usize> {
        let rank = [2, 2, 2, 2, 1, 1, 3, 3, 0, 4, 5, 6][usize::from(self.rank % 12)];
        let mut room = 2200;
        let fit = |size: &Length| {
            let size = size.get().min(room);
            room /= size.max(1);
            size
        };
        self.sizes[..rank].iter().map(fit).collect()
    }
}

#[derive(Arbitrary, Clone, Copy, Debug)]
pub enum Mean {
    Sum,
    ByWeight,
    ByNonzero,
    ByCount,
    By(Float),
}

impl Mean {
    pub fn get<T: Number>(self) -> Reduction<T> {
        match self {
            Self::Sum => Reduction::Sum,
            Self::ByWeight => Reduction::MeanByWeight,
            Self::ByNonzero => Reduction::MeanByNonzero,
            Self::ByCount => Reduction::MeanByCount,
            Self::By(divisor) => Reduction::DivideBy(T::of(divisor.get::<T>())),
        }
    }

    pub fn is_valid<T: Number>(self) -> bool {
        !matches!(self, Self::By(divisor) if !divisor.get::<T>().is_finite())
    }
}

/// One of the backends that this CPU has.
#[derive(Arbitrary, Clone, Copy, Debug)]
pub struct AnyBackend(u8);

impl AnyBackend {
    pub fn run(self, task: impl FnOnce()) {
        Backend::available().nth(usize::from(self.0) % Backend::available().count()).unwrap().run(task);
    }
}

/// To compare results exactly. All NaNs are one.
pub fn bits<T: Number>(values: &[T]) -> Vec<u64> {
    let canonical = |value: f64| if value.is_nan() { f64::NAN } else { value };
    values.iter().map(|&value| canonical(value.into()).to_bits()).collect()
}
