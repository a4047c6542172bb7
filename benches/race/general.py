"""The compact model on three general solvers. Each is imported when it is used, as they cannot share a process."""

import time
from typing import Any, NamedTuple

from compact import INF, Model, Terms


class Answer(NamedTuple):
    values: list[float] | None
    bound: float | None  # None if the model is infeasible
    seconds: float  # in the solver, without building the model


def cp_sat(model: Model, seconds: float, threads: int) -> Answer:
    from ortools.sat.python import cp_model

    m = cp_model.CpModel()
    x = [m.new_int_var(0, upper, "") for upper in model.upper]

    def total(terms: Terms) -> Any:
        return cp_model.LinearExpr.weighted_sum([x[v] for v, _ in terms], [a for _, a in terms])

    for low, terms, high in model.rows:
        m.add_linear_constraint(total(terms), low, high)
    m.minimize(total(list(model.objective.items())) + model.offset)  # so that its initial bound, 0, is true
    solver = cp_model.CpSolver()
    solver.parameters.max_time_in_seconds = seconds
    solver.parameters.num_workers = max(8, threads)  # its full portfolio does better here, even on two cores
    start = time.monotonic()
    status = solver.solve(m)
    spent = time.monotonic() - start
    values = list(solver.response_proto.solution) if status in (cp_model.OPTIMAL, cp_model.FEASIBLE) else None
    return Answer(values, None if status == cp_model.INFEASIBLE else solver.best_objective_bound - model.offset, spent)


def highs(model: Model, seconds: float, threads: int) -> Answer:
    import highspy

    lp, starts = highspy.HighsLp(), [0]
    for _, terms, _ in model.rows:
        starts.append(starts[-1] + len(terms))
    lp.num_col_, lp.num_row_ = len(model.upper), len(model.rows)
    lp.col_cost_ = [model.objective.get(v, 0) for v in range(lp.num_col_)]
    lp.col_lower_, lp.col_upper_ = [0] * lp.num_col_, model.upper
    lp.row_lower_ = [-highspy.kHighsInf if r[0] == -INF else r[0] for r in model.rows]
    lp.row_upper_ = [r[2] for r in model.rows]
    lp.integrality_ = [highspy.HighsVarType.kInteger] * lp.num_col_
    lp.a_matrix_.format_, lp.a_matrix_.start_ = highspy.MatrixFormat.kRowwise, starts
    lp.a_matrix_.index_ = [v for r in model.rows for v, _ in r[1]]
    lp.a_matrix_.value_ = [a for r in model.rows for _, a in r[1]]
    h = highspy.Highs()
    for option, value in {
        "output_flag": False,
        "time_limit": float(seconds),
        "threads": threads,
        "mip_rel_gap": 0.0,
    }.items():
        h.setOptionValue(option, value)
    h.passModel(lp)
    start = time.monotonic()
    h.run()
    spent, info = time.monotonic() - start, h.getInfo()
    values = list(h.getSolution().col_value) if info.primal_solution_status == highspy.kSolutionStatusFeasible else None
    return Answer(
        values, None if h.getModelStatus() == highspy.HighsModelStatus.kInfeasible else info.mip_dual_bound, spent
    )


def scip(model: Model, seconds: float, threads: int) -> Answer:
    import pyscipopt

    m = pyscipopt.Model()
    m.hideOutput()
    x = [
        m.addVar(vtype="B" if upper == 1 else "I", ub=upper, obj=model.objective.get(v, 0))
        for v, upper in enumerate(model.upper)
    ]
    for low, terms, high in model.rows:
        m.addCons(
            pyscipopt.ExprCons(
                pyscipopt.quicksum(a * x[v] for v, a in terms), lhs=None if low == -INF else low, rhs=high
            )
        )
    m.setParam("limits/time", seconds)
    start = time.monotonic()
    m.optimize()
    spent = time.monotonic() - start
    values = [m.getVal(v) for v in x] if m.getNSols() else None
    return Answer(values, None if m.getStatus() == "infeasible" else m.getDualbound(), spent)


SOLVERS = {"cp-sat": cp_sat, "highs": highs, "scip": scip}
