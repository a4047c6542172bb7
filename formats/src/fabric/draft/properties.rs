//! Placement properties that constraints miss, and those that may be secret.

use quorate_grammar::{Constraint, Operator};
use quorate_models::closest;
use rustc_hash::FxHashSet;

use super::Draft;

impl Draft {
    /// Warns of constraints on a property that no node has. Returns every property that a constraint tests.
    pub(super) fn check_properties(&mut self) -> FxHashSet<String> {
        let known: FxHashSet<&str> = self.description.property_names().collect();
        let (mut expressions, mut tested) = (FxHashSet::default(), FxHashSet::default());
        for (index, service) in self.description.services.iter().enumerate() {
            let is_new = expressions.insert(&service.constraint);
            let Some(Ok(constraint)) = is_new.then(|| Constraint::parse(&service.constraint)) else { continue };
            for comparison in constraint.comparisons().iter().filter(|found| found.operator != Operator::Directive) {
                let property = comparison.property.as_str();
                let origin = self.origins.get(&("services", index));
                if let (true, false, Some(origin)) = (tested.insert(property.into()), known.contains(property), origin)
                {
                    let message = format!("no node has the property `{property}`, so none can take `{}`", service.name);
                    self.warnings.add(message, |message| match closest(property, known.iter().copied()) {
                        Some(near) => origin.error(message).help(format!("did you mean `{near}`?")),
                        None => origin.error(message),
                    });
                }
            }
        }
        let quotas = self.description.services.iter().flat_map(|service| &service.quotas);
        let others = quotas.map(|quota| &quota.constraint).chain([&self.description.settings.constraint]);
        for constraint in
            others.filter(|&text| expressions.insert(text)).filter_map(|text| Constraint::parse(text).ok())
        {
            tested.extend(constraint.comparisons().iter().map(|comparison| comparison.property.to_string()));
        }
        tested
    }

    pub(super) fn drop_secret_properties(&mut self, tested: &FxHashSet<String>) {
        const SECRET_WORDS: [&str; 4] = ["password", "secret", "thumbprint", "connectionstring"];
        for (index, node_type) in self.description.node_types.iter_mut().enumerate() {
            let Some(origin) = self.origins.get(&("nodeTypes", index)) else { continue };
            node_type.properties.0.retain(|(name, value)| {
                let is_secret = SECRET_WORDS.iter().any(|word| name.to_lowercase().contains(word))
                    && value.to_lowercase().parse::<bool>().is_err()
                    && !tested.contains(name.as_str());
                if is_secret {
                    let message =
                        format!("the property `{name}` is left out: it may be secret, and no service tests it");
                    self.warnings.at(origin, message);
                }
                !is_secret
            });
        }
    }
}
