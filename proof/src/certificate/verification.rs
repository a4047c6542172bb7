//! What the verifier found, for people and as JSON.

use std::fmt;
use std::io::{self, Write};

use quorate_formats::plan_file::to_number;
use quorate_formats::text::Page;
use quorate_formats::{json, named};
use quorate_models::{Measured, Objective};
use serde::Serialize;
use serde_json::Number;

use crate::{Argument, Evidence, IMPOSSIBLE, Shortfall};

const TRUST: &str = "A proof by clauses is checked against a formula that is rebuilt from the problem, \
so it also trusts Quorate's encoder.";

/// How a plan's claims stand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Judgement {
    /// Every claim is proved.
    Confirmed,
    /// Nothing is wrong, but some claim goes beyond the evidence. It may be true or false.
    Weaker,
    /// A file was changed, a rule is broken, a value is wrong or a proof fails.
    Rejected,
    /// The plan claims nothing, or time ran out.
    Undecided,
}

named! {
    /// The kind of an [`Argument`].
    #[non_exhaustive]
    pub enum ArgumentKind {
        /// Each partition is taken alone.
        Alone = "alone",
        /// A replica fits on no node.
        Misfit = "misfit",
        /// Load is counted against the capacity of sets of nodes.
        Counting = "counting",
        /// Load has a price in each region of the cluster.
        Regions = "regions",
        /// Prices on each node's loads.
        Loads = "loads",
        /// Prices on the replicas, and a tree for each node.
        Replicas = "replicas",
        /// The rows that join nodes have prices, in each case of a branching.
        Prices = "prices",
        /// The problem's clauses contradict each other.
        Clauses = "clauses",
    }
}

/// One claim, and how much of it is proved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Confirmation {
    /// The plan's claim. That no legal layout exists is a bound of `u64::MAX` on `unplaced`.
    pub claim: Measured,
    /// The bound that is proved.
    pub confirmed: u64,
    /// The kind of proof, if there is one.
    pub argument: Option<ArgumentKind>,
    pub(super) shortfall: Option<Shortfall>,
}

/// The result of checking a certificate. It displays as a summary for people.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verification {
    /// The upshot.
    pub judgement: Judgement,
    /// Each claim, unless the judgement is `Rejected` or `Undecided`.
    pub confirmations: Vec<Confirmation>,
    /// Why the judgement is not `Confirmed`, or what limits it.
    pub reasons: Vec<String>,
}

impl Confirmation {
    /// What `evidence` says that it shows.
    pub(super) fn new(claim: Measured, evidence: &Evidence) -> Self {
        let proof = evidence.proofs.iter().find(|proof| proof.objective == claim.objective.name());
        let confirmed = proof.map_or(0, |proof| proof.bound.unwrap_or(IMPOSSIBLE));
        let argument = proof.filter(|_| confirmed > 0).map(|proof| match proof.argument {
            Argument::Alone => ArgumentKind::Alone,
            Argument::Misfit => ArgumentKind::Misfit,
            Argument::Counting(_) => ArgumentKind::Counting,
            Argument::Regions(_) => ArgumentKind::Regions,
            Argument::Loads(_) => ArgumentKind::Loads,
            Argument::Replicas(_) => ArgumentKind::Replicas,
            Argument::Prices(_) => ArgumentKind::Prices,
            Argument::Clauses(_) => ArgumentKind::Clauses,
        });
        Self { claim, confirmed, argument, shortfall: proof.and_then(|proof| proof.shortfall) }
    }

    pub(super) fn shortfall(&self) -> Option<String> {
        let Measured { objective, bound, .. } = self.claim;
        let what = match bound {
            _ if self.confirmed >= bound => return None,
            IMPOSSIBLE => "the certificate does not show that no legal layout exists".into(),
            _ => {
                let [confirmed, bound] = [self.confirmed, bound].map(|number| objective.format(number));
                format!("the certificate shows a bound of {confirmed} on {objective}, not the {bound} that is claimed")
            }
        };
        let why = match self.shortfall {
            Some(Shortfall::Shortened) => ": the whole proof did not fit the time limit or the file",
            Some(Shortfall::Unrecorded) => {
                ": the solver leaned on HiGHS's or varisat's own search, or on a rule or bound that certificates leave out"
            }
            None => "",
        };
        Some(what + why)
    }
}

impl Verification {
    pub(super) fn new(confirmations: Vec<Confirmation>) -> Self {
        let reasons: Vec<String> = confirmations.iter().filter_map(Confirmation::shortfall).collect();
        let judgement = if reasons.is_empty() { Judgement::Confirmed } else { Judgement::Weaker };
        Self { judgement, confirmations, reasons }
    }

