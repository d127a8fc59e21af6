//! Metric state as a part: the fields of the record that `serde` saves, at fixed places.

use super::part::{
    DESCRIPTION, Load, Part, PartMut, Save, Source, Tallies, TalliesMut, Target, compare_description,
    type_code,
};
use super::refusal::Refusal;
use super::stream::Stream;
use crate::head::Evaluation;
use crate::metric::case::{Case, from_bits, to_bits};
use crate::metric::state::{Kind, Options, State, StateMut};
use crate::metric::{
    Accuracy, Auc, Calibration, ClassDistribution, ConfusionMatrix, Mean, ModelComparison, Perplexity,
    PrecisionRecall, Tally, TopKAccuracy,
};
use crate::operand::Real;

/// Words between the description and the tallies.
const OPTION_WORDS: usize = 6;

fn code<M: State>() -> u32 {
    u32::from(type_code(b't', size_of::<M::Number>())) | (M::KIND as u32) << 16
}

fn option_words<M: State>(metric: &M) -> [u32; OPTION_WORDS] {
    let Options { axis, ignored } = metric.options();
    let (setting, label) = (metric.setting().map_or(0, |own| to_bits(own.value)), ignored.unwrap_or(0));
    // No tensor has an axis so far out that this would hide a difference.
    let axis = axis.clamp(i16::MIN.into(), i16::MAX.into());
    [
        axis as u32,
        ignored.is_some().into(),
        label as u32,
        (label >> 32) as u32,
        setting as u32,
        (setting >> 32) as u32,
    ]
}

fn write_real<T: Real>(stream: &mut Stream<'_>, value: T) {
    stream.write_word(to_bits(value) as u32);
    if size_of::<T>() == size_of::<u64>() {
        stream.write_word((to_bits(value) >> 32) as u32);
    }
}

fn read_real<T: Real>(stream: &mut Stream<'_>) -> T {
    let low = stream.read_word();
    let high = if size_of::<T>() == size_of::<u64>() { stream.read_word() } else { 0 };
    from_bits(u64::from(high) << 32 | u64::from(low))
}

#[inline(never)]
fn write_tallies<T: Real>(stream: &mut Stream<'_>, tallies: &[Tally<T>]) {
    for tally in tallies {
        let (case, sum, error) = tally.to_case();
        stream.write_byte(case as u8);
        write_real(stream, sum);
        write_real(stream, error);
    }
}

#[inline(never)]
fn read_tally<T: Real>(stream: &mut Stream<'_>) -> Option<Tally<T>> {
    let (case, sum, error) = (stream.read_byte(), read_real(stream), read_real(stream));
    Tally::from_case(Case::numbered(case)?, sum, error)
}

/// Whether two signatures of heads agree in all that both know, as `head::signature::join` asks.
fn agree<T: Real>(Tally(own): Tally<T>, Tally(other): Tally<T>) -> bool {
    let agree = |own: u64, other: u64| own == 0 || other == 0 || own == other;
    agree(to_bits(own.sum), to_bits(other.sum)) && agree(to_bits(own.error), to_bits(other.error))
}

impl<M: State> Tallies for M {
    fn saved_len(&self) -> usize {
        DESCRIPTION + 4 * OPTION_WORDS + self.tallies().len() * (1 + 2 * size_of::<M::Number>())
    }

    fn write(&self, stream: &mut Stream<'_>) {
        stream.write_words(&[code::<M>(), self.tallies().len() as u32]);
        stream.write_words(&option_words(self));
        write_tallies(stream, self.tallies());
    }

    fn compare(&self, stream: &mut Stream<'_>) -> Option<Refusal> {
        if let Some(difference) = compare_description(stream, code::<M>(), self.tallies().len()) {
            return Some(difference);
        }
        if !stream.read_matches(&option_words(self)) {
            return Some(Refusal::Options);
        }
        self.tallies().iter().enumerate().find_map(|(index, &own)| match read_tally(stream) {
            Some(saved) => {
                (M::KIND == Kind::Head && index == 0 && !agree(own, saved)).then_some(Refusal::Options)
            }
            None => Some(Refusal::Encoding),
        })
    }
}

impl<M: StateMut> TalliesMut for M {
    fn read(&mut self, stream: &mut Stream<'_>) {
        stream.skip_to(stream.position.saturating_add(DESCRIPTION + 4 * OPTION_WORDS));
        // Only storage that has changed since the comparison holds a bad tally, and the checksum then fails.
        self.tallies_mut().iter_mut().for_each(|tally| *tally = read_tally(stream).unwrap_or(Tally::ZERO));
    }
}

macro_rules! metrics {
    ($($name:ident $(<$memory:ident>)?),*) => {$(
        impl<T: Real $(, $memory: AsRef<[Tally<T>]>)?> Save for $name<T $(, $memory)?> {}
        impl<T: Real $(, $memory: AsRef<[Tally<T>]>)?> Source for $name<T $(, $memory)?> {
            fn part(&self) -> Part<'_> {
                Part::Metric(self)
            }
        }

        impl<T: Real $(, $memory: AsRef<[Tally<T>]> + AsMut<[Tally<T>]>)?> Load for $name<T $(, $memory)?> {}
        impl<T: Real $(, $memory: AsRef<[Tally<T>]> + AsMut<[Tally<T>]>)?> Target for $name<T $(, $memory)?> {
            fn part_mut(&mut self) -> PartMut<'_> {
                PartMut::Metric(self)
            }
        }
    )*};
}

metrics!(Mean, Perplexity, Accuracy, Auc, TopKAccuracy, PrecisionRecall, ModelComparison);
metrics!(ConfusionMatrix<S>, ClassDistribution<S>, Calibration<S>, Evaluation<S>);
