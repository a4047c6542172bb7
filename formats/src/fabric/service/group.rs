//! An application's limits and reservations.

use quorate_models::Name;
use quorate_models::description::{Application, ApplicationMetric};

use crate::fabric::draft::Draft;
use crate::fabric::fields::applications as fields;
use crate::fabric::item::Item;
use crate::fabric::{Result, governance};

/// Reads an application's node counts and capacities, from an ARM resource or a REST reply.
pub(in crate::fabric) fn read_group(name: Name, written: &Item, draft: &mut Draft) -> Result<()> {
    fields::APPLICATION.check(written, &mut draft.warnings);
    if written.or_default("RemoveApplicationCapacity")? {
        return Ok(());
    }
    let mut group = Application {
        name,
        maximum_nodes: written.or_default("MaximumNodes")?,
        minimum_nodes: written.or_default("MinimumNodes")?,
        metrics: Vec::new(),
    };
    for metric in written.list("Metrics")?.iter().chain(written.list("ApplicationLoadMetricInformation")?) {
        fields::APPLICATION_METRIC.check(metric, &mut draft.warnings);
        let name = governance::metric_name(metric.required("Name")?);
        let limit =
            |key| Ok(metric.get(key).map(|limit| governance::amount(name, limit)).transpose()?.filter(|&n| n > 0));
        let mut reservation = limit("ReservationCapacity")?.unwrap_or(0);
        // A load report sums the reservation over the minimum of nodes, and omits the limit for one node.
        if metric.has("ApplicationLoad") {
            reservation /= u64::from(group.minimum_nodes.max(1));
            draft
                .warnings
                .at(metric, format!("the cluster does not report whether `{}` has a limit on each node", group.name));
        }
        group.metrics.push(ApplicationMetric {
            name: name.into(),
            reservation,
            node_capacity: limit("MaximumCapacity")?,
            total_capacity: limit("TotalApplicationCapacity")?.or(limit("ApplicationCapacity")?),
        });
    }
    if group.maximum_nodes > 0 || !group.metrics.is_empty() {
        draft.description.applications.push(group);
    }
    Ok(())
}
