//! The allocator of the built-in policies; `use heddle_arena as _` installs it.
//!
//! An instance lives for one call, so its first allocations come from a static buffer and are never
//! freed. A call that fits there need not grow its memory, which costs the host two `mprotect`s.
//! The system's allocator serves the rest, so a large call wastes no more than the buffer.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::UnsafeCell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

#[cfg_attr(target_family = "wasm", global_allocator)]
#[cfg_attr(not(target_family = "wasm"), expect(dead_code, reason = "a native process lives long"))]
static ALLOCATOR: Arena<{ 64 << 10 }> = Arena::new();

struct Arena<const SIZE: usize> {
    buffer: UnsafeCell<[u8; SIZE]>,
    used: AtomicUsize,
}

// SAFETY: the buffer is reached only through `take`, which gives each byte out once.
unsafe impl<const SIZE: usize> Sync for Arena<SIZE> {}

impl<const SIZE: usize> Arena<SIZE> {
    const fn new() -> Self {
        Self { buffer: UnsafeCell::new([0; SIZE]), used: AtomicUsize::new(0) }
    }

    fn start(&self) -> *mut u8 {
        self.buffer.get().cast()
    }

    fn take(&self, layout: Layout) -> Option<*mut u8> {
        let mut offset = 0;
        let advance = |used: usize| {
            let padding = (self.start().addr() + used).wrapping_neg() & (layout.align() - 1);
            offset = used + padding;
            offset.checked_add(layout.size()).filter(|end| *end <= SIZE)
        };
        self.used.try_update(Relaxed, Relaxed, advance).ok()?;
        Some(self.start().wrapping_add(offset))
    }
}

// SAFETY: a block is either an aligned part of the buffer that nothing else has, or the system's.
unsafe impl<const SIZE: usize> GlobalAlloc for Arena<SIZE> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises about `layout` are those that `System` needs.
        self.take(layout).unwrap_or_else(|| unsafe { System.alloc(layout) })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if block.addr().wrapping_sub(self.start().addr()) >= SIZE {
            // SAFETY: a block outside the buffer came from `System`.
            unsafe { System.dealloc(block, layout) }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_are_aligned_and_apart_within_the_buffer_and_beyond_it() {
        let arena = Arena::<1000>::new();
        let layouts = (0..200).map(|at| Layout::from_size_align(1 + at % 37, 1 << (at % 7)));
        let fill = |(mark, layout): (u8, Layout)| {
            // SAFETY: no layout is empty, and the write stays within the block.
            let block = unsafe { arena.alloc(layout) };
            assert_eq!(block.addr() % layout.align(), 0);
            unsafe { block.write_bytes(mark, layout.size()) };
            (mark, block, layout)
        };
        let blocks = Vec::from_iter((0..).zip(layouts.flatten()).map(fill));

        let buffer = arena.start()..arena.start().wrapping_add(1000);
        let (inside, outside): (Vec<_>, Vec<_>) =
            blocks.iter().copied().partition(|(_, block, _)| buffer.contains(block));
        assert!(inside.len() > 20 && outside.len() > 20);
        assert!(inside.iter().all(|(_, block, it)| block.wrapping_add(it.size()) <= buffer.end));
        for (mark, block, layout) in blocks {
            // SAFETY: the block was filled above, and is freed once.
            let bytes = unsafe { std::slice::from_raw_parts(block, layout.size()) };
            assert!(bytes.iter().all(|byte| *byte == mark));
            unsafe { arena.dealloc(block, layout) };
        }
    }
}
