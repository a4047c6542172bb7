//! Annealing a few nodes at a time.
