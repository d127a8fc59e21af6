//! The state of an evaluation: a signature, the mean regularization loss, then the head's own body.

use super::Head;
use super::signature::{FOREIGN, Signature, join};
use crate::error::{Assured, Error, ErrorKind, Result};
use crate::kernel::sum;
use crate::metric::state::{Kind, State, StateMut};
use crate::metric::{Tally, mean, merge};
use crate::operand::Real;
use core::marker::PhantomData;
use core::ops::{Deref, DerefMut};

/// Tallies before the body.
pub(super) const HEADER: usize = 3;

/// The head's signature, without its options.
#[inline(never)]
fn layout<T: Real>(head: &(impl Head<T> + ?Sized)) -> Result<Tally<T>> {
    let mut signature = Signature::new();
    head.describe(&mut signature).map(|()| signature.into_layout())
}

fn too_short(len: usize) -> Error {
    Error::integer(ErrorKind::Length, "state", len, "the head's `state_len` tallies")
}

/// Checks that `state` has the head's layout or is unused. Returns the regularization sums and the body.
#[inline(never)]
pub(super) fn open<'a, T: Real>(
    head: &(impl Head<T> + ?Sized),
    state: &'a [Tally<T>],
) -> Result<(&'a mean::Sums<T>, &'a [Tally<T>])> {
    let layout = layout(head)?;
    Error::check_length("state", state.len(), head.state_len())?;
    let ([own, regularization @ ..], body) = state.split_first_chunk::<HEADER>().ok_or(FOREIGN)?;
    join(*own, layout).map(|_| (regularization, body))
}

/// State that a batch may be added to.
pub(crate) struct Opened<'a, T> {
    /// Where the head's signature goes, and that signature. A member of a multi-head has neither.
    mark: Option<(&'a mut Tally<T>, Tally<T>)>,
    body: &'a mut [Tally<T>],
}

impl<'a, T: Real> Opened<'a, T> {
    #[inline(always)]
    pub(super) fn new(head: &(impl Head<T> + ?Sized), state: &'a mut [Tally<T>]) -> Result<Self> {
        let signature = signature_for(head, state)?;
        let (own, body) =
            state.split_first_chunk_mut::<HEADER>().map(|([own, ..], body)| (own, body)).unzip();
        Ok(Self { mark: own.map(|own| (own, signature)), body: body.assured() })
    }

    #[inline(always)]
    pub(super) fn of_member(body: &'a mut [Tally<T>]) -> Self {
        Self { mark: None, body }
    }

    /// Marks the state as the head's, for a batch that can no longer be refused, and returns the body.
    #[inline]
    pub(super) fn accept(&mut self) -> &mut &'a mut [Tally<T>] {
        if let Some((own, signature)) = self.mark.take() {
            *own = signature;
        }
        &mut self.body
    }
}

/// The head's signature, if `state` may take it.
#[inline(never)]
fn signature_for<T: Real>(head: &(impl Head<T> + ?Sized), state: &[Tally<T>]) -> Result<Tally<T>> {
    let (mut layout, mut options) = (Signature::new(), Signature::new());
    head.describe(&mut layout)?;
    head.describe_options(&mut options, false);
    sign(state, head.state_len(), [layout, options])
}

/// The part of [`signature_for`] that is the same for every head.
#[inline(never)]
fn sign<T: Real>(state: &[Tally<T>], len: usize, [layout, options]: [Signature; 2]) -> Result<Tally<T>> {
    Error::check_length("state", state.len(), len)?;
    join(*state.first().ok_or(FOREIGN)?, options.into_options(layout.into_layout()))
}

