//! Changing which clusters are joined.
