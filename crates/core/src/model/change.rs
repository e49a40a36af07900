//! A change to one cached object.

use std::sync::Arc;

/// One object appeared (`old` is `None`), changed, or was deleted (`new` is `None`). Both sides
/// have the same uid.
#[derive(Debug)]
pub struct Change<T> {
    /// The previous version.
    pub old: Option<Arc<T>>,
    /// The current version.
    pub new: Option<Arc<T>>,
}

impl<T> Clone for Change<T> {
    fn clone(&self) -> Self {
        Self {
            old: self.old.clone(),
            new: self.new.clone(),
        }
    }
}

impl<T> Change<T> {
    /// The object as it is now, or as it last was.
    pub fn object(&self) -> &Arc<T> {
        self.new
            .as_ref()
            .or(self.old.as_ref())
            .expect("a change has a side")
    }
}
