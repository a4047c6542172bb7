//! The replies of a made-up cluster: the example manifest's nodes, running the shop.

use std::collections::BTreeMap;

use serde_json::{Value, json};

/// Replies by path. Under a listing's path stands the whole list.
pub(crate) type Replies = BTreeMap<String, Value>;

pub(crate) fn partition_id(index: usize) -> String {
    format!("abcdef00-0000-4000-8000-{index:012}")
}

/// `fabric:/Shop/Cart` has `partitions` partitions of three replicas.
pub(crate) fn replies(partitions: usize) -> Replies {
    let manifest = include_str!("../../datasets/service-fabric/ClusterManifest.xml");
    let mut replies = Replies::from([("/$/GetClusterManifest".into(), json!({"Manifest": manifest}))]);
    add_nodes(&mut replies);
    add_application(&mut replies);
    let cart = json!({"ServiceKind": "Stateful", "TargetReplicaSetSize": 3, "MinReplicaSetSize": 2,
        "ServiceTypeName": "CartType", "PlacementConstraints": "HasSSD == true", "DefaultMoveCost": "High",
        "ServiceLoadMetrics": [{"Name": "Disk", "Weight": "High", "PrimaryDefaultLoad": 2, "SecondaryDefaultLoad": 1}],
        "ServicePlacementPolicies": [{"Type": "RequireDomainDistribution"}]});
    add_service(
        &mut replies,
        "Shop/Cart",
        cart,
        (0..partitions).map(partition_id).collect(),
        &["back0", "back1", "back2"],
    );
    let web = json!({"ServiceKind": "Stateless", "InstanceCount": -1, "ServiceTypeName": "WebType",
        "PlacementConstraints": "NodeType == Front"});
    add_service(&mut replies, "Shop/Web", web, vec![partition_id(partitions)], &["front0", "front1"]);
    let manager = json!({"ServiceKind": "Stateful", "TargetReplicaSetSize": 3, "MinReplicaSetSize": 3});
    let fixed_id = vec!["00000000-0000-0000-0000-000000000001".into()];
    add_service(&mut replies, "System/FailoverManagerService", manager, fixed_id, &["back0", "back1", "back2"]);
    replies.remove("/Services/System~FailoverManagerService/$/GetDescription");
    replies
}

fn add_nodes(replies: &mut Replies) {
    let mut nodes = Vec::new();
    for (node_type, count) in [("Back", 6), ("Front", 3)] {
        for index in 0..count {
            let name = format!("{}{index}", node_type.to_lowercase());
            let (status, intent) = match name.as_str() {
                "back4" => ("Disabled", "Restart"),
                "back5" => ("Disabling", "RemoveNode"),
                "front2" => ("Down", "Invalid"),
                _ => ("Up", "Invalid"),
            };
            nodes.push(json!({"Name": name, "Type": node_type, "NodeStatus": status, "IsSeedNode": index == 0,
                "FaultDomain": format!("fd:/dc{}/rack{}", index % 3, index / 3), "UpgradeDomain": format!("UD{index}"),
                "NodeDeactivationInfo": {"NodeDeactivationIntent": intent}}));
            let cores = if node_type == "Front" { 0.5 } else { 0.0 };
            let load = json!({"NodeName": name, "NodeLoadMetricInformation": [{"Name": "Count", "NodeCapacity": "-1"},
                {"Name": "servicefabric:/_CpuCores", "NodeCapacity": "3", "CurrentNodeLoad": cores, "NodeCapacityRemaining": 3.2 - cores}]});
            replies.extend((status != "Down").then(|| (format!("/Nodes/{name}/$/GetLoadInformation"), load)));
        }
    }
    replies.insert("/Nodes".into(), json!({"Items": nodes}));
}

fn add_application(replies: &mut Replies) {
    let manifest =
        include_str!("../../datasets/service-fabric/shop/Shop/ApplicationPackageRoot/ApplicationManifest.xml");
    let service_type = |name| json!({"ServiceTypeDescription": {"ServiceTypeName": format!("{name}Type")}, "ServiceManifestName": format!("{name}Pkg")});
    let listed = json!({"Id": "Shop", "Name": "fabric:/Shop", "TypeName": "ShopType", "TypeVersion": "1",
        "Parameters": [{"Key": "DatabasePassword", "Value": "NEVERSHOWN-live"}]});
    replies.extend([
        ("/Applications".into(), json!({"Items": [listed]})),
        ("/Applications/Shop/$/GetLoadInformation".into(), json!({"Id": "Shop", "MinimumNodes": 0, "MaximumNodes": 8})),
        ("/ApplicationTypes/ShopType/$/GetApplicationManifest".into(), json!({"Manifest": manifest})),
        ("/ApplicationTypes/ShopType/$/GetServiceTypes".into(), json!(["Cart", "Web"].map(service_type))),
    ]);
}

fn add_service(replies: &mut Replies, path: &str, mut description: Value, ids: Vec<String>, nodes: &[&str]) {
    let (name, id, kind) = (format!("fabric:/{path}"), path.replace('/', "~"), description["ServiceKind"].clone());
    let application = path.split('/').next().unwrap();
    let list = replies.entry(format!("/Applications/{application}/$/GetServices")).or_insert(json!({"Items": []}));
    list["Items"].as_array_mut().unwrap().push(json!({"Name": name, "ServiceKind": kind, "ServiceStatus": "Active"}));
    let partition = |id: &String| {
        json!({"PartitionInformation": {"Id": id}, "TargetReplicaSetSize": description["TargetReplicaSetSize"],
               "MinReplicaSetSize": description["MinReplicaSetSize"]})
    };
    replies.insert(
        format!("/Services/{id}/$/GetPartitions"),
        json!({"Items": ids.iter().map(partition).collect::<Vec<_>>()}),
    );
    description["ServiceName"] = name.into();
    description["PartitionDescription"] = json!({"Count": ids.len()});
    replies.insert(format!("/Services/{id}/$/GetDescription"), description);
    let (key, reports) = (if kind == "Stateful" { "ReplicaId" } else { "InstanceId" }, application != "System");
    for id in ids {
        let replica = |(index, node)| {
            let role = (kind == "Stateful").then_some(if index == 1 { "Primary" } else { "ActiveSecondary" });
            json!({"NodeName": node, "ReplicaRole": role, "ReplicaStatus": "Ready", key: format!("1{index}")})
        };
        let replicas: Vec<_> = nodes.iter().enumerate().map(replica).collect();
        replies.insert(format!("/Partitions/{id}/$/GetReplicas"), json!({"Items": replicas}));
        let disk = |value: &str| json!(Vec::from_iter(reports.then(|| json!({"Name": "Disk", "Value": value}))));
        let load = json!({"PartitionId": id, "PrimaryLoadMetricReports": disk("30"), "SecondaryLoadMetricReports": disk("20")});
        replies.insert(format!("/Partitions/{id}/$/GetLoadInformation"), load);
        for index in (0..nodes.len()).filter(|&index| reports && (index != 1 || kind != "Stateful")) {
            let own =
                json!({"PartitionId": id, "ReplicaOrInstanceId": format!("1{index}"), "ReportedLoad": disk("20")});
            replies.insert(format!("/Partitions/{id}/$/GetReplicas/1{index}/$/GetLoadInformation"), own);
        }
    }
}
