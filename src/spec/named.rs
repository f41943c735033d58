//! Options that are given by name, as text: the flags of the command, or the keywords of Python.
//!
//! What the options for reading and for running mean is worked out once, from this trait. So the two front ends
//! cannot differ in more than how an option is typed.

/// The names have underscores, as in SQL.
pub(crate) trait NamedOptions {
    /// All that is given for an option which takes values.
    fn texts(&self, name: &str) -> Vec<&str>;

    /// For an option that is on or off. `None` if nothing is said of it.
    fn switch(&self, name: &str) -> Option<bool>;

    /// The last value wins.
    fn text(&self, name: &str) -> Option<&str> {
        self.texts(name).pop()
    }

    fn owned(&self, name: &str) -> Option<String> {
        self.text(name).map(str::to_owned)
    }

    fn is_on(&self, name: &str) -> bool {
        self.switch(name) == Some(true)
    }
}
