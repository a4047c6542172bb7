//! Reads a live cluster through its REST interface.
