//! Solves a problem whose legal layouts may have a `breach`: one with soft rules, or that of a best-effort plan.
//!
//! The search and the bounds know only hard limits. So this runs them on derived problems, whose layouts and bounds are
//! [relayed](crate::relay) to the whole run. Only the linear model states `breach` itself.
//!
//! 1. The hardened problem. If that places every replica, it is all there is to do.
//! 2. The lenient problem, for the most replicas that can be placed. If the hardened one matches that, it is again all.
//! 3. The least `breach`: [`alone`] bounds it, and [`relief`] and [`mending`] lower it.
//! 4. The later objectives, with an allowance for each violation that is left.
//! 5. HiGHS, if the model is small. Otherwise the run may end with a gap, and with time to spare.

mod alone;
mod mending;
mod relief;

use std::time::{Duration, Instant};

use quorate_models::{Layout, Objective, Problem, Rule, Subproblem, Violation, check};

use crate::parameters::breach::{
    ATTEMPT_PARTS, DOUBTFUL_PARTS, HIGHS_FIRST_VARIABLES, HIGHS_VARIABLES, STEP_PARTS, TIME_PER_REPLICA,
};
use crate::relay::{Course, Kinship, Relay};
use crate::shared::Upstream;
use crate::watch::count_replicas;
use crate::{Backend, Bound, Options, SharedState, SolveError, Technique, linear};

pub(crate) fn solve(whole: &SharedState) -> Result<(), SolveError> {
    if whole.is_over() && whole.best().is_none_or(|best| best.layout == Layout::today(whole.problem)) {
        return Ok(());
    }
    let (hardened, repairs) = (whole.problem.hardened(), whole.problem.leniency.repairs);
    let (backend, doubtful) = (whole.options.backend, || whole.time_left() / DOUBTFUL_PARTS);
    let has_breach = || whole.best().is_some_and(|best| best.report.values[Objective::Breach] > 0);
    let run_hardened = |most_unplaced: u64| {
        let course = |run: &SharedState| match run.best().map(|best| best.report.values[Objective::Unplaced]) {
            _ if run.bound(Objective::Unplaced, &run.open_ceilings()) > most_unplaced => Course::Done,
            Some(unplaced) if unplaced <= most_unplaced => Course::Promising,
            _ => Course::Doubtful,
        };
        Run { backend, ..Run::new(whole, &hardened, Kinship::Hardened, doubtful()) }.steered_by(&course)
    };
    let unplaced = || whole.best().map(|best| best.report.values[Objective::Unplaced]);
    if !repairs {
        run_hardened(0)?;
        if !has_breach() && (whole.is_over() || unplaced() == Some(0)) {
            return Ok(());
        }
    }
    let (lenient, unmeasured) = (whole.problem.lenient(), whole.problem.unmeasured());
    let course = |_: &SharedState| match whole.stage() {
        Some(stage) if stage.value.is_none() => Course::Promising,
        Some(stage) if stage.objective == Objective::Unplaced && !repairs => Course::Doubtful,
        _ => Course::Done,
    };
    Run { backend, ..Run::new(whole, &unmeasured, Kinship::Same, doubtful()) }.steered_by(&course)?;
    let Some(most_unplaced) = unplaced() else { return Ok(()) };
    let steps = Steps { whole, hardened: &hardened, lenient: &lenient, unmeasured: &unmeasured };
    if !repairs && steps.least_breach() == 0 {
        run_hardened(most_unplaced)?;
    }
    if has_breach() || repairs || !whole.is_over() { steps.finish() } else { Ok(()) }
}

/// The problems that the steps after the second work on.
struct Steps<'a> {
    whole: &'a SharedState<'a>,
    /// Its violations are what `breach` measures.
    hardened: &'a Problem,
    /// It has the hard limits, and measures `breach`.
    lenient: &'a Problem,
    /// It has the hard limits alone.
    unmeasured: &'a Problem,
}