    /// A rejection for these `reasons`.
    pub fn rejected(reasons: Vec<String>) -> Self {
        Self { judgement: Judgement::Rejected, confirmations: Vec::new(), reasons }
    }

    pub(super) fn undecided(reason: &str) -> Self {
        Self { judgement: Judgement::Undecided, confirmations: Vec::new(), reasons: vec![reason.into()] }
    }

    /// Whether the plan's layout is proved to be the best.
    pub fn is_optimal(&self) -> bool {
        self.infeasibility().is_none()
            && !self.confirmations.is_empty()
            && self.confirmations.iter().all(|each| each.confirmed >= each.claim.value)
    }

    /// Whether no legal layout exists, by proof.
    pub fn is_infeasible(&self) -> bool {
        self.infeasibility().is_some_and(|each| each.confirmed == IMPOSSIBLE)
    }

    /// Whether some proof rests on the encoding of the problem as clauses.
    pub fn trusts_encoder(&self) -> bool {
        self.confirmations.iter().any(|each| each.argument == Some(ArgumentKind::Clauses))
    }

    fn infeasibility(&self) -> Option<&Confirmation> {
        self.confirmations.iter().find(|each| each.claim.bound == IMPOSSIBLE)
    }

    fn bounds(&self) -> impl Iterator<Item = &Confirmation> {
        self.confirmations.iter().filter(|each| each.claim.bound != IMPOSSIBLE)
    }

    /// Writes `{"verdict": …, "objectives": […], "reasons": […]}`.
    pub fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        let named = |&Confirmation { claim, confirmed, argument, .. }: &Confirmation| {
            let [value, bound, confirmed] =
                [claim.value, claim.bound, confirmed].map(|n| to_number(claim.objective, n));
            NamedBound { name: claim.objective, value, bound, confirmed, argument }
        };
        let named = NamedVerification {
            verdict: self.judgement,
            optimal: self.is_optimal(),
            infeasible: self.is_infeasible(),
            trusts_encoder: self.trusts_encoder(),
            objectives: self.bounds().map(named).collect(),
            reasons: &self.reasons,
        };
        json::write(out, &named, 1)
    }
}

impl fmt::Display for Verification {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut page = Page::default();
        let infeasible = self.infeasibility().and_then(|each| each.argument);
        page.line(&match (self.judgement, infeasible) {
            (Judgement::Confirmed, Some(argument)) => format!("Confirmed: no legal layout exists (proof: {argument})."),
            (Judgement::Confirmed, _) if self.is_optimal() => "Confirmed: the layout is legal and optimal.".into(),
            (Judgement::Confirmed, _) => "Confirmed: the layout is legal, and every bound holds.".into(),
            (Judgement::Weaker, _) if self.infeasibility().is_some() => "Weaker: the claim is not confirmed.".into(),
            (Judgement::Weaker, _) => "Weaker: the layout is legal, but not every bound is confirmed.".into(),
            (Judgement::Rejected, _) => "Rejected.".into(),
            (Judgement::Undecided, _) => "Undecided.".into(),
        });
        if self.bounds().next().is_some() {
            let row = |&Confirmation { claim, confirmed, argument, .. }: &Confirmation| {
                let [value, bound, confirmed] =
                    [claim.value, claim.bound, confirmed].map(|n| claim.objective.format(n));
                [claim.objective.name().into(), value, bound, confirmed, argument.map_or("", ArgumentKind::name).into()]
            };
            let heads = ["Objective", "Value", "Claimed bound", "Confirmed bound", "Proof"].map(String::from);
            page.line("");
            page.table([heads].into_iter().chain(self.bounds().map(row)), 0);
        }
        if !self.reasons.is_empty() {
            page.line("");
            page.table(self.reasons.iter().map(|reason| [reason.clone()]), self.reasons.len());
        }
        if self.trusts_encoder() {
            page.heading(TRUST);
        }
        f.write_str(&page.0)
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct NamedVerification<'a> {
    verdict: Judgement,
    optimal: bool,
    infeasible: bool,
    trusts_encoder: bool,
    objectives: Vec<NamedBound>,
    reasons: &'a [String],
}

#[derive(Serialize)]
struct NamedBound {
    name: Objective,
    value: Number,
    bound: Number,
    confirmed: Number,
    #[serde(skip_serializing_if = "Option::is_none")]
    argument: Option<ArgumentKind>,
}
