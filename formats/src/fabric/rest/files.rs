//! Works out which request each saved reply answers.
//!
//! Its content tells the kind. A list of partitions or replicas does not name its owner, so its path must.

use std::path::{Path, PathBuf};

use quorate_models::Name;
use rustc_hash::FxHashMap;

use super::call::{self, Call, Reply};
use super::{Replies, loads, replicas};
use crate::Diagnostic;
use crate::fabric::Result;
use crate::fabric::item::{Data, Item};
use crate::fabric::parse::foreign::Format;
use crate::fabric::warnings::Warnings;

enum Saved {
    Known(Call),
    Partitions,
    Replicas,
    Empty,
    Unrecognised,
}

impl Replies {
    pub(in crate::fabric) fn from_files(bodies: Vec<Item>, warnings: &mut Warnings) -> Result<Self> {
        let mut replies = Self::default();
        let (mut partition_lists, mut replica_lists, mut empty_lists) = (Vec::new(), Vec::new(), Vec::new());
        for body in bodies {
            match recognise(&body)? {
                Saved::Known(call) => drop(replies.add(Reply { call, body })),
                Saved::Partitions => partition_lists.push(body),
                Saved::Replicas => replica_lists.push(body),
                Saved::Empty => empty_lists.push(body),
                Saved::Unrecognised => return Err(unrecognised(&body)),
            }
        }
        let services = replies.service_owners()?;
        let mut partitions = Owners::default();
        for body in partition_lists {
            let service = services.find(&body, "service", "Shop~Cart.partitions.json")?;
            for listed in call::items(&body)? {
                let id = call::partition_id(listed)?;
                partitions.by_id.insert(id.to_string(), id);
            }
            replies.add(Reply { call: Call::Partitions(service), body });
        }
        for body in replica_lists {
            let partition = partitions.find(&body, "partition", "PARTITION-ID.replicas.json")?;
            replies.add(Reply { call: Call::Replicas(partition), body });
        }
        let mut last_pages = 0;
        for body in empty_lists {
            match partitions.named_in(&body.source.path) {
                Some(partition) => drop(replies.add(Reply { call: Call::Replicas(partition), body })),
                None => {
                    warnings.add(format!("{} lists nothing", body.source.path.display()), Diagnostic::new);
                    last_pages += usize::from(call::continuation(&body)?.is_none());
                }
            }
        }
        replies.check_complete(last_pages).map(|()| replies)
    }

    fn service_owners(&self) -> Result<Owners> {
        let mut owners = Owners::default();
        for (name, found) in self.services()? {
            if let Some(folder) = found.description.and_then(|description| description.source.path.parent()) {
                owners.by_folder.entry(folder.into()).or_default().push(name.clone());
            }
            owners.by_id.insert(call::id_of(&name).to_lowercase(), name);
        }
        Ok(owners)
    }
}

/// Whether `body` comes from a cluster, be it a sound reply or not. A bare empty list may be anyone's.
pub(in crate::fabric) fn is_reply(body: &Item) -> bool {
    let is_list = matches!(body.data, Data::List(_))
        || body.get("Items").is_some_and(|items| matches!(items.data, Data::List(_)));
    let is_foreign = (body.has("Items") && !is_list) || body.is_empty();
    !is_foreign && !matches!(recognise(body), Ok(Saved::Unrecognised))
}

fn recognise(body: &Item) -> Result<Saved> {
    let is_list = body.has("Items") || matches!(body.data, Data::List(_));
    Ok(Saved::Known(match body {
        _ if is_list => return recognise_list(body),
        _ if is_from_cmdlet(body) => return Err(Format::PowerShellOutput.refuse(&body.source)),
        _ if body.has("NodeLoadMetricInformation") => Call::NodeLoad(body.required("NodeName")?),
        _ if body.has("LoadMetricInformation") => Call::ClusterLoad,
        _ if body.has("PartitionDescription") => Call::Description(body.required("ServiceName")?),
        _ if body.has("PrimaryLoadMetricReports") => {
            Call::PartitionLoad(body.required::<&str>("PartitionId")?.to_lowercase().into())
        }
        _ if body.has("PartitionId") && loads::of_replica(body).is_some() => {
            let partition = body.required::<&str>("PartitionId")?.to_lowercase().into();
            Call::ReplicaLoad(partition, replicas::id(body).map_or_else(|| body.required("ReplicaOrInstanceId"), Ok)?)
        }
        _ if body.any(&["MaximumNodes", "ApplicationLoadMetricInformation"]).is_some() => {
            let id =
                body.any(&["ApplicationName", "Name", "Id"]).map_or_else(|| body.required::<&str>("Id"), Item::read)?;
            Call::ApplicationLoad(format!("fabric:/{}", call::id_of(id).replace('~', "/")).into())
        }
        _ if body.descend(&["Error", "Code"]).is_some() => {
            return Err(body.error("this is an error that the cluster sent in place of a reply"));
        }
        _ => return Ok(Saved::Unrecognised),
    }))
}

