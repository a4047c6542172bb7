//! What Service Fabric would refuse to create.

use serde_json::json;

use crate::templates::{deploying, service};
use crate::*;

#[test]
fn a_default_service_that_would_be_rejected_is_a_warning() {
    let affinity = |count| {
        let one = r#"<ServiceCorrelation ServiceName="fabric:/Shop/Web" Scheme="NonAlignedAffinity"/>"#;
        format!("<ServiceCorrelations>{}</ServiceCorrelations>", one.repeat(count))
    };
    let scaling =
        |part: &str| format!("<ServiceScalingPolicies><ScalingPolicy>{part}</ScalingPolicy></ServiceScalingPolicies>");
    let sharing = r#"<ServicePlacementPolicies><ServicePlacementPolicy Type="AllowMultipleStatelessInstancesOnNode"/></ServicePlacementPolicies>"#;
    for (head, body, expected) in [
        (r#"StatelessService InstanceCount="-1""#, affinity(1), "a service on every node cannot have affinity"),
        ("StatelessService", affinity(2), "a service can have one parent"),
        (r#"StatefulService MinReplicaSetSize="0""#, String::new(), "`MinReplicaSetSize` is at least 1"),
        (
            r#"StatefulService TargetReplicaSetSize="3" AuxiliaryReplicaCount="2""#,
            String::new(),
            "auxiliary replicas must be fewer",
        ),
        (
            "StatefulService",
            r#"<UniformInt64Partition PartitionCount="3" LowKey="0" HighKey="1"/>"#.into(),
            "it has fewer keys",
        ),
        (
            "StatefulService",
            r#"<UniformInt64Partition PartitionCount="1" LowKey="5" HighKey="1"/>"#.into(),
            "it has fewer keys",
        ),
        (
            "StatefulService",
            r#"<NamedPartition><Partition Name="a"/><Partition Name="a"/></NamedPartition>"#.into(),
            "two of its partitions have one name",
        ),
        (
            "StatefulService",
            r#"<SingletonPartition/><UniformInt64Partition PartitionCount="2"/>"#.into(),
            "it has more than one partition scheme",
        ),
        (
            "StatelessService",
            r#"<LoadMetrics><LoadMetric Name="M" SecondaryDefaultLoad="1"/></LoadMetrics>"#.into(),
            "a stateless service has no `Secondary",
        ),
        ("StatelessService", sharing.into(), "several instances on a node need `ExclusiveProcess`"),
        ("StatelessService", sharing.into(), "several instances on a node need `AllowCreateUpdate"),
        (
            "StatefulService",
            scaling(r#"<InstanceCountScalingMechanism ScaleIncrement="1"/>"#),
            "only a stateless service can scale",
        ),
        (
            "StatefulService",
            scaling("<AddRemoveIncrementalNamedPartitionScalingMechanism/>"),
            "scaling by partitions needs",
        ),
        (
            "StatefulService",
            scaling(r#"<AverageServiceLoadScalingTrigger MetricName="M"/>"#),
            "it scales by a metric that it does not declare",
        ),
        ("StatefulService", scaling("</ScalingPolicy><ScalingPolicy>"), "a service can have one scaling policy"),
    ] {
        let definition = format!("<{head}>{body}</{}>", head.split(' ').next().unwrap());
        let imported = import(&[file(MANIFEST), file(APPLICATION), with_service(&definition)]);
        assert_warns(&imported, &format!("Service Fabric rejects `fabric:/Blog/Posts`: {expected}"));
    }
}

#[test]
fn the_widest_range_of_keys_and_sound_scaling_are_accepted() {
    let keys = format!(r#"<UniformInt64Partition PartitionCount="9" LowKey="{}" HighKey="{}"/>"#, i64::MIN, i64::MAX);
    let scaling = r#"<NamedPartition><Partition Name="1"/><Partition Name="0"/></NamedPartition><LoadMetrics><LoadMetric Name="M"/></LoadMetrics>
        <ServiceScalingPolicies><ScalingPolicy><AverageServiceLoadScalingTrigger MetricName="M"/>
        <AddRemoveIncrementalNamedPartitionScalingMechanism/></ScalingPolicy></ServiceScalingPolicies>"#;
    for body in [&keys, scaling] {
        assert_eq!(
            import(&[file(MANIFEST), with_service(&format!("<StatefulService>{body}</StatefulService>"))]).warnings,
            []
        );
    }
}

#[test]
fn so_is_a_manifest_that_would_be_rejected() {
    for (old, new, expected) in [
        (r#"CpuCores="0.5""#, r#"CpuCores="0.00001""#, "`CpuCores` is at least 0.0001"),
        (r#"MemoryInMB="128""#, r#"MemoryInMB="3""#, "`MemoryInMB` is at least 4"),
        (r#"MemoryInMB="128""#, r#"CpuShares="2""#, "is given for all code packages or for none"),
        (r#""Sidecar""#, r#""Code""#, "a code package has two governance policies"),
        (r#"Name="CartPkg""#, r#"Name="WebPkg""#, "the service manifest is imported twice"),
        (r#"Name="CartPkg""#, r#"Name="WebPkg""#, "the service type is declared twice"),
        (
            r#"Name="DatabasePassword""#,
            r#"Name="cartPartitions" DefaultValue="1"/><Parameter Name="X""#,
            "the parameter is declared twice",
        ),
        (r#""CartType""#, r#""WebType""#, "one of it and its type is stateful"),
        (r#"ServiceManifestVersion="1""#, r#"ServiceManifestVersion="2""#, "has another version of `CartPkg`"),
        (
            r#"InstanceCount="2""#,
            r#"TargetReplicaSetSize="2""#,
            "is not stateful, so `TargetReplicaSetSize` is ignored",
        ),
    ] {
        assert_warns(&import(&[file(MANIFEST), edited(APPLICATION, old, new)]), expected);
    }
}

#[test]
fn and_a_service_in_a_template() {
    let parent = json!([{"serviceName": "fabric:/Other/Db", "scheme": "NonAlignedAffinity"}]);
    for (fields, expected) in [
        (json!({"serviceKind": "Stateless", "instanceCount": -1, "correlationScheme": parent}), "cannot have affinity"),
        (
            json!({"scalingPolicies": [{"scalingMechanism": {"kind": "ScalePartitionInstanceCount"}}]}),
            "only a stateless service can scale",
        ),
        (json!({"partitionDescription": {"partitionScheme": "Singleton", "count": 4}}), "its scheme gives 1"),
    ] {
        assert_warns(&import(&[deploying(&[service(&fields)])]), expected);
    }
}

#[test]
fn what_cannot_be_planned_either_is_an_error() {
    for (definition, expected) in [
        (
            r#"<StatefulService TargetReplicaSetSize="2" MinReplicaSetSize="3"/>"#,
            "the minimum of 3 is above the target of 2",
        ),
        (r#"<StatefulService TargetReplicaSetSize="-1"/>"#, "a target runs from 1"),
        (r#"<StatelessService InstanceCount="0"/>"#, "a target runs from 1"),
        ("<StatelessService><NamedPartition/></StatelessService>", "at least one partition"),
    ] {
        assert_refused(&[file(MANIFEST), with_service(definition)], expected);
    }
}
