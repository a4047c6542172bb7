//! Constraint priorities: 0 is hard, more is soft, and less switches the constraint off.

use quorate_models::Rule;

use super::{BALANCER, Draft, Result, Settings};

/// Each constraint with a priority, the rule that can be soft for it, and its priority by default.
const CONSTRAINTS: [(&str, Option<Rule>, i64); 9] = [
    ("FaultDomain", Some(Rule::FaultDomain), 0),
    ("UpgradeDomain", Some(Rule::UpgradeDomain), 1),
    ("Capacity", Some(Rule::Capacity), 0),
    // The docs give 1, but in the published source this is part of the placement constraint, which is hard.
    ("PreferredPrimaryDomains", Some(Rule::PreferredPrimary), 0),
    ("Affinity", Some(Rule::Affinity), 0),
    ("ScaleoutCount", Some(Rule::MaximumNodes), 0),
    ("ApplicationCapacity", Some(Rule::ApplicationCapacity), 0),
    ("Placement", None, 0),
    ("NodeTagging", None, 0),
];

impl Settings {
    /// Sets `softRules`, and warns of each priority that it cannot state.
    pub(super) fn apply_priorities(&self, draft: &mut Draft) -> Result<()> {
        for (constraint, rule, default) in CONSTRAINTS {
            let name = format!("{constraint}ConstraintPriority");
            let is_domain_rule = matches!(rule, Some(Rule::FaultDomain | Rule::UpgradeDomain));
            let is_off = is_domain_rule && self.balancer(&format!("{constraint}Enabled"))? == Some(false);
            let state = match (self.balancer(&name)?.unwrap_or(default), rule) {
                (0, _) => continue,
                (1.., Some(rule)) => {
                    let soft = &mut draft.description.settings.soft_rules;
                    if !is_off && !soft.iter().any(|listed| listed.as_str() == rule.name()) {
                        soft.push(rule.name().into());
                    }
                    continue;
                }
                (1.., None) => "soft",
                // The domain rule is `none` then.
                _ if is_domain_rule => continue,
                _ => "void",
            };
            if let Some(written) = self.get(BALANCER, &name) {
                let message = format!("`{name}` makes this rule {state} in the cluster; plans always keep it");
                draft.warnings.at(written, message);
            }
        }
        Ok(())
    }
}
