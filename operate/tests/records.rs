//! The gossip channel's record.

use quorate_formats::{Source, parse_time};
use quorate_operate::multicluster::Record;

#[test]
fn a_gossip_time_that_was_never_set_gives_way_to_the_rows_own() {
    let [own, modified, set] = ["2026-03-01T09:30:00Z", "2026-04-01T00:00:00Z", "1970-01-01T00:00:00Z"];
    let time = |gossip: &str, row: &str| {
        let row = serde_json::json!({"PartitionKey": "game", "RowKey": "CONFIG", "Clusters": "west", "GossipTimestamp": gossip, "Timestamp": row});
        Record::read(&Source::new("channel.json", row.to_string()), parse_time(modified).unwrap())
            .unwrap()
            .timestamp
            .to_string()
    };
    for unset in ["0001-01-01T00:00:00Z", "0001-01-01T00:00:00.0000000", "0001-01-01T00:00:00+02:00", ""] {
        assert_eq!([time(unset, own), time(unset, unset)], [own, modified]);
    }
    assert_eq!(time(set, own), set);
}
