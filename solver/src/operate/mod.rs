//! From a layout to a change that can be run, and what failures would do to it.
