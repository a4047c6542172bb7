import _thread
import json
import pickle
import signal
import threading
import time
from pathlib import Path
from typing import Any

import pytest

import quorate

EXAMPLE = Path(__file__).parents[2] / "datasets" / "examples" / "shop.json"


def make_plan(**nodes):
    return {
        "layout": [
            {"service": service, "partition": "0", "replicas": [{"node": node, "from": "a"}]}
            for service, node in nodes.items()
        ]
    }


def test_an_example_is_solved_from_its_path_and_from_a_dict():
    plan = quorate.solve(EXAMPLE, threads=1)
    assert plan["status"] == "optimal"
    assert quorate.check(str(EXAMPLE), plan)["violations"] == []
    assert quorate.solve(quorate.import_files(EXAMPLE), threads=1)["layout"] == plan["layout"]


def test_options_reach_the_solver(problem):
    assert quorate.solve(problem)["objectives"][-1] == {"name": "move-cost", "value": 10, "bound": 10}
    assert quorate.solve(problem, max_move_cost=9.5, backend="sat")["status"] == "infeasible"
    plan = quorate.solve(problem, minimize=["peak", "nodes"], warm_start=make_plan(cheap="b", dear="c"))
    assert [objective["value"] for objective in plan["objectives"]] == [0, 0, 600, 2]


@pytest.mark.parametrize(
    "replicas",
    [
        [{"node": "gone"}],
        [{"node": "b", "from": "gone"}],
        [{"node": "b", "from": "c"}],
        [{"node": "b", "from": "a"}] * 3,
    ],
)
def test_a_warm_start_of_another_shape_is_used_as_far_as_it_fits(problem, replicas):
    layout = [{"service": service, "partition": "0", "replicas": replicas} for service in ("cheap", "unknown")]
    for backend in ("auto", "ilp", "sat"):
        plan = quorate.solve(problem, warm_start={"version": 1, "layout": layout}, backend=backend)
        assert (plan["status"], plan["objectives"][-1]["value"]) == ("optimal", 10)


def test_changes_are_supposed_and_a_plan_becomes_the_next_problem(problem):
    plan = quorate.solve(problem, drain="a", down=["c"], add_nodes=1)
    assert plan["objectives"][-1]["value"] == 50
    after = quorate.advance(problem, plan)
    assert len(after["nodes"]) == 4
    assert quorate.check(after)["violations"] == []


def test_a_generated_problem_follows_its_arguments():
    made = quorate.generate("spike", nodes=15, seed=2)
    assert len(made["nodes"]) == 15
    assert made == quorate.generate("spike", nodes=15, partitions=90, seed=2) != quorate.generate("spike", nodes=15)
    with pytest.raises(quorate.InputError, match="no family named `spiky`"):
        quorate.generate("spiky")


def test_a_loaded_problem_serves_many_calls_and_none_changes_it(problem):
    loaded, written = quorate.load(problem), quorate.import_files(problem)
    problem["services"].clear()
    assert quorate.solve(loaded, drain="a")["objectives"][-1]["value"] == 50
    plan = quorate.solve(loaded)
    assert plan["objectives"][-1]["value"] == 10
    assert (quorate.check(loaded, plan)["violations"], quorate.score(loaded, plan)["grade"]) == ([], "legal")
    assert quorate.import_files(loaded) == written


def test_best_effort_repairs_what_it_can(problem, fleet, tmp_path):
    plan = quorate.solve(problem, drain=["a", "b"], best_effort=True)
    assert (plan["status"], len(plan["broken"])) == ("best-effort", 1)
    summary = quorate.batch(fleet / "c00.json", tmp_path / "out", max_move_cost=0, best_effort=True)
    assert summary["counts"] == {"best-effort": 1}


def test_check_judges_today_and_a_budget(problem):
    assert [violation["rule"] for violation in quorate.check(problem)["violations"]] == ["capacity"]
    verdict = quorate.check(problem, make_plan(cheap="a", dear="b"), max_move_cost=20)
    assert [violation["rule"] for violation in verdict["violations"]] == ["budget"]


def test_score_measures_from_the_optimum(problem, tmp_path):
    score = quorate.score(problem, make_plan(cheap="a", dear="b"), cache=tmp_path)
    assert (score["grade"], score["distance"]["from"], score["distance"]["relative"]) == ("legal", "optimum", 3)
    assert len(list(tmp_path.iterdir())) == 1
    score = quorate.score(problem, make_plan(cheap="a", dear="a"))
    assert (score["grade"], score["distance"]) == ("illegal", None)


def test_a_packing_file_is_imported(tmp_path):
    (tmp_path / "items.vbp").write_text("1\n10\n1\n5 4\n")
    plan = quorate.solve(quorate.import_files(tmp_path / "items.vbp"), minimize="nodes")
    assert plan["objectives"][-1]["value"] == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [({"minimize": "peek"}, "did you mean `peak`"), ({"time_limit": -1}, "time limit"), ({"backend": "x"}, "back end")],
)
def test_wrong_options_are_input_errors(problem, options, message):
    with pytest.raises(quorate.InputError, match=message):
        quorate.solve(problem, **options)


def test_bad_input_names_its_place_and_crosses_processes(problem):
    problem["services"][1]["kind"] = "statefull"
    with pytest.raises(quorate.InputError, match="stateful") as caught:
        quorate.solve(problem)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
    with pytest.raises(quorate.InputError, match=r"missing\.json"):
        quorate.check("missing.json")


