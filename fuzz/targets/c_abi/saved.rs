//! Saving and loading parts. The bytes in the slots must be those that Rust writes.

use crate::arena::{Arena, Role};
use crate::operands::floats;
use arbitrary::Arbitrary;
use losskit::head::Evaluation;
use losskit::metric::Tally;
use losskit::saved::{self, Storage as _};
use losskit_c::*;
use losskit_fuzz::input::{Length, Values, bits};
use std::ffi::{c_int, c_void};
use std::slice;

type Slots = [Vec<u8>; 2];

const TAG: u32 = 7;
const TALLIES: usize = 3;

#[derive(Arbitrary, Debug)]
pub struct Case {
    len: Length,
    /// What the slots lack of 512 bytes.
    lacking: u8,
    /// A byte that changes between saving and loading.
    damage: Option<(u16, u8)>,
    values: Values,
}

// SAFETY, of these three: the context is the slots, and the library lends `len` bytes.
unsafe extern "C" fn read(
    context: *mut c_void,
    slot: usize,
    offset: usize,
    bytes: *mut u8,
    len: usize,
) -> c_int {
    unsafe { (*context.cast::<Slots>()).read(slot, offset, slice::from_raw_parts_mut(bytes, len)).unwrap() };
    0
}

unsafe extern "C" fn erase(context: *mut c_void, slot: usize) -> c_int {
    unsafe { (*context.cast::<Slots>()).erase(slot).unwrap() };
    0
}

unsafe extern "C" fn write(
    context: *mut c_void,
    slot: usize,
    offset: usize,
    bytes: *const u8,
    len: usize,
) -> c_int {
    unsafe { (*context.cast::<Slots>()).write(slot, offset, slice::from_raw_parts(bytes, len)).unwrap() };
    0
}

/// The list of the parts, and where the floats are.
fn lend(arena: &Arena, floats: &[f32], shorts: &[i16], role: Role) -> (*const Part, *mut f32) {
    let part = |data: *mut c_void, len, dtype| {
        // Another type would describe memory that is not there.
        let dtype = Some(arena.code(dtype)).filter(|code| *code > LOSSKIT_DTYPE_TALLY).unwrap_or(dtype);
        Part { data, len: arena.len(len), dtype }
    };
    let parts = [
        part(arena.array(floats, role).cast(), floats.len(), LOSSKIT_DTYPE_F32),
        part(arena.array(shorts, role).cast(), shorts.len(), LOSSKIT_DTYPE_I16),
        part(
            arena.array(&[StateCell::default(); TALLIES + 1], role).cast(),
            TALLIES + 1,
            LOSSKIT_DTYPE_TALLY,
        ),
    ];
    (arena.record(parts, false).cast(), parts[0].data.cast())
}

impl Case {
    pub fn check(&self, arena: &Arena) {
        let values = floats(&self.values, self.len.get().min(70), -8.0, 8.0);
        let shorts = Vec::from_iter(values.iter().map(|&value| value as i16));
        let slot_len = 512 - usize::from(self.lacking);
        let (mut slots, mut expected): (Slots, Slots) =
            [(); 2].map(|()| [(); 2].map(|()| vec![0xff; slot_len])).into();
        let context = &raw mut slots;
        let storage = Storage {
            size: 0,
            slot_len,
            context: context.cast(),
            read: Some(read),
            erase: Some(erase),
            write: Some(write),
        };
        let (storage, count) = (arena.record(storage, true), arena.len(3));
        let (from, _) = lend(arena, &values, &shorts, Role::Input);
        let (to, loaded) = lend(arena, &vec![0.75; values.len()], &vec![9; values.len()], Role::Output);
        let len = arena.array(&[0_usize], Role::Output);

        // SAFETY, of every call here: the arena keeps the contract, and only `context` reaches the slots.
        let measured = arena.call(|error| unsafe { losskit_saved_len(from, count, len, error) });
        let stored = arena.call(|error| unsafe { losskit_save(storage, TAG, from, count, error) });
        let slots = unsafe { &mut *context };
        let written = slots.clone();
        if let Some((place, byte)) = self.damage {
            slots[0][usize::from(place) % slot_len] = byte;
        }
        let damaged = slots[0].clone();
        let status = arena.call(|error| unsafe { losskit_load(storage, TAG, to, count, error) });
        if !arena.is_sound() {
            return;
        }

        let parts: [&dyn saved::Save; 3] =
            [&values, &shorts, &Evaluation::new([Tally::<f32>::ZERO; TALLIES])];
        let (needed, fits) = (saved::len(&parts), saved::save(&mut expected, TAG, &parts).is_ok());
        assert_eq!((measured, arena.read(len, 1)[0]), (LOSSKIT_OK, needed));
        assert_eq!((stored, &written), (if fits { LOSSKIT_OK } else { LOSSKIT_ERROR_LENGTH }, &expected));
        let is_intact = fits && damaged[..needed] == written[0][..needed];
        assert_eq!(status, if is_intact { LOSSKIT_OK } else { LOSSKIT_ERROR_NOT_SAVED });
        assert!(!is_intact || bits(&arena.read(loaded, values.len())) == bits(&values));
    }
}