/// The state of a [`Head`]'s evaluation, to merge, clear, [save](crate::saved) or serialize.
///
/// `S` is its memory: an array, slice or `Vec` of [`state_len`](Head::state_len) tallies. It
/// dereferences to them. It remembers which kind of head, with which options, has filled it.
///
/// ```
/// use losskit::head::{Evaluation, Head, Metric, Regression};
/// use losskit::{Labels, Weights, metric::Tally};
/// const HEAD: Regression<f32> = Regression::new(1);
/// let mut host = Evaluation::new([Tally::ZERO; HEAD.state_len()]);
/// for label in [1.0, 3.0] {
///     let mut device = Evaluation::new([Tally::ZERO; HEAD.state_len()]);
///     HEAD.evaluate(&[0.0], Labels::dense(&[label]), Weights::ONE, &mut device)?;
///     device.add_regularization(&[0.25, 0.5])?;
///     host.merge(&device)?;
/// }
/// assert_eq!(HEAD.metric(&host, Metric::LabelMean)?, Some(2.0));
/// assert_eq!(HEAD.metric(&host, Metric::RegularizationLoss)?, Some(0.75));
/// host.clear();
/// assert_eq!(HEAD.metric(&host, Metric::LabelMean)?, None);
/// # Ok::<(), losskit::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Evaluation<T, S> {
    tallies: S,
    number: PhantomData<T>,
}

impl<T: Real, S: AsRef<[Tally<T>]>> Evaluation<T, S> {
    /// State that holds what `tallies` holds: fill them with [`Tally::ZERO`] to start.
    pub const fn new(tallies: S) -> Self {
        Self { tallies, number: PhantomData }
    }
}

impl<T: Real, S: AsMut<[Tally<T>]>> Evaluation<T, S> {
    /// Adds what `other` has seen. This needs no head.
    ///
    /// # Errors
    /// If the two belong to heads with different options.
    pub fn merge(&mut self, other: &[Tally<T>]) -> Result<()> {
        let tallies = self.tallies.as_mut();
        Error::check_length("state", other.len(), tallies.len())?;
        let ([own, into @ ..], [signature, from @ ..]) = (tallies, other) else { return Err(too_short(0)) };
        *own = join(*own, *signature)?;
        merge(into, from);
        Ok(())
    }

    /// Records the regularization losses of one batch. The mean of their sums is then reported as
    /// [`RegularizationLoss`](super::Metric::RegularizationLoss).
    ///
    /// # Errors
    /// If the state is too short for any head.
    pub fn add_regularization(&mut self, losses: &[T]) -> Result<()> {
        let tallies = self.tallies.as_mut();
        let error = too_short(tallies.len());
        let [_, regularization @ ..] = tallies.first_chunk_mut::<HEADER>().ok_or(error)?;
        mean::add_one(regularization, sum(losses), T::ONE);
        Ok(())
    }

    /// Starts again.
    pub fn clear(&mut self) {
        self.tallies.as_mut().fill(Tally::ZERO);
    }
}

impl<T, S: AsRef<[Tally<T>]>> Deref for Evaluation<T, S> {
    type Target = [Tally<T>];

    fn deref(&self) -> &[Tally<T>] {
        self.tallies.as_ref()
    }
}

impl<T, S: AsRef<[Tally<T>]> + AsMut<[Tally<T>]>> DerefMut for Evaluation<T, S> {
    fn deref_mut(&mut self) -> &mut [Tally<T>] {
        self.tallies.as_mut()
    }
}

impl<T: Real, S: AsRef<[Tally<T>]>> State for Evaluation<T, S> {
    type Number = T;
    const KIND: Kind = Kind::Head;

    fn tallies(&self) -> &[Tally<T>] {
        self
    }
}

impl<T: Real, S: AsRef<[Tally<T>]> + AsMut<[Tally<T>]>> StateMut for Evaluation<T, S> {
    fn tallies_mut(&mut self) -> &mut [Tally<T>] {
        self
    }
}

#[cfg(feature = "serde")]
crate::metric::saved::travels!(Evaluation<S>, |_: crate::metric::Setting<T>, tallies: S| {
    let Some(([signature, ..], body)) = tallies.as_ref().split_first_chunk::<HEADER>() else {
        return Err(too_short(tallies.as_ref().len()));
    };
    let unsigned = *signature == Tally::ZERO && body.iter().any(|tally| *tally != Tally::ZERO);
    if unsigned || !super::signature::is_well_formed(*signature) {
        return Err(Error::new(
            ErrorKind::InvalidOption,
            "state",
            "does not start with the signature of a head",
        ));
    }
    Ok(Self::new(tallies))
});
