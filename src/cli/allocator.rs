//! The command's allocator: mimalloc, but for the blocks that are the size of a batch's column.
//!
//! mimalloc keeps a page of 4 MiB for each of those sizes in each thread, and huge pages make half or all of it resident
//! at the first touch. A join's columns come in many sizes, so that costs a streaming join 15 to 50 MiB. The C library
//! packs them, and is as fast.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicBool, Ordering};

use mimalloc::MiMalloc;

/// What mimalloc 3 keeps in its large pages.
const COLUMN_BYTES: RangeInclusive<usize> = 80 << 10..=512 << 10;

static PACKS_COLUMNS: AtomicBool = AtomicBool::new(false);

/// It is plain mimalloc until the command says otherwise.
pub struct Allocator;

/// From here on, the C library gives those blocks. Neither allocator can use what the other has free, so this is not
/// for a join that spills.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub(super) fn pack_columns() {
    /// By default it gives back at once what the next batch needs again, which costs up to a sixth of the speed.
    const KEPT_BYTES: libc::c_int = 32 << 20;
    // SAFETY: these set two numbers in the C library, under its lock.
    unsafe {
        libc::mallopt(libc::M_TRIM_THRESHOLD, KEPT_BYTES);
        libc::mallopt(
            libc::M_MMAP_THRESHOLD,
            2 * *COLUMN_BYTES.end() as libc::c_int,
        );
    }
    PACKS_COLUMNS.store(true, Ordering::Relaxed);
}

#[inline]
fn goes_to_system(bytes: usize) -> bool {
    COLUMN_BYTES.contains(&bytes) && PACKS_COLUMNS.load(Ordering::Relaxed)
}

/// A block of such a size may be from before the change.
#[inline]
fn is_from_system(block: *mut u8, bytes: usize) -> bool {
    // SAFETY: this looks the address up, and reads nothing at it.
    COLUMN_BYTES.contains(&bytes) && !unsafe { libmimalloc_sys::mi_is_in_heap_region(block.cast()) }
}

// SAFETY: each call is passed on with the caller's own promises, and a block is only ever given back to the allocator
// that it came from. The system's blocks always have a size in `COLUMN_BYTES`, since one that leaves it is moved.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match goes_to_system(layout.size()) {
            true => unsafe { System.alloc(layout) },
            false => unsafe { MiMalloc.alloc(layout) },
        }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        match goes_to_system(layout.size()) {
            true => unsafe { System.alloc_zeroed(layout) },
            false => unsafe { MiMalloc.alloc_zeroed(layout) },
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        match is_from_system(block, layout.size()) {
            true => unsafe { System.dealloc(block, layout) },
            false => unsafe { MiMalloc.dealloc(block, layout) },
        }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        match (is_from_system(block, layout.size()), goes_to_system(bytes)) {
            (true, true) => unsafe { System.realloc(block, layout, bytes) },
            (false, false) => unsafe { MiMalloc.realloc(block, layout, bytes) },
            // SAFETY: the caller promises that the new size makes a layout with the old alignment. The two blocks are
            // apart, and each has at least the bytes that are copied.
            _ => unsafe {
                let moved = self.alloc(Layout::from_size_align_unchecked(bytes, layout.align()));
                if !moved.is_null() {
                    moved.copy_from_nonoverlapping(block, bytes.min(layout.size()));
                    self.dealloc(block, layout);
                }
                moved
            },
        }
    }
}

#[cfg(all(test, target_os = "linux", target_env = "gnu"))]
mod tests {
    use super::*;

    #[test]
    fn a_block_keeps_its_bytes_as_it_moves_between_the_allocators() {
        let (small, column, large) = (1 << 10, 100 << 10, 1 << 20);
        let layout = |bytes| Layout::from_size_align(bytes, 64).unwrap();
        // SAFETY: each block is used within its size, and given back with the layout that it last had.
        unsafe {
            let (mut block, mut bytes) = (Allocator.alloc_zeroed(layout(column)), column);
            assert!(!is_from_system(block, bytes));
            pack_columns();
            for (step, next) in (1..).zip([2 * column, column, large, column, small, column]) {
                block.write_bytes(step, bytes);
                block = Allocator.realloc(block, layout(bytes), next);
                let kept = std::slice::from_raw_parts(block, bytes.min(next));
                assert!(kept.iter().all(|byte| *byte == step) && block.addr().is_multiple_of(64));
                assert_eq!(is_from_system(block, next), ![small, large].contains(&next));
                bytes = next;
            }
            Allocator.dealloc(block, layout(bytes));
        }
    }
}
