//! Why a problem cannot be placed, and what would help.
