//! Breakout search, and the search for the best move of an overloaded node.
