//! The unit of all metric state.

use crate::error::{Error, ErrorKind, Result};
use crate::loss::weighted_mean;
use crate::math::Total;
use crate::operand::Real;

/// The most tallies in a state that this crate allocates, saves or loads: 2²², or 48 MiB in `f32`.
/// State on your own memory has no limit.
pub const MAX_TALLIES: usize = 1 << 22;

/// One running sum of a metric. It is kept in two floats, so in `f32` it counts exactly up to 2⁴⁸,
/// and it is rescaled before it overflows. All bytes zero is an empty one.
///
/// You name it only to provide memory.
///
/// ```
/// use losskit::metric::{ConfusionMatrix, Tally};
/// let matrix = ConfusionMatrix::new([Tally::<f32>::ZERO; 3 * 3])?;
/// assert_eq!(matrix.classes(), 3);
/// # Ok::<(), losskit::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tally<T>(pub(crate) Total<T>);

impl<T: Real> Tally<T> {
    /// The sum of nothing.
    pub const ZERO: Self = Self::of(T::ZERO);

    pub(crate) const fn of(value: T) -> Self {
        Self(Total::of(value))
    }

    /// The sum with the digits that one float would lose, if it is a whole number up to 2⁴⁸.
    pub(super) fn count(self) -> Option<u64> {
        // In two halves, since an index may have only 32 bits.
        let whole = |value: T| {
            let (size, unit) = (value.abs(), T::from(16_777_216.0));
            let high = (size / unit).at_most(unit).to_index() as i32;
            let rest = size - T::from_small_integer(high) * unit;
            let low = rest.at_most(unit).to_index() as i32;
            let count = (i64::from(high) << 24) + i64::from(low);
            (T::from_small_integer(low) == rest).then_some(if value < T::ZERO { -count } else { count })
        };
        let count = u64::try_from(whole(self.0.sum)? + whole(self.0.error)?).ok()?;
        (!self.0.shrunk && count <= 1 << 48).then_some(count)
    }

    pub(crate) fn add(&mut self, total: Total<T>) {
        if !total.is_zero() {
            self.0 = self.0.merge(total);
        }
    }
}

pub(crate) fn merge<T: Real>(into: &mut [Tally<T>], from: &[Tally<T>]) {
    into.iter_mut().zip(from).for_each(|(into, from)| into.add(from.0));
}

/// Refuses to merge metrics whose settings differ.
pub(super) fn check_same<S: PartialEq>(name: &'static str, own: S, other: S) -> Result<()> {
    if own == other {
        Ok(())
    } else {
        Err(Error::new(ErrorKind::InvalidOption, name, "differs between the metrics to merge"))
    }
}

pub(crate) fn ratio<T: Real>(part: Total<T>, whole: Total<T>) -> Option<T> {
    (!whole.is_zero()).then(|| weighted_mean(part, whole))
}
