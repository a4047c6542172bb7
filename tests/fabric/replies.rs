//! REST and sfctl replies that were saved as files.

use serde_json::json;

use crate::gateway::{Replies, partition_id, replies};
use crate::*;

/// Each reply under a file name made from its request.
pub(crate) fn saved(replies: &Replies) -> Vec<Source> {
    let name = |path: &str| format!("dump/{}.json", path.replace("/$", "").replace('/', "."));
    replies.iter().map(|(path, reply)| Source::new(name(path), reply.to_string())).collect()
}

pub(crate) fn changed(path: &str, change: impl FnOnce(&mut Value)) -> Vec<Source> {
    let mut replies = replies(2);
    change(replies.get_mut(path).unwrap());
    saved(&replies)
}

fn without(path: &str) -> Vec<Source> {
    let mut replies = replies(2);
    replies.remove(path).unwrap();
    saved(&replies)
}

pub(crate) fn first_replicas() -> String {
    format!("/Partitions/{}/$/GetReplicas", partition_id(0))
}

#[test]
fn sfctl_spelling_gives_the_same_problem() {
    fn respell(value: &Value) -> Value {
        let field = |(key, value): (&String, &Value)| (key[..1].to_lowercase() + &key[1..], respell(value));
        let added = [("additionalProperties".into(), json!({})), ("nodeTags".into(), Value::Null)];
        match value {
            Value::Object(fields) => Value::Object(fields.iter().map(field).chain(added).collect()),
            Value::Array(members) => members.iter().map(respell).collect(),
            Value::Number(number) => number.to_string().into(),
            other => other.clone(),
        }
    }
    let respelt = replies(2).iter().map(|(path, reply)| (path.clone(), respell(reply))).collect();
    assert_eq!(import(&saved(&respelt)).description, import(&saved(&replies(2))).description);
}

#[test]
fn pages_join_and_a_missing_last_page_is_an_error() {
    let mut rest = json!({"ContinuationToken": ""});
    let mut sources = changed("/Nodes", |page| {
        rest["Items"] = page["Items"].as_array_mut().unwrap().split_off(4).into();
        page["ContinuationToken"] = "more".into();
    });
    assert_refused(&sources, "this listing is cut off");
    sources.push(Source::new("nodes-2.json", rest.to_string()));
    assert_eq!(import(&sources).description.nodes.len(), 9);
}

#[test]
fn a_missing_reply_never_makes_a_smaller_cluster() {
    assert_refused(&without(&first_replicas()), "no reply lists the replicas of this partition");
    assert_refused(&without("/Services/Shop~Cart/$/GetDescription"), "its description was not given");
    assert_refused(
        &changed(&first_replicas(), |list| list["Items"][0]["NodeName"] = "gone".into()),
        "not among the nodes",
    );
    let mut sources = without(&first_replicas());
    sources.push(Source::new("replicas.json", replies(2)[&first_replicas()].to_string()));
    assert_refused(&sources, "neither this list nor its path says which partition");
}

#[test]
fn only_running_replicas_count() {
    let imported = import(&changed(&first_replicas(), |list| {
        list["Items"][1]["ReplicaStatus"] = "Down".into();
        list["Items"][2]["ReplicaStatus"] = "InBuild".into();
    }));
    let cart = part(&imported.description, "services", "fabric:/Shop/Cart");
    assert_eq!(cart["partitions"][0]["replicas"], json!([{"node": "back0"}, {"node": "back2"}]));
    assert_warns(&imported, "has replicas that are not ready");
}

#[test]
fn tags_bind_only_where_the_cluster_enables_them() {
    let mut sources = changed("/Services/Shop~Web/$/GetDescription", |description| {
        description["TagsRequiredToRun"] = json!({"Count": 1, "Tags": ["gpu"]});
    });
    assert_warns(&import(&sources), "`NodeTaggingEnabled` is off");
    sources.iter_mut().for_each(|source| source.text = source.text.replace("UseMoveCostReports", "NodeTaggingEnabled"));
    assert_eq!(
        part(&import(&sources).description, "services", "fabric:/Shop/Web")["tagsRequiredToRun"],
        json!(["gpu"])
    );
}

#[test]
fn a_node_list_replaces_a_templates_assumptions() {
    let imported = import(&[file(TEMPLATE), Source::new("nodes.json", replies(1)["/Nodes"].to_string())]);
    assert_eq!((imported.description.nodes.len(), imported.warnings), (9, Vec::new()));
}

