//! The point of a curve after which further moves buy least.

use super::Point;

/// The position of the knee. Only points that do as well as the last on the earlier objectives compete.
pub(super) fn find(points: &[Point]) -> Option<usize> {
    let earlier = |point: &Point| {
        let (_, earlier) = point.outcome.objectives.split_last()?;
        Some(Vec::from_iter(earlier.iter().map(|measured| measured.value)))
    };
    let best = points.iter().rev().find_map(earlier)?;
    let first = points.iter().position(|point| earlier(point).as_ref() == Some(&best))?;
    let curve = points[first..].iter().map_while(|point| Some((point.budget, point.measured()?.value)));
    Some(first + furthest_below_chord(&Vec::from_iter(curve)))
}

/// Of `curve`, whose values do not rise, the point that lies furthest below the line from its first point to the first
/// with its best value. Where none lies below, moves pay as well as ever until that best value.
fn furthest_below_chord(curve: &[(u64, u64)]) -> usize {
    let end = curve.iter().position(|point| Some(point.1) == curve.last().map(|last| last.1)).unwrap_or(0);
    let depth = |&at: &usize| {
        let [(from, high), (to, low), (moves, value)] = [0, end, at].map(|at| (curve[at].0 as f64, curve[at].1 as f64));
        (high - value) * (to - from) - (high - low) * (moves - from)
    };
    (1..end).rev().filter(|at| depth(at) > 0.0).max_by(|a, b| depth(a).total_cmp(&depth(b))).unwrap_or(end)
}

#[cfg(test)]
mod tests {
    use super::furthest_below_chord;

    #[test]
    fn the_knee_is_where_the_curve_bends() {
        assert_eq!(furthest_below_chord(&[(0, 100), (5, 60), (10, 20), (40, 10), (100, 0)]), 2);
        assert_eq!(furthest_below_chord(&[(0, 30), (1, 20), (2, 10), (3, 0), (50, 0)]), 3);
        assert_eq!(furthest_below_chord(&[(2, 7), (9, 7)]), 0);
        assert_eq!(furthest_below_chord(&[(2, 7)]), 0);
    }
}
