//! Lets tests crash a run between two steps of a save. A release build has none of this.
//!
//! The coordinator calls [`after`] at every step, and the tests crash at each one in turn. The next run must then write
//! exactly the rows of a run that never crashed.

/// With `TIMEJOIN_CRASH` set to `2 rows`, a run ends here after that step of save number 2.
pub(crate) fn after(number: u64, step: &str) {
    if cfg!(debug_assertions)
        && std::env::var("TIMEJOIN_CRASH").is_ok_and(|at| at == format!("{number} {step}"))
    {
        std::process::abort();
    }
}
