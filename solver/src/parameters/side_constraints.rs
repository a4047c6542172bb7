//! The search's handling of rules that couple partitions.
