//! Replies of the REST interface, live or saved by curl or sfctl. Both take this one path to a problem.

mod call;
mod files;
mod loads;
mod node_status;
mod nodes;
mod partitions;
mod replicas;
mod replies;
mod services;
mod sums;

pub use call::{Call, Reply};
pub(super) use files::is_reply;
pub(super) use nodes::{read_loads, read_nodes, warn_of_stateless_types};
pub(super) use replies::Replies;
pub(super) use services::read_services;
pub(super) use sums::compare_node_loads;
