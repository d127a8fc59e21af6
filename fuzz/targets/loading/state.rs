//! Saved metric state, in JSON and in postcard. What loads can be read, merged and saved again.

use crate::{Damage, capped, damage};
use arbitrary::Arbitrary;
use losskit::head::{Evaluation, Head, MultiClass};
use losskit::metric::{
    Accuracy, Auc, Calibration, ClassDistribution, ConfusionMatrix, Mean, ModelComparison, Perplexity,
    PrecisionRecall, Tally, TopKAccuracy,
};
use losskit::{Labels, Weights};
use losskit_fuzz::input::Float;
use serde::{Serialize, Serializer, de::DeserializeOwned};
use std::fmt::Debug;

#[derive(Arbitrary, Debug)]
pub struct Case {
    json: bool,
    version_one: bool,
    kind: Kind,
    lie: Option<Lie>,
    setting: Float,
    tallies: Vec<Entry<Float>>,
    damage: Vec<Damage>,
    axis: Option<i8>,
    ignored: Option<i64>,
}

#[derive(Arbitrary, Clone, Copy, Debug)]
enum Lie {
    Version(u32),
    Kind(Kind),
    Length(u64),
    Precision(u8),
    Count(u8),
}

/// The format, written out a second time so that it can hold what no metric would save.
#[derive(Clone, Debug, PartialEq, Serialize)]
struct Record {
    format_version: u32,
    kind: Kind,
    length: u64,
    precision: u8,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "bare")]
    setting: Option<Option<f32>>,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "bare")]
    shared_setting: Option<Option<Setting>>,
    tallies: Vec<Entry<f32>>,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "bare")]
    axis: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "bare")]
    ignore_label: Option<Option<i64>>,
}

