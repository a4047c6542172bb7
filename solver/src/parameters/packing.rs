//! Vector packing.