def test_doubtful_input_warns(problem):
    problem["nodes"] = [{**node, "cluster": "east"} for node in problem["nodes"]]
    with pytest.warns(quorate.InputWarning, match="no cluster is joined"):
        quorate.check(problem)


def test_other_threads_run_and_ctrl_c_ends_a_solve(hard_problem):
    # A process that is started in the background ignores the signal.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # The timer is Python code, so it fires only if the solve has released the GIL.
    threading.Timer(0.3, _thread.interrupt_main).start()
    started = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        quorate.solve(hard_problem, minimize="peak", time_limit=120)
    assert time.monotonic() - started < 60


def test_a_batch_writes_its_summary_and_resumes(fleet, tmp_path):
    summary = quorate.batch(fleet, tmp_path / "out")
    assert summary["counts"] == {"optimal": 60}
    assert summary == json.loads((tmp_path / "out" / "summary.json").read_text())
    assert all(job["reused"] for job in quorate.batch([fleet], tmp_path / "out", shard="1/2")["jobs"])


def test_a_project_folder_is_a_problem():
    files = EXAMPLE.parents[1] / "service-fabric"
    problem = quorate.import_files([files / "ClusterManifest.xml", files / "shop"])
    assert {service["name"]: service.get("partitions") for service in problem["services"]}["fabric:/Shop/Cart"] == 4


def test_spaces_do_not_count_and_near_misses_are_named():
    def make(metric):
        service = {"name": "s", "kind": "stateless", "target": 1, "load": {metric: 9}}
        return {"version": 1, "nodes": [{"name": "a", "capacities": {"Memory": 5}}], "services": [service]}

    assert quorate.solve(make("Memory "))["objectives"][0]["value"] == 1
    with pytest.warns(quorate.InputWarning, match="did you mean `Memory`"):
        quorate.solve(make("Memroy"))
    with pytest.raises(quorate.InputError, match="`peak` needs capacities"):
        quorate.solve(make("Disk"), minimize="peak")


def test_a_lost_quorum_is_a_warning_and_is_in_the_plan():
    replicas = [{"node": "a", "primary": True}, {"node": "b"}, {"node": "c"}]
    service = {"name": "s", "kind": "stateful", "target": 3, "partitions": [{"id": "0", "replicas": replicas}]}
    problem = {"version": 1, "nodes": [{"name": name} for name in "abcde"], "services": [service]}
    with pytest.warns(quorate.InputWarning, match="Quorum lost in 1 partition"):
        plan = quorate.solve(problem, down=["a", "b"])
    assert plan["quorumLost"] == [{"service": "s", "partition": "0"}]


def lopsided() -> dict[str, Any]:
    """Four like replicas on the first of two nodes."""
    partitions = [{"id": index, "replicas": [{"node": "a"}]} for index in range(4)]
    return {
        "version": 1,
        "nodes": [{"name": name, "capacities": {"M": 100}} for name in "ab"],
        "services": [{"name": "S", "kind": "stateless", "target": 1, "load": {"M": 20}, "partitions": partitions}],
    }


def test_keywords_replace_the_settings_of_the_problem() -> None:
    plan = quorate.solve(lopsided(), balance="10%", max_moves=1, max_utilisation=70, gap=0)
    assert plan["whatIf"] == {"settings": {"band": 0.1, "maxMoves": 1, "maxUtilisation": 0.7}}
    assert quorate.check(lopsided(), plan)["objectives"]["peak"] == 600
    assert [broken["rule"] for broken in quorate.check(lopsided(), plan, max_moves=0)["violations"]] == ["budget"]
    with pytest.raises(quorate.InputError, match="could mean 90%"):
        quorate.solve(lopsided(), max_utilisation=0.9)
    with pytest.raises(quorate.InputError, match="puts peak first"):
        quorate.solve(lopsided(), balance=True, minimize="peak")


def test_a_curve_has_a_plan_for_each_point() -> None:
    curve = quorate.tradeoff(lopsided(), minimize="peak", plans=True)
    assert [(point["moves"], point["value"]) for point in curve["points"]] == [(0, 800), (1, 600), (2, 400)]
    for point in curve["points"]:
        verdict = quorate.check(lopsided(), point["plan"])
        assert (verdict["violations"], verdict["objectives"]["peak"]) == ([], point["value"])
    with pytest.raises(quorate.InputError):
        quorate.tradeoff(lopsided(), moves=[-1])


def test_size_gives_the_fleet_with_its_problem_and_its_plan():
    problem = {
        "version": 1,
        "nodeTypes": [{"name": "T", "price": 0.25, "capacities": {"M": 10}}],
        "nodes": [{"name": f"n{at}", "type": "T"} for at in range(6)],
        "services": [{"name": "S", "kind": "stateless", "target": 1, "load": {"M": 5}, "partitions": 4}],
    }
    sizing = quorate.size(problem, survive="node")
    assert (sizing["status"], sizing["price"], len(sizing["remove"])) == ("optimal", 0.75, 3)
    assert len(sizing["problem"]["nodes"]) == 3
    assert quorate.check(problem, sizing["plan"])["violations"] == []
    assert quorate.size(problem, survive="node", growth={"M": "20%"})["price"] == 1.25
    assert "plan" not in quorate.size(problem, growth="200%")
    with pytest.raises(quorate.InputError, match="no kind of loss"):
        quorate.size(problem, survive="zone")
