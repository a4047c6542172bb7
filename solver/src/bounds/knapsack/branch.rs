//! One subproblem of the search, for a fixed number `M` of dimensions.
//!
//! Each group has a *key*: the option that it takes unless an *item* replaces it. An item is stored as its difference
//! from the key. The groups' rows thus stay out of the simplex basis (generalised upper bounding).

/// An option, less the key of its group.
#[derive(Clone, Copy)]
pub(super) struct Item<const M: usize> {
    pub(super) weight: [f64; M],
    pub(super) cost: f64,
    pub(super) reduced_cost: f64,
    pub(super) option: u32,
    pub(super) key: u32,
    pub(super) group: u32,
    /// Whether it is fixed to 0. Such an item is kept for as long as it is basic.
    pub(super) is_excluded: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Variable {
    Slack(usize),
    Item(usize),
}

/// A subproblem with its simplex basis. Its items are the top of the search's stack, from `first` on.
#[derive(Clone, Copy)]
pub(super) struct Branch<const M: usize> {
    pub(super) first: usize,
    /// What the keys cost beyond the root's.
    pub(super) cost: f64,
    /// The room that the keys leave. It is negative where they overflow.
    pub(super) room: [f64; M],
    pub(super) multipliers: [f64; M],
    /// Whether the multipliers are rounded so that the Lagrangian is exact in doubles.
    pub(super) is_rounded: bool,
    pub(super) basis: [Variable; M],
    pub(super) inverse: [[f64; M]; M],
    /// The Lagrangian at the multipliers.
    pub(super) bound: f64,
}

impl<const M: usize> Branch<M> {
    pub(super) fn root(room: [f64; M]) -> Self {
        Self {
            first: 0,
            cost: 0.0,
            room,
            multipliers: [0.0; M],
            is_rounded: true,
            basis: std::array::from_fn(Variable::Slack),
            inverse: std::array::from_fn(|row| std::array::from_fn(|column| f64::from(row == column))),
            bound: 0.0,
        }
    }
}

/// The scalar product, summed in two lanes so that it vectorises.
#[inline]
pub(super) fn dot<const M: usize>(a: &[f64; M], b: &[f64; M]) -> f64 {
    let mut sums = [0.0; 2];
    for (a, b) in a.as_chunks::<2>().0.iter().zip(b.as_chunks::<2>().0) {
        sums = [sums[0] + a[0] * b[0], sums[1] + a[1] * b[1]];
    }
    sums[0] + sums[1]
}