fn recognise_list(body: &Item) -> Result<Saved> {
    let Some(first) = call::items(body)?.first() else { return Ok(Saved::Empty) };
    Ok(match first {
        _ if is_from_cmdlet(first) => return Err(Format::PowerShellOutput.refuse(&body.source)),
        _ if first.has("NodeStatus") => Saved::Known(Call::Nodes),
        _ if first.has("TypeVersion") => Saved::Known(Call::Applications),
        _ if first.has("ServiceTypeDescription") => Saved::Known(Call::ServiceTypes("".into(), "".into())),
        _ if first.has("PartitionInformation") => Saved::Partitions,
        _ if first.has("ReplicaStatus") && first.has("NodeName") => Saved::Replicas,
        _ if first.has("ReplicaStatus") => {
            let error = body.error("this lists the replicas on one node, and does not say which node");
            return Err(error.help("save `sfctl replica list` for each partition, or use `quorate capture`"));
        }
        _ if first.has("ServiceStatus") || first.has("ManifestVersion") => {
            Saved::Known(Call::Services(application_of(first.required("Name")?).into()))
        }
        _ => Saved::Unrecognised,
    })
}

/// `ConvertTo-Json` writes the cmdlets' objects with other keys than REST has, and with numbers for their states.
fn is_from_cmdlet(object: &Item) -> bool {
    let states = ["NodeStatus", "ServiceStatus", "PartitionStatus", "ReplicaStatus", "ApplicationStatus"];
    object.any(&states).is_some_and(|state| matches!(state.data, Data::Number(_)))
        || (object.has("NodeStatus") && object.has("NodeName"))
}

/// The first level of a service's name, which is nearly always its application.
pub(super) fn application_of(service: &str) -> &str {
    service.match_indices('/').nth(1).map_or(service, |(end, _)| &service[..end])
}

fn unrecognised(body: &Item) -> Diagnostic {
    let error = Diagnostic::in_file(&body.source.path, "this is neither a problem file nor a Service Fabric file");
    error.help("a problem file has `version`, `nodes` and `services`; `quorate import --help` lists the others")
}

/// The services or partitions that a list may belong to.
#[derive(Default)]
struct Owners {
    by_id: FxHashMap<String, Name>,
    by_folder: FxHashMap<PathBuf, Vec<Name>>,
}

impl Owners {
    fn find(&self, list: &Item, kind: &str, example: &str) -> Result<Name> {
        let path = &list.source.path;
        let beside = || match self.by_folder.get(path.parent()?)?.as_slice() {
            [only] => Some(only.clone()),
            _ => None,
        };
        let only = || self.by_id.values().next().filter(|_| self.by_id.len() == 1).cloned();
        self.named_in(path).or_else(beside).or_else(only).ok_or_else(|| {
            if self.by_id.is_empty() {
                let needed = if kind == "service" { "description" } else { "service's list of partitions" };
                return Diagnostic::in_file(
                    path,
                    format!("this list belongs to a {kind}, whose {needed} was not given"),
                );
            }
            let error =
                Diagnostic::in_file(path, format!("neither this list nor its path says which {kind} it belongs to"));
            error.help(format!("put the {kind}'s id in the name of the file or its folder, as in {example}"))
        })
    }

    /// The longest id that stands between separators in the innermost part of `path` that has one.
    fn named_in(&self, path: &Path) -> Option<Name> {
        path.iter().rev().find_map(|part| {
            let part = part.to_string_lossy().to_lowercase();
            let marks = || part.match_indices(['.', '-', '_', ' ']).map(|(at, _)| at);
            let starts = std::iter::once(0).chain(marks().map(|at| at + 1));
            let spans = starts.flat_map(|start| marks().chain([part.len()]).map(move |end| start..end));
            let found = spans.filter_map(|span| Some((span.len(), self.by_id.get(part.get(span)?)?)));
            found.max().map(|(_, name)| name.clone())
        })
    }
}
