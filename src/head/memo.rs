//! What one call remembers of its labels, so that it does not search them again for each block.
//!
//! A loss asks for labels a block at a time. Finding the part of an unordered list that falls into
//! a block reads the whole list, and finding a name in a borrowed vocabulary reads all of that. So
//! each search answers many questions at once, and the answers are kept here.

use crate::operand::Real;
use core::ops::Range;
use core::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

/// The zeros and ones that one reading of the lists yields.
pub(super) const WINDOW: usize = 1 << 17;
/// The names that one reading of a vocabulary finds.
const GROUP: usize = 1 << 10;

/// In place of a class, for a name that the vocabulary lacks.
const MISSING: u32 = u32::MAX;
/// In place of a class, for a name that the vocabulary has more than once.
const REPEATED: u32 = u32::MAX - 1;

/// Whether a head of this many classes keeps a memo. A few classes are searched faster than one is
/// set up, and a microcontroller has no stack to spare for it.
#[inline(always)]
pub(super) fn pays_for(classes: usize) -> bool {
    cfg!(hosted) && (33..REPEATED as usize).contains(&classes)
}

/// The [`Notes`] of one call.
#[cfg(not(feature = "rayon"))]
pub(super) struct Memo(Notes);

#[cfg(not(feature = "rayon"))]
impl Memo {
    #[inline(always)]
    pub(super) const fn new() -> Self {
        Self(Notes::new())
    }

    pub(super) fn with<R>(&self, task: impl FnOnce(&Notes) -> R) -> R {
        task(&self.0)
    }
}

/// The number of one call. Its threads read different rows, so each has [`Notes`] of its own.
#[cfg(feature = "rayon")]
pub(super) struct Memo(usize);

#[cfg(feature = "rayon")]
impl Memo {
    pub(super) fn new() -> Self {
        static CALLS: AtomicUsize = AtomicUsize::new(0);
        Self(CALLS.fetch_add(1, Relaxed))
    }

    pub(super) fn with<R>(&self, task: impl FnOnce(&Notes) -> R) -> R {
        std::thread_local! {
            static OWN: (AtomicUsize, Notes) = const { (AtomicUsize::new(0), Notes::new()) };
        }
        OWN.with(|(call, notes)| {
            if call.load(Relaxed) != self.0 {
                call.store(self.0, Relaxed);
                notes.window.store(0, Relaxed);
                notes.group.store(0, Relaxed);
            }
            task(notes)
        })
    }
}

/// Only one thread ever uses these. The cells are atomic because labels have to be `Sync`.
pub(super) struct Notes {
    /// Which window `bits` holds, counted from 1; 0 for none.
    window: AtomicUsize,
    bits: [AtomicU32; WINDOW / 32],
    /// Which group `classes` holds, likewise.
    group: AtomicUsize,
    classes: [AtomicU32; GROUP],
}

impl Notes {
    #[inline(always)]
    const fn new() -> Self {
        Self {
            window: AtomicUsize::new(0),
            bits: [const { AtomicU32::new(0) }; _],
            group: AtomicUsize::new(0),
            classes: [const { AtomicU32::new(0) }; _],
        }
    }

    /// Sets the ones from `start` on, of a matrix with `len` elements, in `out`. `ones` gives the
    /// places of at least those that are in a range.
    pub(super) fn set_ones<T: Real, I: Iterator<Item = usize>>(
        &self,
        start: usize,
        out: &mut [T],
        len: usize,
        ones: impl Fn(Range<usize>) -> I,
    ) {
        let (mut place, end) = (start, len.min(start + out.len()));
        while place < end {
            let (window, offset) = (place / WINDOW + 1, place % WINDOW);
            if self.window.load(Relaxed) != window {
                let first = place - offset;
                let range = first..len.min(first.saturating_add(WINDOW));
                self.bits.iter().take(range.len().div_ceil(32)).for_each(|word| word.store(0, Relaxed));
                for one in ones(range) {
                    if let Some(word) = self.bits.get(one.wrapping_sub(first) / 32) {
                        word.store(word.load(Relaxed) | 1 << (one % 32), Relaxed);
                    }
                }
                self.window.store(window, Relaxed);
            }
            let mut word = self.bits[offset / 32].load(Relaxed) >> (offset % 32);
            while word != 0 {
                if let Some(slot) = out.get_mut(place - start + word.trailing_zeros() as usize) {
                    *slot = T::ONE;
                }
                word &= word - 1;
            }
            place += 32 - offset % 32;
        }
    }

    /// The class of the label at `index`, if the vocabulary has that name exactly once.
    pub(super) fn class(&self, vocabulary: &[&str], labels: &[&str], index: usize) -> Option<usize> {
        let (group, offset) = (index / GROUP + 1, index % GROUP);
        if self.group.load(Relaxed) != group {
            self.look_up(vocabulary, labels.get(index - offset..)?.chunks(GROUP).next()?);
            self.group.store(group, Relaxed);
        }
        let class = self.classes[offset].load(Relaxed);
        (index < labels.len() && class < REPEATED).then_some(class as usize)
    }

    /// Puts the labels in a hash table, and passes the vocabulary by it once.
    #[inline(never)]
    fn look_up(&self, vocabulary: &[&str], labels: &[&str]) {
        // A slot has the index of the first label with some name. At least half stay empty.
        const SLOTS: usize = 2 * GROUP;
        const EMPTY: u16 = u16::MAX;
        let mut table = [EMPTY; SLOTS];
        // Most of the vocabulary is no label. One bit per hash says so with a branch that predicts well.
        let mut seen = [0_u16; GROUP];
        let bit_of = |name: &str| {
            let place = (hash(name) >> (u64::BITS - (16 * GROUP).ilog2())) as usize;
            (place / 16 % GROUP, 1 << (place % 16))
        };
        let slot_of = |table: &[u16; SLOTS], name: &str| {
            let mut slot = (hash(name) >> (u64::BITS - SLOTS.ilog2())) as usize;
            while labels.get(usize::from(table[slot % SLOTS])).is_some_and(|label| *label != name) {
                slot += 1;
            }
            slot % SLOTS
        };
        for ((index, label), class) in (0..).zip(labels).zip(&self.classes) {
            let (slot, (word, bit)) = (slot_of(&table, label), bit_of(label));
            seen[word] |= bit;
            table[slot % SLOTS] = table[slot % SLOTS].min(index);
            class.store(MISSING, Relaxed);
        }
        let entry = |name| self.classes.get(usize::from(table[slot_of(&table, name) % SLOTS]));
        for (id, name) in (0..).zip(vocabulary) {
            let (word, bit) = bit_of(name);
            if seen[word] & bit != 0
                && let Some(class) = entry(name)
            {
                class.store(if class.load(Relaxed) == MISSING { id } else { REPEATED }, Relaxed);
            }
        }
        for (label, class) in labels.iter().zip(&self.classes) {
            class.store(entry(label).map_or(MISSING, |first| first.load(Relaxed)), Relaxed);
        }
    }
}

/// Multiplicative hashing, eight bytes at a time. The high bits are the good ones.
#[inline]
fn hash(name: &str) -> u64 {
    let mix = |hash: u64, word: u64| (hash.rotate_left(29) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let (words, rest) = name.as_bytes().as_chunks();
    let last = rest.iter().fold(0, |word, &byte| word << 8 | u64::from(byte));
    mix(words.iter().map(|&word| u64::from_le_bytes(word)).fold(0, mix), last)
}
