//! Results by name.

use super::Key;
use crate::operand::Real;
use core::fmt;
use std::collections::BTreeMap;
use std::string::{String, ToString};

/// The results of a head by key, from [`Head::report`](super::Head::report). It prints as a table,
/// with four decimals unless the format asks for another number.
///
/// ```
/// use losskit::{Labels, Weights, head::{Head, MultiClass}};
/// let head = MultiClass::new(3);
/// let mut state = head.evaluation()?;
/// head.evaluate(&[0.0_f32, 0.0, 0.0], Labels::classes(&[0]), Weights::ONE, &mut state)?;
/// let report = head.report(&state)?;
/// assert_eq!(report.get("accuracy"), Some(1.0));
/// assert_eq!(format!("{report:.2}"), "accuracy      1.00\naverage_loss  1.10\n");
/// # Ok::<(), losskit::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report<T>(BTreeMap<String, Option<T>>);

impl<T: Real> Report<T> {
    pub(super) fn insert(&mut self, key: &Key<'_, T>, value: Option<T>) {
        self.0.insert(key.to_string(), value);
    }

    /// One result; `None` if it is undefined, or there is no such key.
    pub fn get(&self, key: &str) -> Option<T> {
        *self.0.get(key)?
    }

    /// Every key, in alphabetical order, with its result or `None` if that is undefined.
    pub fn iter(&self) -> impl Iterator<Item = (&str, Option<T>)> {
        self.0.iter().map(|(key, value)| (key.as_str(), *value))
    }
}

impl<T> From<Report<T>> for BTreeMap<String, Option<T>> {
    fn from(report: Report<T>) -> Self {
        report.0
    }
}

impl<T: Real> fmt::Display for Report<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = self.0.keys().map(|key| key.chars().count()).max().unwrap_or(0);
        let decimals = f.precision().unwrap_or(4);
        for (key, value) in self.iter() {
            // Padded by hand, since a format's width is limited and a head's name is not.
            write!(f, "{key}{}", " ".repeat(width + 2 - key.chars().count()))?;
            match value.map(Into::<f64>::into) {
                Some(value) => writeln!(f, "{value:.decimals$}")?,
                None => writeln!(f, "undefined")?,
            }
        }
        Ok(())
    }
}
