//! Plain schedulers to measure against the optimum.
