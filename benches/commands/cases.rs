//! The problems, and the files that the commands read for each.

use std::fs::write;

use anyhow::Result;
use quorate::formats::problem_file;
use quorate::{Description, Family};
use serde_json::{Value, json};

use crate::shapes::{self, Shape};

const CLUSTERS: [&str; 3] = ["a", "b", "c"];
const NEWCOMER: &str = r#"{"name": "fabric:/New", "kind": "stateless", "target": 3}"#;

pub(crate) struct Case {
    pub(crate) name: String,
    pub(crate) recipe: Recipe,
}

pub(crate) enum Recipe {
    Routine { nodes: usize, partitions: usize },
    Odd(Shape),
}

/// Each shape comes at a tenth of its size too, so that time which grows faster than the job stands out.
pub(crate) fn all() -> Vec<Case> {
    let routine = [("small", 9, 20), ("usual", 100, 3_000), ("large", 1_000, 30_000)]
        .map(|(name, nodes, partitions)| Case { name: name.into(), recipe: Recipe::Routine { nodes, partitions } });
    let odd = shapes::all(10).into_iter().zip(shapes::all(1)).flat_map(|((name, tenth), (_, full))| {
        [("tenth", tenth), ("full", full)]
            .map(|(size, shape)| Case { name: format!("{name}/{size}"), recipe: Recipe::Odd(shape) })
    });
    routine.into_iter().chain(odd).collect()
}

impl Case {
    /// Writes the input files into the current folder.
    pub(crate) fn write(&self) -> Result<()> {
        let description = match self.recipe {
            Recipe::Routine { nodes, partitions } => quorate::generate(Family::Routine, nodes, partitions, 1)?,
            Recipe::Odd(shape) => shape.describe()?,
        };
        write("problem.json", problem_file::to_string(&description))?;
        write("newcomer.json", NEWCOMER)?;
        if matches!(self.recipe, Recipe::Routine { .. }) {
            write("ClusterConfig.json", to_cluster_config(&description).to_string())?;
            write("ApplicationManifest.xml", to_manifest(&description))?;
            write("regions.json", problem_file::to_string(&split_into_clusters(description)))?;
        }
        Ok(())
    }
}

fn to_cluster_config(description: &Description) -> Value {
    let nodes = description.nodes.iter().map(|node| {
        json!({
            "nodeName": node.name,
            "nodeTypeRef": "Any",
            "faultDomain": node.fault_domain,
            "upgradeDomain": node.upgrade_domain,
        })
    });
    json!({"nodes": Value::from_iter(nodes), "properties": {"nodeTypes": [{"name": "Any", "isPrimary": true}]}})
}

fn to_manifest(description: &Description) -> String {
    let services = description.services.iter().enumerate().map(|(index, service)| {
        format!(
            r#"<Service Name="Svc{index}"><StatefulService ServiceTypeName="Any" TargetReplicaSetSize="{}">
            <UniformInt64Partition PartitionCount="8" LowKey="0" HighKey="99"/></StatefulService></Service>"#,
            service.target
        )
    });
    format!(
        r#"<ApplicationManifest ApplicationTypeName="App"><DefaultServices>{}</DefaultServices></ApplicationManifest>"#,
        services.collect::<String>()
    )
}

/// The last cluster is small, so that the others have room for its load.
fn split_into_clusters(mut description: Description) -> Description {
    let share = description.nodes.len() * 9 / 20;
    for (index, node) in description.nodes.iter_mut().enumerate() {
        node.cluster = Some(CLUSTERS[index / share].into());
    }
    description.multi_cluster.default = Some(CLUSTERS.map(Into::into).into());
    description
}
