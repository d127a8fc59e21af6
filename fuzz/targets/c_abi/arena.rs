//! The memory of a call. Every pointer and length passes through here, where a mistake may spoil
//! it, but never so as to break the interface's contract.

use arbitrary::Arbitrary;
use losskit_c::*;
use losskit_fuzz::allocations;
use std::alloc::{Layout, alloc_zeroed, dealloc};
use std::cell::{Cell, RefCell};
use std::ffi::CStr;
use std::{ptr, slice};

/// What output buffers hold before a call.
pub const STALE: f32 = 0.75;

/// Each applies to one sort of argument, and passes over the others.
#[derive(Arbitrary, Clone, Copy, Debug)]
pub enum Mistake {
    Null,
    Misaligned,
    /// Points into an earlier array, this many bytes in, if that is long enough.
    Alias(u8, u8),
    Shorter,
    /// A length beyond the address space.
    Absurd(u8),
    /// For the `size` of a struct.
    Size(u16),
    Code(u32),
}

struct Block {
    start: *mut u8,
    len: usize,
    role: Role,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// Holds pointers, so it stands in for nothing else.
    Struct,
    Input,
    Output,
    /// Even a refused call may write it.
    Scratch,
}

impl Block {
    fn layout(len: usize) -> Layout {
        Layout::from_size_align(len.max(1), 8).unwrap()
    }

    fn contents(&self) -> Vec<u8> {
        // SAFETY: allocated and initialized by `Arena::place`.
        unsafe { slice::from_raw_parts(self.start, self.len) }.to_vec()
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: allocated by `Arena::place` with this layout.
        unsafe { dealloc(self.start, Self::layout(self.len)) }
    }
}

#[derive(Default)]
pub struct Arena {
    mistakes: Vec<(u8, Mistake)>,
    arguments: Cell<u8>,
    spoiled: Cell<bool>,
    aliased: Cell<bool>,
    blocks: RefCell<Vec<Block>>,
}

impl Arena {
    pub fn new(mistakes: Vec<(u8, Mistake)>) -> Self {
        Self { mistakes, ..Self::default() }
    }

    /// Whether no argument has been spoiled, so that the Rust API must give the same answer.
    pub fn is_sound(&self) -> bool {
        !self.spoiled.get()
    }

    pub fn is_aliased(&self) -> bool {
        self.aliased.get()
    }

    /// What `spoil` makes of the mistake meant for the next argument.
    fn next<R>(&self, spoil: impl FnOnce(Mistake) -> Option<R>) -> Option<R> {
        let argument = self.arguments.replace(self.arguments.get().wrapping_add(1));
        let spoiled = spoil(self.mistakes.iter().find(|(index, _)| index % 48 == argument)?.1)?;
        self.spoiled.set(true);
        Some(spoiled)
    }

    fn place<T: Copy>(&self, values: &[T], len: usize, role: Role) -> *mut u8 {
        // SAFETY: the layout is not empty, and `len` covers the values.
        let start = unsafe {
            let start = alloc_zeroed(Block::layout(len));
            ptr::copy_nonoverlapping(values.as_ptr().cast(), start, size_of_val(values));
            start
        };
        self.blocks.borrow_mut().push(Block { start, len, role });
        start
    }

    pub fn array<T: Copy>(&self, values: &[T], role: Role) -> *mut T {
        let len = size_of_val(values);
        let spoiled = self.next(|mistake| match mistake {
            Mistake::Null => Some(ptr::null_mut()),
            Mistake::Misaligned if align_of::<T>() > 1 => Some(self.place(values, len, role).wrapping_add(1)),
            Mistake::Alias(index, offset) => {
                let (blocks, offset) = (self.blocks.borrow(), usize::from(offset));
                let block = blocks.get(usize::from(index).checked_rem(blocks.len())?)?;
                let fits = matches!(block.role, Role::Input | Role::Output) && offset + len <= block.len;
                let fits = fits && role != Role::Scratch;
                self.aliased.set(self.aliased.get() || fits);
                fits.then(|| block.start.wrapping_add(offset))
            }
            _ => None,
        });
        spoiled.unwrap_or_else(|| self.place(values, len, role)).cast()
    }

    pub fn input<T: Copy>(&self, values: &[T]) -> *const T {
        self.array(values, Role::Input)
    }

