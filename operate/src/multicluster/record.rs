//! The gossip channel's record, and the list of what each silo has seen.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use quorate_formats::json::{self, same_name};
use quorate_formats::{Diagnostic, Source, parse_time};
use quorate_models::description::{Configuration, Map};
use quorate_models::{Finding, Name};
use serde::Deserialize;
use serde_json::Value;

const ROW_KEY: &str = "CONFIG";
const COLUMNS: [&str; 6] = ["PartitionKey", "RowKey", "Clusters", "Comment", "GossipTimestamp", "Timestamp"];

/// The configuration row of Orleans' gossip table.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record {
    /// The service id, which the table has as PartitionKey.
    pub service_id: String,
    /// The ids of the joined clusters.
    pub clusters: Vec<Name>,
    /// The operator's remark.
    pub comment: String,
    /// When the configuration was injected.
    pub timestamp: Timestamp,
    /// Columns that mean nothing here. They are written back as they were.
    pub others: Map<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Row {
    partition_key: String,
    row_key: String,
    clusters: String,
    #[serde(default)]
    comment: String,
    gossip_timestamp: Option<String>,
    timestamp: Option<String>,
}

impl Record {
    /// Reads the row. Without a GossipTimestamp it takes the row's own time: its Timestamp, or else `modified`.
    pub fn read(source: &Source, modified: Timestamp) -> Result<Self, Diagnostic> {
        let row: Row = json::read(source)?;
        let refuse = |column: &str, finding: Finding| json::locate(source, &finding.under(column));
        if row.row_key != ROW_KEY {
            return Err(refuse("RowKey", Finding::new(format!("the configuration's RowKey is `{ROW_KEY}`"))));
        }
        let stamps = [("GossipTimestamp", &row.gossip_timestamp), ("Timestamp", &row.timestamp)];
        let stamp = stamps.into_iter().find_map(|(column, text)| {
            let text = text.as_ref().filter(|text| !text.trim().is_empty())?;
            // .NET writes a time that was never set as the first moment of the year 1, in any time zone.
            let is_unset = |time: &Timestamp| TimeZone::UTC.to_datetime(*time).year() <= 1;
            Some(parse_time(text).map_err(|finding| refuse(column, finding)))
                .filter(|time| !time.as_ref().is_ok_and(is_unset))
        });
        let mut others: Map<Value> = json::read(source)?;
        others.0.retain(|(key, _)| !COLUMNS.iter().any(|column| same_name(key, column)));
        Ok(Self {
            service_id: row.partition_key,
            // As in Orleans, empty items are dropped and spaces stay.
            clusters: row.clusters.split(',').filter(|id| !id.is_empty()).map(Name::from).collect(),
            comment: row.comment,
            timestamp: stamp.unwrap_or(Ok(modified))?,
            others,
        })
    }

    /// The text of the record's file.
    pub fn to_json(&self) -> String {
        let clusters = self.clusters.iter().map(Name::as_str).collect::<Vec<_>>().join(",");
        let values =
            [&self.service_id, ROW_KEY, &clusters, &self.comment, &self.timestamp.to_string()].map(Value::from);
        let columns = COLUMNS.into_iter().map(Name::from).zip(values).chain(self.others.0.iter().cloned());
        json::to_string(&columns.collect::<Map<Value>>(), 0)
    }
}

/// What one silo has seen.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sighting {
    /// The silo's name: that of its node in the problem.
    pub name: Name,
    /// Its cluster, which is needed only where there is no problem to say so.
    pub cluster: Option<Name>,
    /// The configuration that it holds; none if that is still null.
    pub configuration: Option<Configuration>,
}

/// Reads `{"silos": […]}`.
pub fn read_sightings(source: &Source) -> Result<Vec<Sighting>, Diagnostic> {
    #[derive(Deserialize)]
    struct File {
        silos: Vec<Sighting>,
    }
    json::read_versioned(source).map(|file: File| file.silos)
}
