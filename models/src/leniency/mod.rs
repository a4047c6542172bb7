//! Rules that may be broken: the tolerated ones as far as they are today, and the soft ones at a cost.
//!
//! A tolerated violation becomes an [allowance](allowance), which is a wider limit in the problem itself. Whatever reads
//! the problem's limits then sees it.
//!
//! A soft rule keeps its limits, and only the checker knows that it gives way. So whatever proves a bound or a cause
//! must ask for [`Problem::lenient`] or [`Problem::hardened`] first.

mod allowance;
mod settings;

use std::borrow::Cow;
use std::sync::Arc;

pub use allowance::Allowance;
pub(crate) use settings::apply;
pub use settings::{RuleSet, soft_rules, tolerated_rules};

use crate::{Layout, Objective, Problem, Rule, Spread, Subproblem, Tree, Values, Violation, check};

/// How far a problem's rules give way.
#[derive(Clone, Debug, Default)]
pub struct Leniency {
    /// The rules whose violations of today may stay.
    pub tolerated: RuleSet,
    /// The rules that a legal layout may break, at a cost in `breach`.
    pub soft: RuleSet,
    /// Whether `breach` is minimised before `unplaced`, as in a best-effort plan.
    pub repairs: bool,
    /// Whether any limit has been widened by an allowance.
    pub has_allowances: bool,
    /// The problem without its allowances, if it has any.
    pub(crate) literal: Option<Arc<Problem>>,
    /// A problem with the same partitions and stricter rules, whose violations `breach` measures.
    pub(crate) measured: Option<Arc<Problem>>,
}

impl Leniency {
    /// The stricter problem whose violations `breach` measures, in one from [`Problem::lenient`] or [`Problem::for_repair`].
    pub fn measured(&self) -> Option<&Problem> {
        self.measured.as_deref()
    }

    /// Whether a legal layout may have a `breach`.
    pub fn allows_breach(&self) -> bool {
        !self.soft.is_empty() || self.measured.is_some()
    }

    /// What holds for any choice of the partitions.
    pub(crate) fn for_subproblem(&self) -> Self {
        Self { repairs: false, literal: None, measured: None, ..*self }
    }
}

impl Problem {
    /// The problem whose legal layouts are those of this one that have no `breach`.
    pub fn hardened(&self) -> Cow<'_, Self> {
        match self.leniency.measured() {
            Some(measured) => Cow::Borrowed(measured),
            None if self.leniency.soft.is_empty() => Cow::Borrowed(self),
            None => {
                let mut hardened = self.clone();
                hardened.parts.leniency.soft = RuleSet::default();
                Cow::Owned(hardened)
            }
        }
    }

    /// A problem with the same legal layouts and the same values, whose limits are only those that cannot give way.
    pub fn lenient(&self) -> Cow<'_, Self> {
        let soft = self.leniency.soft;
        if soft.is_empty() {
            return Cow::Borrowed(self);
        }
        let mut lifted = Subproblem::from(self.clone());
        for tree in Tree::BOTH.into_iter().filter(|&tree| soft.contains(tree.rule())) {
            lifted.services_mut().iter_mut().for_each(|service| service.spread[tree] = Spread::Free);
        }
        if soft.contains(Rule::Capacity) {
            let capacities = lifted.nodes_mut().iter_mut().flat_map(|node| &mut node.capacities);
            capacities.flatten().for_each(|capacity| capacity.total = None);
        }
        if soft.contains(Rule::Quota) {
            lifted.services_mut().iter_mut().for_each(|service| service.quotas = Box::default());
        }
        if soft.contains(Rule::PreferredPrimary) {
            lifted.pools_mut().iter_mut().for_each(|pool| pool.primary.insert_range(..));
        }
        lifted.lift(|_, rule| soft.contains(rule));
        let (mut lenient, measured) = (lifted.build(), Some(self.hardened().into_owned().into()));
        (lenient.parts.leniency.measured, lenient.parts.leniency.soft) = (measured, RuleSet::default());
        Cow::Owned(lenient)
    }

    /// The problem on which to prove something of the layouts within `ceilings`. It has no soft rules.
    pub fn within(&self, ceilings: &Values) -> Cow<'_, Self> {
        if ceilings[Objective::Breach] == 0 { self.hardened() } else { self.lenient() }
    }

    /// Each problem that [`Problem::within`] may give: the lenient one, and then the hardened one if that differs.
    pub fn for_proofs(&self) -> Vec<Cow<'_, Self>> {
        [self.lenient()].into_iter().chain(self.leniency.allows_breach().then(|| self.hardened())).collect()
    }

    /// A problem with the same legal layouts, which knows only the limits that cannot give way, and so no `breach`.
    pub fn unmeasured(&self) -> Cow<'_, Self> {
        match self.leniency.allows_breach() {
            true => Cow::Owned(Subproblem::from(self.lenient().into_owned()).build()),
            false => Cow::Borrowed(self),
        }
    }

    /// The problem of a best-effort plan: each violation of today may stay, and `breach` is minimised first.
    ///
    /// Its legal layouts make nothing worse than today, so a soft rule is hard there.
    pub fn for_repair(&self) -> Self {
        let (mut hardened, today) = (self.hardened().into_owned(), Layout::today(self));
        // Load above the ceiling on utilisation is repaired as an overload is, as far as it can be.
        if self.ceilings.ceiling(Objective::Peak).is_some() {
            let mut folded = Subproblem::from(hardened);
            folded.fold_utilisation();
            hardened = folded.build();
        }
        let mut repair = Subproblem::from(hardened.clone());
        repair.allow(&today, &check(&hardened, &today).violations);
        let mut repair = repair.build();
        (repair.parts.leniency.measured, repair.parts.leniency.repairs) = (Some(hardened.into()), true);
        repair
    }

    /// The problem in which nothing is tolerated and no rule is soft.
    pub fn literal(&self) -> Cow<'_, Self> {
        self.leniency.literal.as_deref().unwrap_or(self).hardened()
    }

    /// The violations in `layout` that only an allowance keeps from counting.
    pub fn tolerated_in(&self, layout: &Layout) -> Vec<Violation> {
        if self.leniency.literal.is_none() {
            return Vec::new();
        }
        let report = check(self, layout);
        let counted: rustc_hash::FxHashSet<_> =
            report.violations.iter().chain(&report.soft).map(Violation::subject).collect();
        let mut violations = check(&self.literal(), layout).violations;
        violations.retain(|one| self.leniency.tolerated.contains(one.rule) && !counted.contains(&one.subject()));
        violations
    }
}
