//! Stack memory that costs nothing until it is used.

use crate::error::InRange;

/// Elements in a stack buffer: enough to hide the cost of a call, and little on a microcontroller.
pub(crate) const BLOCK: usize = if cfg!(hosted) { 256 } else { 4 };

/// Safe code must clear an array before it uses any of it. A short call clears only this many.
const FEW: usize = if cfg!(hosted) { 16 } else { 0 };

/// An array of any length.
pub(crate) trait Array: AsMut<[Self::Item]> {
    type Item: Copy + Default;
    const LEN: usize;
    fn cleared() -> Self;
}

impl<E: Copy + Default, const N: usize> Array for [E; N] {
    type Item = E;
    const LEN: usize = N;

    #[inline(always)]
    fn cleared() -> Self {
        [E::default(); N]
    }
}

/// Room for an `A`.
pub(crate) struct Scratch<A: Array>(State<A>);

/// So that no vector straddles two cache lines.
#[cfg_attr(simd, repr(align(64)))]
struct Aligned<A>(A);

enum State<A: Array> {
    Unused,
    Few([A::Item; FEW]),
    All(Aligned<A>),
}

pub(crate) type Buffer<E, const N: usize = BLOCK> = Scratch<[E; N]>;

impl<A: Array> Scratch<A> {
    #[inline(always)]
    pub(crate) const fn new() -> Self {
        Self(State::Unused)
    }

    /// The first `len` elements. They hold what they last held, unless `len` is longer than ever before.
    #[inline(always)]
    pub(crate) fn take(&mut self, len: usize) -> &mut [A::Item] {
        match self.0 {
            State::All(_) => {}
            State::Few(_) if len <= FEW => {}
            _ if FEW > 0 && len <= FEW => self.0 = State::Few(Array::cleared()),
            _ => self.clear_all(),
        }
        match &mut self.0 {
            State::All(all) => all.0.as_mut().part_mut(0..len),
            State::Few(few) => few.part_mut(0..len),
            State::Unused => &mut [],
        }
    }

    #[cfg_attr(hosted, inline(never))]
    #[cfg_attr(not(hosted), inline(always))]
    fn clear_all(&mut self) {
        self.0 = State::All(Aligned(A::cleared()));
    }
}
