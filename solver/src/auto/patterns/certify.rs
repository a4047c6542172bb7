//! Turns the tree into a certificate.

use super::Tree;

impl Tree<'_> {
    /// Called once, when the run is over. The leaves are `ended`, `open` and `current`.
    pub(in crate::auto) fn certify(&mut self) {}
}
