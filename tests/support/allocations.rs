//! A counting allocator: `#[path = "../support/allocations.rs"] mod allocations;`.
#![allow(unreachable_pub, reason = "the fuzz library exports it")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

thread_local! {
    static COUNT: Cell<usize> = const { Cell::new(0) };
    static ALLOWANCE: Cell<Option<usize>> = const { Cell::new(None) };
}

struct Counting;

// SAFETY: every request goes to the system allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        COUNT.set(COUNT.get() + 1);
        if let Some(allowance) = ALLOWANCE.get().filter(|_| !std::thread::panicking()) {
            // Not null, which `try_reserve` would pass off as an ordinary refusal.
            ALLOWANCE.set(Some(allowance.checked_sub(layout.size()).unwrap_or_else(|| exceed(layout))));
        }
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn exceed(layout: Layout) -> ! {
    ALLOWANCE.set(None);
    std::alloc::handle_alloc_error(layout)
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// How many times `task` allocates on this thread.
pub fn count(task: impl FnOnce()) -> usize {
    let before = COUNT.get();
    task();
    COUNT.get() - before
}

/// Runs `task`, and aborts if it asks for more than `bytes` in all on this thread.
#[allow(dead_code, reason = "only the readers of files use it")]
pub fn capped<R>(bytes: usize, task: impl FnOnce() -> R) -> R {
    ALLOWANCE.set(Some(bytes));
    let result = task();
    ALLOWANCE.set(None);
    result
}
