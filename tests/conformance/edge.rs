use crate::case::{Case, Verdict};

pub(crate) fn check(_: &Case) -> Option<Verdict> {
    None
}
