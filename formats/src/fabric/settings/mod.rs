//! Fabric settings. Only the sections named here are ever read, since others hold secrets.

mod costs;
mod priorities;

use quorate_models::description::{DomainRule, PolicyKind};
use quorate_models::{Name, NodeState};
use rustc_hash::{FxHashMap, FxHashSet};

use super::draft::Draft;
use super::fields::{near_miss, settings as fields};
use super::item::{Item, Value};
use super::{Result, governance};

const BALANCER: &str = "PlacementAndLoadBalancing";
const BUFFERS: &str = "NodeBufferPercentage";
const OVERBOOKING: &str = "NodeOverbookingPercentage";
const THRESHOLDS: &str = "MetricBalancingThresholds";
const ACTIVITY: &str = "MetricActivityThresholds";
const WEIGHTS: &str = "GlobalMetricWeights";

pub(super) struct Section {
    pub(super) name: Name,
    pub(super) origin: Item,
    parameters: Vec<Item>,
}

impl Section {
    pub(super) fn get(&self, name: &str) -> Option<&Item> {
        self.parameters.iter().find(|parameter| parameter.is(name))
    }

    pub(super) fn value<'a, T: Value<'a>>(&'a self, name: &str) -> Result<Option<T>> {
        self.get(name).map(Item::read).transpose()
    }
}

#[derive(Default)]
pub(super) struct Settings {
    pub(super) sections: Vec<Section>,
    /// Whether a file held the settings, so that what is absent has its default.
    pub(super) known: bool,
}

impl Settings {
    /// Reads the `FabricSettings` of `owner`.
    pub(super) fn read(owner: &Item) -> Result<Self> {
        let (mut sections, mut positions) = (Vec::new(), FxHashMap::default());
        for written in owner.list("FabricSettings")? {
            let name: Name = written.required("Name")?;
            let parameters = if written.is("Section") { written.as_pairs()? } else { written.pairs("Parameters")? };
            let index = *positions.entry(name.to_lowercase()).or_insert_with(|| {
                sections.push(Section { name, origin: written.clone(), parameters: Vec::new() });
                sections.len() - 1
            });
            sections[index].parameters.extend(parameters.into_iter().filter(|parameter| !parameter.is_blank()));
        }
        Ok(Self { sections, known: true })
    }

    pub(super) fn section(&self, name: &str) -> Option<&Section> {
        self.sections.iter().find(|section| section.name.eq_ignore_ascii_case(name))
    }

    pub(super) fn get(&self, section: &str, name: &str) -> Option<&Item> {
        self.section(section)?.get(name)
    }

    fn balancer<'a, T: Value<'a>>(&'a self, name: &str) -> Result<Option<T>> {
        self.get(BALANCER, name).map(Item::read).transpose()
    }

    pub(super) fn uses_move_costs(&self) -> Result<bool> {
        Ok(self.balancer("UseMoveCostReports")?.unwrap_or(false))
    }

    /// Whether each secondary has a load of its own, and not the one that any of them reported last.
    pub(super) fn separates_loads(&self) -> Result<bool> {
        Ok(self.balancer("UseSeparateSecondaryLoad")?.unwrap_or(true))
    }

    /// Applies what concerns the nodes, the metrics and the rules.
    pub(super) fn apply(&self, draft: &mut Draft) -> Result<()> {
        self.apply_metrics(draft)?;
        self.apply_domain_rules(draft)?;
        self.drain_removed_nodes(draft)?;
        if let Some(written) = self.get(BALANCER, "SwapCost") {
            draft.description.settings.swap_cost = Some(costs::read_cost(written, draft)?);
        }
        self.warn_of_unmodelled(draft)
    }

    fn apply_metrics(&self, draft: &mut Draft) -> Result<()> {
        for (metric, name) in governance::METRICS.into_iter().zip(["CpuCoresMetricWeight", "MemoryInMBMetricWeight"]) {
            if let Some(weight) = self.balancer(name)? {
                draft.set_weight(metric, weight);
            }
        }
        for name in [BUFFERS, OVERBOOKING, THRESHOLDS, ACTIVITY, WEIGHTS] {
            let mut seen = FxHashSet::default();
            for written in self.section(name).iter().flat_map(|section| &section.parameters) {
                let metric = governance::metric_name(&written.key);
                if !seen.insert(metric) {
                    return Err(written.error(format!("`{metric}` is given twice in `{name}`")));
                }
                let settings = draft.metric(metric, Some(written));
                match name {
                    BUFFERS => settings.buffer = Some(written.read()?),
                    OVERBOOKING => settings.overbooking = Some(written.read()?),
                    THRESHOLDS => settings.balancing_threshold = Some(written.read()?),
                    ACTIVITY => settings.activity_threshold = Some(governance::amount(metric, written)?),
                    _ => draft.set_weight(metric, written.read()?),
                }
            }
        }
        Ok(())
    }

