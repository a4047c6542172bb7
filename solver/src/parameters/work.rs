//! What the steps of the local search count as, in units of about ten nanoseconds.