/// The outer `Option` only says which version has the field, so it is not written.
fn bare<V: Serialize, Z: Serializer>(field: &Option<V>, output: Z) -> Result<Z::Ok, Z::Error> {
    field.as_ref().unwrap().serialize(output)
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Setting {
    Exact(f32),
}

#[derive(Arbitrary, Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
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

#[derive(Arbitrary, Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case", bound = "F: Debug + Serialize")]
enum Entry<F> {
    Zero,
    Sum(F, F),
    Scaled(F, F),
    Infinity,
    NegativeInfinity,
    Nan,
    SumText(Text<F>, Text<F>),
    ScaledText(Text<F>, Text<F>),
}

#[derive(Arbitrary, Clone, Copy, Debug, PartialEq)]
struct Text<F>(F);

impl<F: Debug> Serialize for Text<F> {
    fn serialize<Z: Serializer>(&self, output: Z) -> Result<Z::Ok, Z::Error> {
        output.serialize_str(&format!("{:?}", self.0))
    }
}

impl Entry<Float> {
    fn get(self) -> Entry<f32> {
        let single = |value: Float| value.get::<f32>() as f32;
        match self {
            Self::Zero => Entry::Zero,
            Self::Sum(sum, error) => Entry::Sum(single(sum), single(error)),
            Self::Scaled(sum, error) => Entry::Scaled(single(sum), single(error)),
            Self::Infinity => Entry::Infinity,
            Self::NegativeInfinity => Entry::NegativeInfinity,
            Self::Nan => Entry::Nan,
            Self::SumText(sum, error) => Entry::SumText(Text(single(sum.0)), Text(single(error.0))),
            Self::ScaledText(sum, error) => Entry::ScaledText(Text(single(sum.0)), Text(single(error.0))),
        }
    }
}

const HEAD: MultiClass<f32> = MultiClass::new(2).with_confusion_matrix();
type Tallies = Vec<Tally<f32>>;

/// The first tally of `HEAD`'s state.
fn signature(version_one: bool) -> Entry<f32> {
    let mut state = HEAD.evaluation().unwrap();
    HEAD.evaluate(&[0.0; 2], Labels::classes(&[0]), Weights::ONE, &mut state).unwrap();
    let saved = serde_json::to_value(state).unwrap();
    let part = |index: usize| saved["tallies"][0]["sum_text"][index].as_str().unwrap().parse().unwrap();
    Entry::Sum(part(0), if version_one { 0.0 } else { part(1) })
}

impl Case {
    pub fn check(&self) {
        macro_rules! check {
            ($len:expr, $kind:ty, |$metric:ident| $read:expr) => {
                self.check_as::<$kind>($len, |$metric| {
                    drop(format!("{:?}", $read));
                    assert_eq!(format!("{:?}", $metric.merge(&$metric.clone())).find("Err"), None);
                    drop(format!("{:?}", $read));
                })
            };
        }
        match self.kind {
            Kind::Head => check!(HEAD.state_len(), Evaluation<f32, Tallies>, |state| {
                (HEAD.report(state).map(|report| report.to_string()), HEAD.confusion_matrix(state).is_ok())
            }),
            Kind::Mean => check!(2, Mean<f32>, |metric| metric.value()),
            Kind::Perplexity => check!(2, Perplexity<f32>, |metric| metric.value()),
            Kind::Accuracy => check!(2, Accuracy<f32>, |metric| metric.value()),
            Kind::TopKAccuracy => check!(2, TopKAccuracy<f32>, |metric| metric.value()),
            Kind::PrecisionRecall => check!(4, PrecisionRecall<f32>, |metric| {
                [metric.precision(), metric.recall(), metric.accuracy_baseline()]
            }),
            Kind::Calibration => {
                check!(6, Calibration<f32, Tallies>, |metric| (metric.error(), metric.bin(1)))
            }
            Kind::ModelComparison => check!(8, ModelComparison<f32>, |metric| {
                (metric.perplexity(), metric.kl_divergence(), metric.top1_agreement())
            }),
            Kind::Auc => check!(400, Auc<f32>, |metric| metric.roc()),
            Kind::ConfusionMatrix => check!(9, ConfusionMatrix<f32, Tallies>, |matrix| matrix.to_string()),
            Kind::ClassDistribution => check!(3, ClassDistribution<f32, [Tally<f32>; 3]>, |metric| {
                metric.probabilities(&mut [0.0; 3])
            }),
        }
    }

    fn save(&self, value: &impl Serialize) -> Vec<u8> {
        if self.json { serde_json::to_vec(value).unwrap() } else { postcard::to_allocvec(value).unwrap() }
    }

    fn load<M: DeserializeOwned>(&self, bytes: &[u8]) -> Result<M, String> {
        capped(bytes.len(), || match self.json {
            true => serde_json::from_slice(bytes).map_err(|error| error.to_string()),
            false => postcard::from_bytes(bytes).map_err(|error| error.to_string()),
        })
    }

    /// The record, and whether it is valid.
    fn record(&self, len: usize) -> (Record, bool) {
        let mut tallies: Vec<_> = self.tallies.iter().map(|entry| entry.get()).collect();
        if self.kind == Kind::Head {
            tallies.insert(0, signature(self.version_one));
        }
        tallies.resize(len, Entry::Zero);
        let value = self.setting.get::<f32>() as f32;
        let (setting, valid) = match self.kind {
            Kind::TopKAccuracy => {
                (Some(value), value.fract() == 0.0 && (1.0..=16_777_216.0).contains(&value))
            }
            Kind::PrecisionRecall => (Some(value), value > 0.0 && value < 1.0),
            Kind::ClassDistribution => (Some(value), value > 0.0 && value.is_finite()),
            _ => (None, true),
        };
        let is_sum = |sum: f32, error: f32| sum.is_finite() && error.abs() <= sum.abs() * f32::EPSILON;
        let well_formed = tallies.iter().all(|entry| match *entry {
            Entry::Sum(sum, error) | Entry::Scaled(sum, error) => is_sum(sum, error),
            Entry::SumText(sum, error) | Entry::ScaledText(sum, error) => self.json && is_sum(sum.0, error.0),
            _ => true,
        });
        let axis = self.axis.map_or(-1, i64::from);
        let has_axis = matches!(
            self.kind,
            Kind::Perplexity
                | Kind::TopKAccuracy
                | Kind::ConfusionMatrix
                | Kind::Calibration
                | Kind::ModelComparison
        );
        let can_ignore = !matches!(self.kind, Kind::Head | Kind::Mean);
        let has_options =
            self.version_one || ((has_axis || axis == -1) && (can_ignore || self.ignored.is_none()));
        let honest = Record {
            format_version: if self.version_one { 1 } else { 2 },
            kind: self.kind,
            length: len as u64,
            precision: 32,
            setting: self.version_one.then_some(setting),
            shared_setting: (!self.version_one).then_some(setting.map(Setting::Exact)),
            tallies,
            axis: (!self.version_one).then_some(axis),
            ignore_label: (!self.version_one).then_some(self.ignored),
        };
        let mut record = honest.clone();
        match self.lie {
            // The other known version is no lie about a record without a setting.
            Some(Lie::Version(1 | 2)) => {}
            Some(Lie::Version(version)) => record.format_version = version,
            Some(Lie::Kind(kind)) => record.kind = kind,
            Some(Lie::Length(length)) => record.length = length,
            Some(Lie::Precision(bits)) => record.precision = bits,
            Some(Lie::Count(count)) => record.tallies.resize(count.into(), Entry::Zero),
            None => {}
        }
        let valid = valid && has_options && well_formed && record == honest;
        (record, valid)
    }

    fn check_as<M: Debug + Serialize + DeserializeOwned>(&self, len: usize, exercise: fn(&mut M)) {
        let (record, valid) = self.record(len);
        let loaded = self.load::<M>(&damage(self.save(&record), &self.damage));
        assert!(!self.damage.is_empty() || loaded.is_ok() == valid, "{record:?} gave {loaded:?}");
        let Ok(mut metric) = loaded else { return };
        exercise(&mut metric);
        let saved = self.save(&metric);
        let again =
            self.load::<M>(&saved).unwrap_or_else(|error| panic!("{metric:?} does not load: {error}"));
        assert_eq!(self.save(&again), saved);
    }
}
