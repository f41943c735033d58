//! What only a whole program may change: the allocator's settings, and how its threads are scheduled.
//!
//! The command is a program whether it is started from its own binary or from the Python package. Both use mimalloc.

#![allow(unsafe_code)]

/// `mi_option_purge_delay` in `mimalloc.h`, which the bindings leave out.
const PURGE_DELAY: libmimalloc_sys::mi_option_t = 15;
/// A much shorter delay takes back pages that the next batch needs again, which halves the speed of a streaming join.
const PURGE_DELAY_MILLISECONDS: std::ffi::c_long = 100;

/// Has the allocator give memory back soon. By default it keeps what is freed for a second, which adds some 25 MiB to
/// the peak of a streaming join, and more to that of one that spills.
pub(super) fn return_memory_soon() {
    // SAFETY: setting an option is unsafe only while other threads allocate, and none has been started yet.
    unsafe { libmimalloc_sys::mi_option_set(PURGE_DELAY, PURGE_DELAY_MILLISECONDS) };
}

/// Huge pages make a join faster, but add 30 to 80 MiB to its peak.
#[cfg(target_os = "linux")]
pub(super) fn use_no_huge_pages() {
    // SAFETY: this sets a flag of the process, and takes no pointer.
    unsafe { libc::prctl(libc::PR_SET_THP_DISABLE, 1_usize, 0_usize, 0_usize, 0_usize) };
}

/// The join's one serial task wakes a reader after each batch. By default Linux then runs that reader in the task's
/// place, even while another core is idle, which costs a streaming join up to a tenth of its speed. Under the policy for
/// batch work, a thread that is woken waits its turn. New threads inherit it.
#[cfg(target_os = "linux")]
pub(super) fn wake_without_preempting() {
    // SAFETY: these read and set the policy of this thread. A `sched_param` is plain numbers, so zeros are valid, and
    // it outlives the call.
    unsafe {
        if libc::sched_getscheduler(0) == libc::SCHED_OTHER {
            libc::sched_setscheduler(0, libc::SCHED_BATCH, &std::mem::zeroed());
        }
    }
}
