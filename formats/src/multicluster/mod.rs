//! The gossip channel's record and the silos' views.