    pub fn optional<T: Copy>(&self, values: Option<&[T]>) -> *const T {
        values.map_or(ptr::null(), |values| self.input(values))
    }

    pub fn output(&self, len: usize) -> *mut f32 {
        self.array(&vec![STALE; len], Role::Output)
    }

    pub fn output_if(&self, wanted: bool, len: usize) -> *mut f32 {
        if wanted { self.output(len) } else { ptr::null_mut() }
    }

    pub fn len(&self, len: usize) -> usize {
        let spoiled = self.next(|mistake| match mistake {
            Mistake::Shorter => len.checked_sub(1),
            Mistake::Absurd(below) => Some([usize::MAX, 1 << (usize::BITS - 1)][usize::from(below % 2)]),
            _ => None,
        });
        spoiled.unwrap_or(len)
    }

    /// A constant that says nothing about the size of any memory.
    pub fn code(&self, code: u32) -> u32 {
        self.next(|mistake| if let Mistake::Code(other) = mistake { Some(other) } else { None })
            .unwrap_or(code)
    }

    /// A struct of the size that it declares in its first field, if it is `growable`.
    pub fn record<T: Copy>(&self, value: T, growable: bool) -> *const T {
        let place = |size: usize| {
            let start = self.place(&[value], size.max(size_of::<T>()), Role::Struct);
            if growable {
                // SAFETY: aligned, and long enough for the field.
                unsafe { start.cast::<usize>().write(size) };
            }
            start
        };
        let spoiled = self.next(|mistake| match mistake {
            Mistake::Null => Some(ptr::null_mut()),
            Mistake::Misaligned => Some(place(size_of::<T>()).wrapping_add(1)),
            Mistake::Size(size) => Some(place(size.into())),
            _ => None,
        });
        spoiled.unwrap_or_else(|| place(size_of::<T>())).cast()
    }

    /// An output of a [sound](Self::is_sound) call; empty for NULL.
    pub fn read<T: Copy>(&self, data: *const T, len: usize) -> Vec<T> {
        let holds = |block: &Block| ptr::addr_eq(block.start, data) && block.len == len * size_of::<T>();
        if data.is_null() {
            return Vec::new();
        }
        assert!(self.blocks.borrow().iter().any(holds));
        // SAFETY: it is a whole block.
        unsafe { slice::from_raw_parts(data, len) }.to_vec()
    }

    /// Makes a call, and checks what holds of all: it allocates nothing and leaves its inputs alone;
    /// a refusal writes nothing and can be put into words. Returns the status.
    pub fn call(&self, function: impl FnOnce(*mut ErrorDetail) -> Status) -> Status {
        let blocks = self.blocks.borrow();
        let watched = || blocks.iter().filter(|block| matches!(block.role, Role::Input | Role::Output));
        let before: Vec<_> = watched().map(Block::contents).collect();
        let (mut error, mut status) = (Box::new(ErrorDetail::default()), LOSSKIT_OK);
        assert_eq!(allocations::count(|| status = function(&raw mut *error)), 0, "the call allocates");
        for (block, before) in watched().zip(before) {
            let may_change = status == LOSSKIT_OK && (block.role == Role::Output || self.aliased.get());
            assert!(may_change || block.contents() == before, "a call with status {status} wrote");
        }

        assert!((LOSSKIT_OK..=LOSSKIT_ERROR_MISMATCH).contains(&status));
        let describe = |len: usize| {
            let mut text = vec![1_u8; len];
            // SAFETY: both are valid.
            let status = unsafe { losskit_error_message(&*error, text.as_mut_ptr().cast(), len) };
            (status, CStr::from_bytes_until_nul(&text).map(|text| text.to_str().unwrap().to_owned()))
        };
        match describe(512) {
            (LOSSKIT_ERROR_STATE, _) => assert_eq!(status, LOSSKIT_OK),
            (LOSSKIT_OK, Ok(text)) => {
                assert!(status != LOSSKIT_OK && text.contains(": "), "{text}");
                let cut = text[..text.len() - 1].to_owned();
                assert_eq!(describe(text.len()), (LOSSKIT_ERROR_LENGTH, Ok(cut)));
            }
            other => panic!("{other:?}"),
        }
        status
    }
}