#[test]
fn a_service_that_is_disabled_or_being_deleted_is_left_out() {
    for status in ["Disabled", "Disabling", "deleting "] {
        let sources =
            changed("/Applications/Shop/$/GetServices", |list| list["Items"][1]["ServiceStatus"] = status.into());
        let without_list: Vec<_> =
            sources.iter().filter(|source| !source.path.ends_with(".Applications.json")).cloned().collect();
        // Without the list of applications, the manifest's default services are added. That must not bring it back.
        for imported in [import(&sources), import(&without_list)] {
            assert!(imported.description.services.iter().all(|service| service.name.as_str() != "fabric:/Shop/Web"));
            assert_warns(&imported, "`fabric:/Shop/Web` has the status");
        }
    }
    let failed =
        changed("/Applications/Shop/$/GetServices", |list| list["Items"][1]["ServiceStatus"] = "Failed".into());
    assert_warns(&import(&failed), "is planned as if it were active");
    assert_warns(
        &import(&changed("/Applications", |list| list["Items"][0]["Status"] = "Upgrading".into())),
        "is being upgraded",
    );
    let gone =
        changed("/Services/Shop~Cart/$/GetPartitions", |list| list["Items"][0]["PartitionStatus"] = "Deleting".into());
    assert_eq!(
        part(&import(&gone).description, "services", "fabric:/Shop/Cart")["partitions"][0]["id"],
        partition_id(1)
    );
}

#[test]
fn an_applications_load_reply_names_it_in_any_of_three_ways() {
    for (key, name) in [("ApplicationName", "fabric:/Shop"), ("Name", "fabric:/Shop"), ("Id", "Shop")] {
        let sources =
            changed("/Applications/Shop/$/GetLoadInformation", |reply| *reply = json!({key: name, "MaximumNodes": 4}));
        assert_eq!(part(&import(&sources).description, "applications", "fabric:/Shop")["maximumNodes"], 4);
    }
}

#[test]
fn no_seed_or_node_is_lost_between_the_manifest_and_the_list() {
    let seeds = |sources: &[Source]| {
        let nodes = import(sources).description.nodes;
        nodes.iter().filter(|node| node.seed).map(|node| format!("{} {:?}", node.name, node.state)).collect::<Vec<_>>()
    };
    let unmarked = changed("/Nodes", |list| {
        list["Items"].as_array_mut().unwrap().iter_mut().for_each(|node| node["IsSeedNode"] = Value::Null)
    });
    assert_eq!(seeds(&unmarked), ["back0 Up", "back1 Up", "back2 Up"]);
    let never_up = changed("/Nodes", |list| {
        list["Items"][8] = json!({"Name": "front2", "Type": "", "NodeStatus": "Unknown", "IsSeedNode": true})
    });
    assert_eq!(seeds(&never_up), ["front2 Down", "back0 Up", "front0 Up"]);
    let short = changed("/Nodes", |list| drop(list["Items"].as_array_mut().unwrap().pop()));
    assert_warns(&import(&short), "1 of the cluster's nodes, such as `front2`, are not in this list");
}

#[test]
fn an_azure_node_type_that_may_be_stateless_is_pointed_out() {
    let sources = |constraint: &str| {
        let mut all = replies(1);
        let roles = r#"<PaaS><Roles><Role RoleName="Back" NodeTypeRef="Back"/></Roles></PaaS></Infrastructure>"#;
        all.get_mut("/$/GetClusterManifest").unwrap()["Manifest"] =
            edited(MANIFEST, "</Infrastructure>", roles).text.into();
        all.get_mut("/Services/Shop~Cart/$/GetDescription").unwrap()["PlacementConstraints"] = constraint.into();
        saved(&all)
    };
    assert_warns(&import(&sources("")), "no stateful replica runs on the node type `Front`");
    assert_eq!(import(&sources("HasSSD == true")).warnings, []);
}

#[test]
fn auxiliary_replicas_are_warned_of_whenever_the_problem_is_read() {
    let by_role = changed(&first_replicas(), |list| list["Items"][2]["ReplicaRole"] = "ActiveAuxiliary".into());
    let by_count = changed("/Services/Shop~Cart/$/GetDescription", |cart| cart["AuxiliaryReplicaCount"] = 1.into());
    for imported in [import(&by_role), import(&by_count)] {
        assert_warns(&imported, "`fabric:/Shop/Cart` has auxiliary replicas");
        let again = quorate::load_text(&quorate::formats::problem_file::to_string(&imported.description)).unwrap();
        assert!(again.warnings.iter().any(|warning| warning.to_string().contains("a plan may make one the primary")));
    }
}
