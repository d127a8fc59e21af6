//! An allocator that measures what a thread holds, and can refuse it one large request.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

/// Requests below this are bookkeeping, which does not grow with the user's data.
const LARGE: usize = 4096;

thread_local! {
    static COUNT: Cell<usize> = const { Cell::new(0) };
    static HELD: Cell<isize> = const { Cell::new(0) };
    static PEAK: Cell<isize> = const { Cell::new(0) };
    static GRANTS_LEFT: Cell<Option<usize>> = const { Cell::new(None) };
}

struct Metered;

// SAFETY: every request is refused, or goes to the system allocator unchanged.
unsafe impl GlobalAlloc for Metered {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if let Some(left) = GRANTS_LEFT.get().filter(|_| layout.size() >= LARGE) {
            GRANTS_LEFT.set(left.checked_sub(1));
            if left == 0 {
                return std::ptr::null_mut();
            }
        }
        COUNT.set(COUNT.get() + 1);
        HELD.set(HELD.get().wrapping_add_unsigned(layout.size()));
        PEAK.set(PEAK.get().max(HELD.get()));
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HELD.set(HELD.get().wrapping_sub_unsigned(layout.size()));
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Metered = Metered;

/// How many times `task` allocates.
pub(crate) fn count(task: impl FnOnce()) -> usize {
    let before = COUNT.get();
    task();
    COUNT.get() - before
}

/// The result of `task`, and the most bytes that it held at once.
pub(crate) fn peak<R>(task: impl FnOnce() -> R) -> (R, usize) {
    HELD.set(0);
    PEAK.set(0);
    (task(), PEAK.get() as usize)
}

/// Refuses the large request that follows `grants` others. `None` if `task` made no such request.
pub(crate) fn refusing<R>(grants: usize, task: impl FnOnce() -> R) -> Option<R> {
    GRANTS_LEFT.set(Some(grants));
    let result = task();
    GRANTS_LEFT.take().is_none().then_some(result)
}
