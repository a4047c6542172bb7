//! Whether a listed node runs, and whether it may take replicas.

use quorate_models::NodeState;

use crate::fabric::Result;
use crate::fabric::item::Item;

#[derive(Clone, Copy, PartialEq)]
enum Status {
    Up,
    Deactivated,
    Down,
    Removed,
}

fn status(listed: &Item) -> Result<Status> {
    listed.need("NodeStatus")?.choose(&[
        ("Up", Status::Up),
        ("Enabling", Status::Up),
        ("Disabling", Status::Deactivated),
        ("Disabled", Status::Deactivated),
        ("Down", Status::Down),
        ("Unknown", Status::Down),
        ("Invalid", Status::Down),
        ("Removed", Status::Removed),
    ])
}

pub(super) fn is_running(listed: &Item) -> Result<bool> {
    Ok(matches!(status(listed)?, Status::Up | Status::Deactivated))
}

pub(super) fn state(listed: &Item) -> Result<Option<NodeState>> {
    let info = listed.get("NodeDeactivationInfo");
    let is_leaving = info.is_some_and(|info| info.says("NodeDeactivationIntent", &["RemoveData", "RemoveNode"]));
    Ok(match status(listed)? {
        Status::Up => Some(NodeState::Up),
        Status::Deactivated if is_leaving => Some(NodeState::Draining),
        Status::Deactivated => Some(NodeState::Paused),
        Status::Down => Some(NodeState::Down),
        Status::Removed => None,
    })
}
