//! The kernel against enumeration.

use fastrand::Rng;

use super::*;

const UNLIMITED: Goal = Goal { below: f64::INFINITY, tolerance: 0.0, effort: u64::MAX };

/// A knapsack of a few groups whose options weigh `weight`, with room for about one selection of them.
fn random_knapsack(rng: &mut Rng, cost: impl Fn(&mut Rng) -> Fixed, weight: impl Fn(&mut Rng) -> u32) -> Knapsack {
    let (dimensions, groups) = (rng.usize(1..=13).min(rng.usize(1..=20)), rng.usize(1..8));
    let mut knapsack = Knapsack::default();
    knapsack.reset(&vec![0.0; dimensions]);
    for _ in 0..groups {
        for _ in 0..rng.usize(1..=3) {
            let weights: Vec<f64> = (0..dimensions).map(|_| weight(rng).into()).collect();
            knapsack.add_option(cost(rng), &weights);
        }
        knapsack.close_group();
    }
    // One selection fits exactly, or misses by one unit, so that the last bit of a load decides.
    let selection: Vec<usize> = knapsack.groups().map(|group| rng.usize(group)).collect();
    for dimension in 0..dimensions {
        let spare = [-1.0, 0.0, 0.0, weight(rng).into(), weight(rng).into(), weight(rng).into()][rng.usize(..6)];
        knapsack.room[dimension] = load(&knapsack, &selection, dimension) + spare;
    }
    knapsack
}

fn load(knapsack: &Knapsack, selection: &[usize], dimension: usize) -> f64 {
    selection.iter().map(|&option| knapsack.weight(option, dimension)).sum()
}

/// The cost of `selection`, which is infinite if it does not fit.
fn cost(knapsack: &Knapsack, selection: &[usize]) -> Fixed {
    let fits = (0..).zip(&knapsack.room).all(|(dimension, &room)| load(knapsack, selection, dimension) <= room);
    if fits { selection.iter().map(|&option| knapsack.costs[option]).sum() } else { Fixed::INFINITY }
}

fn optimum(knapsack: &Knapsack) -> Fixed {
    let selections = knapsack.groups().fold(vec![Vec::new()], |selections, group| {
        group.flat_map(|option| selections.iter().map(move |before| [before, &[option][..]].concat())).collect()
    });
    selections.iter().map(|selection| cost(knapsack, selection)).min().expect("no group is empty")
}

fn random_weight(kind: usize, rng: &mut Rng) -> u32 {
    match kind % 5 {
        0 => rng.u32(..4),
        1 => rng.u32(..30),
        2 => rng.u32(..),
        3 => u32::MAX - rng.u32(..4),
        _ => [rng.u32(..3), u32::MAX - rng.u32(..3)][rng.usize(..2)],
    }
}

/// With no tolerance each sum is taken in 128 bits. With one below the costs' step, most are taken in doubles.
#[test]
fn agrees_with_enumeration() {
    let (mut rng, mut feasible) = (Rng::with_seed(7), 0);
    for case in 0..3000 {
        let large = [0, 1 << 40][case % 2];
        let price = |rng: &mut Rng| Fixed::new(rng.i64(-4..12) + large * rng.i64(-2..3), 2);
        let knapsack = random_knapsack(&mut rng, price, |rng| random_weight(case, rng));
        let optimum = optimum(&knapsack);
        for tolerance in [0.0, 0.2] {
            let answer = knapsack.solve(Goal { tolerance, ..UNLIMITED });
            assert!(answer.bound <= optimum && answer.bound.to_f64() >= optimum.to_f64() - tolerance, "case {case}");
            assert_eq!(answer.selection.map_or(Fixed::INFINITY, |chosen| cost(&knapsack, &chosen)), optimum);
        }
        assert!(knapsack.solve(Goal { tolerance: 0.3, effort: 20, ..UNLIMITED }).bound <= optimum);
        feasible += usize::from(optimum != Fixed::INFINITY);
    }
    assert!((1000..2900).contains(&feasible), "{feasible} are feasible");
}

/// These costs have more bits than a double, so the kernel must round them. It may lose only its last few bits.
#[test]
fn huge_and_fine_costs_only_weaken_the_bound() {
    let mut rng = Rng::with_seed(8);
    for case in 0..3000 {
        let bits = rng.u32(30..=100);
        let price = |rng: &mut Rng| Fixed((rng.i128(-2..3) << bits) + rng.i128(..) % (1 << rng.u32(..=bits)));
        let knapsack = random_knapsack(&mut rng, price, |rng| random_weight(case, rng));
        let (optimum, loss) = (optimum(&knapsack), Fixed(1 << (bits.max(60) - 39)));
        let bound = knapsack.solve(UNLIMITED).bound;
        assert!(bound == optimum || (bound < optimum && optimum - loss <= bound), "case {case}");
        for below in [optimum.to_f64().next_down(), optimum.to_f64().next_up(), f64::INFINITY] {
            let tolerance = Fixed(1 << rng.u32(..=bits)).to_f64();
            assert!(knapsack.solve(Goal { below, tolerance, effort: rng.u64(..400) }).bound <= optimum, "case {case}");
        }
    }
}
