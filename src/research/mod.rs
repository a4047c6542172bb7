//! Scoring schedulers, and replanning in batch.