    fn apply_domain_rules(&self, draft: &mut Draft) -> Result<()> {
        let adapts = self.balancer("QuorumBasedLogicAutoSwitch")?.unwrap_or(true);
        let rule = |tree: &str| {
            let priority = format!("{tree}DomainConstraintPriority");
            if self.balancer(&format!("{tree}DomainEnabled"))? == Some(false)
                || self.balancer::<i64>(&priority)?.is_some_and(|priority| priority < 0)
            {
                return Ok(Some(DomainRule::None));
            }
            Ok(match self.balancer(&format!("QuorumBasedReplicaDistributionPer{tree}Domains"))? {
                Some(true) => Some(DomainRule::QuorumSafe),
                _ => (!adapts).then_some(DomainRule::MaxDifference),
            })
        };
        let (fault, upgrade) = (rule("Fault")?, rule("Upgrade")?);
        let settings = &mut draft.description.settings;
        if fault == upgrade {
            settings.domain_rule = settings.domain_rule.or(fault);
        } else {
            settings.fault_domain_rule = settings.fault_domain_rule.or(fault);
            settings.upgrade_domain_rule = settings.upgrade_domain_rule.or(upgrade);
        }
        Ok(())
    }

    fn drain_removed_nodes(&self, draft: &mut Draft) -> Result<()> {
        let Some(written) = self.get("Setup", "NodesToBeRemoved") else { return Ok(()) };
        let names = written.read::<&str>()?.split(',').map(str::trim);
        let mut leaving: std::collections::BTreeSet<&str> = names.filter(|name| !name.is_empty()).collect();
        for node in &mut draft.description.nodes {
            if leaving.remove(node.name.as_str()) && node.state != NodeState::Down {
                node.state = NodeState::Draining;
            }
        }
        for name in leaving {
            draft.warnings.at(written, format!("`{name}` is to be removed, and is not among the nodes"));
        }
        Ok(())
    }

    fn warn_of_unmodelled(&self, draft: &mut Draft) -> Result<()> {
        for (name, known) in [(BALANCER, fields::BALANCER), ("FailoverManager", fields::FAILOVER_MANAGER)] {
            known.check_all(self.section(name).map_or(&[], |section| &section.parameters), &mut draft.warnings);
        }
        let read = [BALANCER, BUFFERS, OVERBOOKING, THRESHOLDS, ACTIVITY, WEIGHTS, "FailoverManager"];
        for Section { name, origin, .. } in self.sections.iter().filter(|section| !section.parameters.is_empty()) {
            let is_it = |other: &str| other.eq_ignore_ascii_case(name);
            let unmodelled = fields::UNMODELLED_SECTIONS.into_iter().find(|section| is_it(section.0));
            let message = match (unmodelled, near_miss(name, read)) {
                _ if read.into_iter().chain(fields::IDLE_SECTIONS).any(is_it) => continue,
                (Some((name, instead)), _) => format!("the section `{name}` is not modelled; {instead}"),
                (None, Some(meant)) => format!("`{name}` is ignored; did you mean `{meant}`?"),
                _ if fields::TELLING_WORDS.iter().any(|word| name.to_lowercase().contains(word)) => {
                    format!("the section `{name}` is ignored, since Quorate does not know it")
                }
                _ => continue,
            };
            draft.warnings.at(origin, message);
        }
        Ok(())
    }

    /// Applies what changes the meaning of a service's own fields.
    pub(super) fn apply_to_services(&self, draft: &mut Draft) -> Result<()> {
        self.apply_costs(draft)?;
        self.apply_priorities(draft)?;
        let ignores_tags = self.known && self.balancer("NodeTaggingEnabled")? != Some(true);
        let sharing = self.get("Common", "AllowCreateUpdateMultiInstancePerNodeServices");
        let forbids_sharing = self.known && sharing.map(Item::read).transpose()? != Some(true);
        for service in &mut draft.description.services[draft.first_service..] {
            if ignores_tags && service.tags_required_to_place.len() + service.tags_required_to_run.len() > 0 {
                draft.warnings.general("required node tags are left out, since `NodeTaggingEnabled` is off");
                service.tags_required_to_place.clear();
                service.tags_required_to_run.clear();
            }
            let shares = service.policies.iter().any(|policy| policy.kind == PolicyKind::MultiplePerNode);
            if shares && forbids_sharing && !draft.live.contains(&service.name) {
                draft.warnings.general(format!(
                    "Service Fabric rejects `{}`: several instances on a node need \
                     `AllowCreateUpdateMultiInstancePerNodeServices` in the section `Common`",
                    service.name
                ));
            }
        }
        Ok(())
    }
}
