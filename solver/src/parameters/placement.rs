//! Placing one partition, greedily or by flow, and admitting new replicas.
