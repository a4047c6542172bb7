//! The knapsack kernel.
