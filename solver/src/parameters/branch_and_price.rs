//! Branch and price over node patterns.