impl Steps<'_> {
    fn finish(&self) -> Result<(), SolveError> {
        let (whole, backend) = (self.whole, self.whole.options.backend);
        if backend != Backend::Auto {
            Run { backend, ..Run::new(whole, self.lenient, Kinship::Same, whole.time_left()) }.to_its_end()?;
            return self.polish(Duration::ZERO);
        }
        let size = if whole.uses(Technique::Highs) { linear::model_size(self.lenient) } else { usize::MAX };
        let highs = || Run { backend: Backend::Ilp, ..Run::new(whole, self.lenient, Kinship::Same, self.patience()) };
        let highs_on_breach = || highs().steered_by(&|_| if self.is_open() { Course::Doubtful } else { Course::Done });
        if self.is_open() {
            let alone = whole.time(Technique::Presolve, || alone::bound(self));
            let mend_in_place = || whole.time(Technique::Mending, || mending::mend_in_place(self));
            if size <= HIGHS_FIRST_VARIABLES {
                whole.uses(Technique::Mending).then(mend_in_place);
                highs_on_breach()?;
            }
            relief::relieve(self, &alone)?;
            if whole.uses(Technique::Mending) {
                mend_in_place();
                mending::mend_together(self, &alone)?;
            }
        }
        if (HIGHS_FIRST_VARIABLES + 1..=HIGHS_VARIABLES).contains(&size) {
            highs_on_breach()?;
        }
        // Once something is broken the cost of the moves can seldom be proved, so it alone is not worth the whole time.
        let is_brief = whole.options.minimize.is_empty() && self.breach() > 0;
        let most = whole.time_left().saturating_sub(2 * self.patience()).max(whole.time_left() / 2);
        self.polish(if is_brief { self.patience() } else { most })?;
        if !whole.problem.leniency.repairs && !whole.is_over() {
            Run::new(whole, self.unmeasured, Kinship::Same, self.patience()).to_its_end()?;
        }
        if size <= HIGHS_VARIABLES && !whole.is_over() {
            highs().to_its_end()?;
        }
        self.polish(Duration::ZERO)
    }

    /// The proved bound on `breach`, among the layouts that are as good as the incumbent on what comes before it.
    fn least_breach(&self) -> u64 {
        self.whole.bound(Objective::Breach, &self.ceilings())
    }

    /// The incumbent's values of the objectives before `breach`.
    fn ceilings(&self) -> quorate_models::Values {
        let (open, best) = (self.whole.open_ceilings(), self.whole.best());
        let best = best.filter(|_| !self.whole.problem.leniency.repairs);
        best.map_or(open, |best| open.with(Objective::Unplaced, best.report.values[Objective::Unplaced]))
    }

    /// The incumbent's `breach`.
    fn breach(&self) -> u64 {
        self.whole.best().map_or(0, |best| best.report.values[Objective::Breach])
    }

    /// Whether a lower `breach` may be found, and there is time to look.
    fn is_open(&self) -> bool {
        !self.whole.is_over() && self.breach() > self.least_breach()
    }

    /// The time for one step.
    fn patience(&self) -> Duration {
        self.share_of_time(STEP_PARTS)
    }

    /// The time for one attempt to mend some violations.
    fn patience_for_attempt(&self) -> Duration {
        self.share_of_time(STEP_PARTS * ATTEMPT_PARTS)
    }

    fn share_of_time(&self, parts: u32) -> Duration {
        let share = self.whole.options.time_limit / parts + TIME_PER_REPLICA * count_replicas(self.hardened);
        share.min(self.whole.time_left() / DOUBTFUL_PARTS)
    }

    /// Minimises the later objectives for `time`, and tidies, among the layouts that make no violation of the incumbent worse.
    fn polish(&self, time: Duration) -> Result<(), SolveError> {
        let Some(best) = self.whole.best() else { return Ok(()) };
        let allowing = self.allowing(&best.layout, &check(self.hardened, &best.layout).violations);
        Run::new(self.whole, &allowing, Kinship::Other, time).to_its_end()
    }

    /// The hardened problem with an allowance for each of these `violations` of `layout`.
    fn allowing(&self, layout: &Layout, violations: &[Violation]) -> Problem {
        let mut allowing = Subproblem::from(self.hardened.clone());
        // The right to stay on a node goes with the pool, and those that have left the node must not get it.
        let strays = violations.iter().filter(|violation| violation.rule == Rule::Eligibility);
        let strays = strays.filter_map(|violation| violation.partition);
        allowing.single_out(strays.map(|id| (id, self.hardened.pool_of(id).clone())).collect());
        allowing.allow(layout, violations);
        allowing.build()
    }
}

/// One run of a back end on a derived problem. It starts from the incumbent of the whole run.
struct Run<'a> {
    whole: &'a SharedState<'a>,
    problem: &'a Problem,
    kinship: Kinship,
    /// How long it goes on unless it is promising.
    patience: Duration,
    backend: Backend,
    minimize: &'a [Objective],
}

impl<'a> Run<'a> {
    fn new(whole: &'a SharedState<'a>, problem: &'a Problem, kinship: Kinship, patience: Duration) -> Self {
        Self { whole, problem, kinship, patience, backend: Backend::Auto, minimize: &whole.options.minimize }
    }

    fn to_its_end(&self) -> Result<(), SolveError> {
        self.steered_by(&|_| Course::Doubtful)
    }

    fn steered_by(&self, course: &(dyn Fn(&SharedState) -> Course + Sync)) -> Result<(), SolveError> {
        self.bounds(course).map(drop)
    }

    /// Runs, and returns what was proved of the derived problem.
    fn bounds(&self, course: &(dyn Fn(&SharedState) -> Course + Sync)) -> Result<Vec<Bound>, SolveError> {
        let whole = self.whole;
        let given = whole.options.warm_start.as_ref().filter(|_| self.kinship == Kinship::Hardened);
        let options = Options {
            minimize: self.minimize.to_vec(),
            time_limit: whole.time_to_limit(),
            backend: self.backend,
            warm_start: given.cloned().or_else(|| Some(whole.best()?.layout.clone())),
            // Only a tree of the hardened problem can serve a certificate.
            certify: whole.options.certify && self.kinship == Kinship::Hardened,
            on_progress: None,
            // It is the whole run whose gap counts.
            gap: None,
            ..whole.options.clone()
        };
        let now = Instant::now();
        let relay = Relay::new(whole, self.kinship, course, now.checked_add(self.patience).unwrap_or(now));
        let run = SharedState::relaying(self.problem, &options, &relay);
        for mut bound in whole.bounds().into_iter().filter(|bound| run.order.contains(&bound.objective)) {
            match self.kinship {
                Kinship::Hardened => bound.ceilings[Objective::Breach] = u64::MAX,
                Kinship::Same if run.order.contains(&Objective::Breach) => {}
                Kinship::Same if bound.ceilings.ceiling(Objective::Breach).is_none() => {}
                Kinship::Same | Kinship::Other => continue,
            }
            run.record(bound);
        }
        if let Some(best) = whole.best().filter(|_| given.is_some()) {
            run.offer(best.layout.clone(), Technique::Given);
        }
        relay.steer(&run);
        crate::work_within_limits(&run)?;
        Ok(run.bounds())
    }
}
