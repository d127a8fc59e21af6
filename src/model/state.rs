//! Named tensors: what a checkpoint holds.

use super::BoxError;
use crate::error::Error;
use crate::operand::{Real, Shape, View};
use core::any::Any;
use std::borrow::ToOwned;
use std::collections::BTreeMap;
use std::format;
use std::string::String;
use std::vec::Vec;

/// Tensors and counters by name, copied out of a model so that it can be put back as it was.
///
/// Every read fails with the entry's name if it is missing or has another type or shape. So does
/// that of an entry whose copy did not fit in memory, and a state with one cannot be written.
///
/// ```
/// use losskit::{View, model::State};
/// let mut state = State::new();
/// state.put("bias", View::vector(&[0.5_f32, 1.5]));
/// state.put_integers("step", &[7]);
///
/// let mut bias = [0.0_f32; 2];
/// state.read("bias", &[2], &mut bias)?;
/// assert_eq!((bias, state.integer("step")?), ([0.5, 1.5], 7));
/// assert_eq!(state.names().collect::<Vec<_>>(), ["bias", "step"]);
/// assert_eq!(state.get::<f64>("bias").unwrap_err().to_string(), "bias: holds f32, expected f64");
/// # Ok::<(), losskit::model::BoxError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    pub(crate) entries: BTreeMap<String, (Shape, Values)>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Values {
    F32(Vec<f32>),
    F64(Vec<f64>),
    U64(Vec<u64>),
    /// The copy did not fit in memory, which `put` has no way to report.
    Unallocated,
}

fn copy<T: Copy, U>(values: &[T], convert: impl Fn(T) -> U, kind: fn(Vec<U>) -> Values) -> Values {
    let mut copied = Vec::new();
    if copied.try_reserve_exact(values.len()).is_err() {
        return Values::Unallocated;
    }
    copied.extend(values.iter().map(|&value| convert(value)));
    kind(copied)
}

fn unallocated(name: &str, shape: &Shape) -> BoxError {
    format!("{name}: a copy of shape {:?} does not fit in memory", shape.sizes()).into()
}

impl State {
    /// No entries.
    pub const fn new() -> Self {
        Self { entries: BTreeMap::new() }
    }

    /// Adds a tensor, or replaces the entry of that name.
    pub fn put<T: Real>(&mut self, name: &str, tensor: View<'_, T>) {
        let values = if size_of::<T>() == size_of::<f32>() {
            copy(tensor.data, T::to_single, Values::F32)
        } else {
            copy(tensor.data, T::into, Values::F64)
        };
        self.entries.insert(name.to_owned(), (tensor.shape, values));
    }

    /// Adds a vector of counters, or replaces the entry of that name.
    pub fn put_integers(&mut self, name: &str, values: &[u64]) {
        let entry = (Shape::vector(values.len()), copy(values, u64::from, Values::U64));
        self.entries.insert(name.to_owned(), entry);
    }

    /// The names, sorted.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.entries.keys().map(String::as_str)
    }

    /// A tensor of any shape.
    ///
    /// # Errors
    /// If it is missing or of another type.
    pub fn get<T: Real>(&self, name: &str) -> Result<View<'_, T>, BoxError> {
        self.view(name)
    }

    /// Copies a tensor that must have this shape into `out`.
    ///
    /// # Errors
    /// If it is missing, of another type or shape, or not as long as `out`.
    pub fn read<T: Real>(&self, name: &str, shape: &[usize], out: &mut [T]) -> Result<(), BoxError> {
        let values = self.shaped(name, shape)?;
        Error::check_length("out", out.len(), values.len())?;
        out.copy_from_slice(values);
        Ok(())
    }

    /// The values of a tensor that must have this shape.
    pub(crate) fn shaped<T: Real>(&self, name: &str, shape: &[usize]) -> Result<&[T], BoxError> {
        let tensor = self.get(name)?;
        if tensor.shape() != shape {
            return Err(format!("{name}: shape is {:?}, expected {shape:?}", tensor.shape()).into());
        }
        Ok(tensor.data)
    }

    /// Refuses a state that lacks the values of an entry.
    pub(crate) fn check_allocated(&self) -> Result<(), BoxError> {
        let lacking = self.entries.iter().find(|(_, (_, values))| matches!(values, Values::Unallocated));
        lacking.map_or(Ok(()), |(name, (shape, _))| Err(unallocated(name, shape)))
    }

    pub(crate) fn contains(&self, name: &str) -> bool {
        self.entries.contains_key(name)
    }

    /// Counters, however many.
    ///
    /// # Errors
    /// If they are missing or not integers.
    pub fn integers(&self, name: &str) -> Result<&[u64], BoxError> {
        Ok(self.view(name)?.data)
    }

    /// A single counter.
    ///
    /// # Errors
    /// If it is missing, or not exactly one integer.
    pub fn integer(&self, name: &str) -> Result<u64, BoxError> {
        match self.integers(name)? {
            &[value] => Ok(value),
            values => Err(format!("{name}: length is {}, expected 1", values.len()).into()),
        }
    }

    fn view<T: 'static>(&self, name: &str) -> Result<View<'_, T>, BoxError> {
        let (shape, values) = self.entries.get(name).ok_or_else(|| format!("{name}: is missing"))?;
        let (values, found): (&dyn Any, _) = match values {
            Values::F32(values) => (values, "f32"),
            Values::F64(values) => (values, "f64"),
            Values::U64(values) => (values, "u64"),
            Values::Unallocated => return Err(unallocated(name, shape)),
        };
        let data: &Vec<T> = values
            .downcast_ref()
            .ok_or_else(|| format!("{name}: holds {found}, expected {}", core::any::type_name::<T>()))?;
        Ok(View { data, shape: *shape })
    }
}
