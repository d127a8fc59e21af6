//! Class names that are owned and indexed.

use crate::error::{Error, ErrorKind, Result};
use std::collections::HashMap;
use std::string::String;
use std::vec::Vec;

/// Owned class names with a hash index, for a vocabulary that is large or read at run time.
///
/// ```
/// use losskit::head::{MultiClass, Vocabulary};
/// let vocabulary = Vocabulary::new("ant\nbee\ncat".lines())?;
/// assert_eq!((vocabulary.id("bee"), vocabulary.name(2)), (Some(1), Some("cat")));
/// let head = MultiClass::<f32>::new(vocabulary.len()).owned_vocabulary(&vocabulary);
/// assert_eq!(head.predict(&[3.0, 1.0, 2.0])?.class_name(0).unwrap().as_str(), Some("ant"));
/// # Ok::<(), losskit::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Vocabulary {
    names: Vec<String>,
    ids: HashMap<String, usize>,
}

impl Vocabulary {
    /// Numbers the names from 0.
    ///
    /// # Errors
    /// If a name is repeated.
    pub fn new(names: impl IntoIterator<Item: Into<String>>) -> Result<Self> {
        let names: Vec<String> = names.into_iter().map(Into::into).collect();
        let mut ids = HashMap::with_capacity(names.len());
        for (id, name) in names.iter().enumerate() {
            if ids.insert(name.clone(), id).is_some() {
                return Err(Error::name(ErrorKind::InvalidOption, "vocabulary", name, id, "is repeated"));
            }
        }
        Ok(Self { names, ids })
    }

    /// The class of a name.
    pub fn id(&self, name: &str) -> Option<usize> {
        self.ids.get(name).copied()
    }

    /// The name of a class.
    pub fn name(&self, id: usize) -> Option<&str> {
        self.names.get(id).map(String::as_str)
    }

    /// The number of names.
    pub fn len(&self) -> usize {
        self.names.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.names.is_empty()
    }
}
