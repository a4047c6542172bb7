//! What every summary for a person is made of.

mod page;
mod words;

pub use page::{MOST_ROWS, Page, align};
pub use quorate_models::counted;
pub use words::{agree, format_gap, list_node_ids, list_nodes, list_services, list_some, name_some, within_ceilings};
