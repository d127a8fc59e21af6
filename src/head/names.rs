//! Between class names and class ids.

use super::memo::Notes;
use crate::error::{Error, ErrorKind, InRange, Result};
use core::fmt;

/// A head's vocabulary.
#[derive(Clone, Copy, Debug)]
pub(super) enum Names<'a> {
    None,
    Listed(&'a [&'a str]),
    #[cfg(feature = "std")]
    Indexed(&'a super::Vocabulary),
}

impl<'a> Names<'a> {
    pub(super) fn check(self, classes: usize) -> Result<()> {
        let len = match self {
            Self::None => classes,
            Self::Listed(names) => names.len(),
            #[cfg(feature = "std")]
            Self::Indexed(vocabulary) => vocabulary.len(),
        };
        Error::check_length("vocabulary", len, classes)
    }

    pub(super) fn name(self, id: usize) -> ClassName<'a> {
        let name = match self {
            Self::None => None,
            Self::Listed(names) => names.get(id).copied(),
            #[cfg(feature = "std")]
            Self::Indexed(vocabulary) => vocabulary.name(id),
        };
        ClassName { id, name }
    }

    /// The class of a name, or why it has none.
    pub(super) fn id(self, name: &str) -> Result<usize, &'static str> {
        const UNKNOWN: &str = "is not in the vocabulary";
        match self {
            Self::None => Err("is a name, and the head has no vocabulary"),
            Self::Listed(names) => {
                let mut ids = (0..).zip(names).filter(|(_, own)| **own == name);
                match (ids.next(), ids.next()) {
                    (Some((id, _)), None) => Ok(id),
                    (None, _) => Err(UNKNOWN),
                    _ => Err("is in the vocabulary more than once"),
                }
            }
            #[cfg(feature = "std")]
            Self::Indexed(vocabulary) => vocabulary.id(name).ok_or(UNKNOWN),
        }
    }

    /// As `id_at`, without reading a borrowed vocabulary for each name.
    pub(super) fn noted_id(self, notes: &Notes, labels: &[&str], index: usize) -> Option<usize> {
        match self {
            Self::Listed(names) => notes.class(names, labels, index),
            _ => self.id(labels.get(index)?).ok(),
        }
    }

    /// The class of the label at `index`.
    pub(super) fn id_at(self, labels: &[&str], index: usize) -> Result<usize> {
        let label = labels.element(index);
        self.id(label).map_err(|problem| Error::name(ErrorKind::Label, "labels", label, index, problem))
    }
}

/// A class. It prints as its name in the head's vocabulary, or without one as its id.
///
/// ```
/// use losskit::head::MultiClass;
/// let class = MultiClass::<f32>::new(3).predict(&[0.0, 0.0, 1.0])?.class_name(0).unwrap();
/// assert_eq!((class.id(), class.as_str(), class.to_string()), (2, None, "2".into()));
/// # Ok::<(), losskit::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ClassName<'a> {
    id: usize,
    name: Option<&'a str>,
}

impl<'a> ClassName<'a> {
    /// Its index among the classes.
    pub const fn id(&self) -> usize {
        self.id
    }

    /// Its name, if the head has a vocabulary.
    pub const fn as_str(&self) -> Option<&'a str> {
        self.name
    }
}

impl fmt::Display for ClassName<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name {
            Some(name) => f.pad(name),
            None => self.id.fmt(f),
        }
    }
}
