//! Why a save or a load stops. Passing this around takes one register, where an `Error` takes a dozen.

use crate::error::{Error, ErrorKind};

#[derive(Clone, Copy)]
pub(super) enum Refusal {
    NotSaved,
    NotKept,
    HalfLoaded,
    Padding,
    // These report the number that was found.
    TooLong,
    Version,
    Tag,
    PartCount,
    // These report the index of the part.
    Type,
    Length,
    Options,
    Encoding,
}

impl Refusal {
    #[cold]
    #[inline(always)]
    pub(super) fn into_error(self, number: usize) -> Error {
        use ErrorKind::{Length, Mismatch, NotSaved, Storage};
        let &(kind, name, words) = match self {
            Self::NotSaved => &(NotSaved, "storage", "holds no intact copy"),
            Self::NotKept => &(Storage, "storage", "did not keep what was written"),
            Self::HalfLoaded => &(Storage, "parts", "are half loaded, as the storage failed"),
            Self::Padding => &(Mismatch, "saved length", "is not that of its parts"),
            Self::TooLong => &(Length, "saved length", "at most slot_len"),
            Self::Version => &(Mismatch, "saved version", "1"),
            Self::Tag => &(Mismatch, "saved tag", "that of the call"),
            Self::PartCount => &(Mismatch, "saved part count", "that of the call"),
            Self::Type => &(Mismatch, "parts", "type"),
            Self::Length => &(Mismatch, "parts", "length"),
            Self::Options => &(Mismatch, "parts", "options"),
            Self::Encoding => &(Mismatch, "parts", "encoding"),
        };
        match self {
            Self::NotSaved | Self::NotKept | Self::HalfLoaded | Self::Padding => {
                Error::new(kind, name, words)
            }
            Self::TooLong | Self::Version | Self::Tag | Self::PartCount => {
                Error::integer(kind, name, number, words)
            }
            _ => Error::name(kind, name, words, number, "differs in the saved copy"),
        }
    }
}
