//! What every saved form keeps of a metric: what it is, its options, and its tallies.

use super::{
    Accuracy, Auc, Calibration, ClassDistribution, ConfusionMatrix, Mean, ModelComparison, Perplexity,
    PrecisionRecall, Setting, Tally, TopKAccuracy,
};
use crate::operand::{LAST_AXIS, Real};

/// What a state is the state of. Binary formats number the variants, so new ones go last.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(rename_all = "snake_case"))]
pub(crate) enum Kind {
    Head,
    Mean,
    Perplexity,
    Accuracy,
    TopKAccuracy,
    PrecisionRecall,
    Auc,
    ConfusionMatrix,
    ClassDistribution,
    Calibration,
    ModelComparison,
}

/// How a metric reads its batches. It has some of these as fields of the same names.
#[derive(Clone, Copy)]
pub(crate) struct Options {
    pub(crate) axis: isize,
    pub(crate) ignored: Option<i64>,
}

impl Options {
    pub(crate) const DEFAULT: Self = Self { axis: LAST_AXIS, ignored: None };
}

/// A metric, as it is saved.
pub(crate) trait State {
    type Number: Real;
    const KIND: Kind;

    fn tallies(&self) -> &[Tally<Self::Number>];

    fn setting(&self) -> Option<Setting<Self::Number>> {
        None
    }

    fn options(&self) -> Options {
        Options::DEFAULT
    }
}

/// A metric whose tallies can be replaced.
pub(crate) trait StateMut: State {
    fn tallies_mut(&mut self) -> &mut [Tally<Self::Number>];
}

/// Implements both traits for a metric with a field `tallies`, and the listed fields of [`Options`].
macro_rules! state {
    ($name:ident $(<$memory:ident>)?, [$($option:ident),*], |$metric:pat_param| $setting:expr) => {
        impl<T: Real $(, $memory: AsRef<[Tally<T>]>)?> State for $name<T $(, $memory)?> {
            type Number = T;
            const KIND: Kind = Kind::$name;

            fn tallies(&self) -> &[Tally<T>] {
                self.tallies.as_ref()
            }

            fn setting(&self) -> Option<Setting<T>> {
                let $metric = self;
                $setting
            }

            #[allow(clippy::needless_update, reason = "most metrics lack an option")]
            fn options(&self) -> Options {
                Options { $($option: self.$option,)* ..Options::DEFAULT }
            }
        }

        impl<T: Real $(, $memory: AsRef<[Tally<T>]> + AsMut<[Tally<T>]>)?> StateMut for $name<T $(, $memory)?> {
            fn tallies_mut(&mut self) -> &mut [Tally<T>] {
                self.tallies.as_mut()
            }
        }
    };
}

state!(Mean, [], |_| None);
state!(Perplexity, [axis, ignored], |_| None);
state!(Accuracy, [ignored], |_| None);
state!(Auc, [ignored], |_| None);
state!(TopKAccuracy, [axis, ignored], |metric| Some(Setting::exact(T::from_count(metric.k as u64))));
state!(PrecisionRecall, [ignored], |metric| Some(metric.threshold));
state!(ConfusionMatrix<S>, [axis, ignored], |_| None);
state!(ClassDistribution<S>, [ignored], |metric| Some(metric.smoothing));
state!(Calibration<S>, [axis, ignored], |_| None);
state!(ModelComparison, [axis, ignored], |_| None);
