//! Names, reports and adds up the terms of one side's loss.

use super::{Result, Side};
use crate::model::{BoxError, Network};
use crate::operand::Real;
use core::fmt;
use std::borrow::ToOwned;
use std::boxed::Box;
use std::string::String;

pub(super) struct TermSum<'a, T> {
    /// Reused, so that naming a term does not allocate.
    name: String,
    /// Which half of a CycleGAN the terms belong to.
    pub(super) prefix: &'static str,
    pub(super) side: Side,
    pub(super) total: T,
    report: &'a mut dyn FnMut(&str, T),
}

impl<T: Real> TermSum<'_, T> {
    /// Has `fill` add the terms, then reports and returns their sum.
    pub(super) fn collect(
        name: &mut String,
        side: Side,
        report: &mut dyn FnMut(&str, T),
        fill: impl FnOnce(&mut TermSum<'_, T>) -> Result<()>,
    ) -> Result<T> {
        let mut sum = TermSum { name: core::mem::take(name), prefix: "", side, total: T::ZERO, report };
        fill(&mut sum)?;
        let total = sum.total;
        sum.prefix = "";
        sum.add(&["total"], || Ok(total))?;
        *name = sum.name;
        Ok(total)
    }

    /// Adds the value of `term`, or puts its name on its error.
    pub(super) fn add(&mut self, path: &[&str], term: impl FnOnce() -> Result<T>) -> Result<()> {
        self.name.clear();
        self.name.extend([self.prefix, self.side.name()]);
        self.name.extend(path.iter().flat_map(|&part| ["/", part]));
        let value = term().map_err(|error| within(&self.name, error))?;
        self.total = self.total + value;
        (self.report)(&self.name, value);
        Ok(())
    }

    pub(super) fn add_regularization(&mut self, network: &mut dyn Network<T>) -> Result<()> {
        network.regularize().transpose().map_or(Ok(()), |value| self.add(&["regularization"], || value))
    }
}

/// Says which term or network `error` arose in, and keeps it as the source.
pub(super) fn within(place: &str, error: impl Into<BoxError>) -> BoxError {
    Box::new(Within { place: place.to_owned(), error: error.into() })
}

#[derive(Debug)]
struct Within {
    place: String,
    error: BoxError,
}

impl fmt::Display for Within {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.place, self.error)
    }
}

impl core::error::Error for Within {
    fn source(&self) -> Option<&(dyn core::error::Error + 'static)> {
        Some(&*self.error)
    }
}
