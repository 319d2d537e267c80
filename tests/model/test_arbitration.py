from collections import Counter, defaultdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hilbench.errors import InputError
from hilbench.model.arbitration.admission import WEIGHTS
from hilbench.model.arbitration.debounce import debounced
from hilbench.model.arbitration.setup import POLICIES, Setup, load_setups
from hilbench.model.arbitration.simulation import simulate
from hilbench.model.arbitration.summary import summarise


def client(name, at="0ms", run="10ms", **keys):
    """Sends one job, unless `arrivals` says otherwise."""
    return {"name": name, "uid": ord(name[0]), "run": run, "arrivals": {"every": "1h", "start": at}} | keys


def history(*clients, **keys):
    return simulate(
        Setup(**{"duration": "1s", "preemption_delay": 0, "resume_cost": 0, "clients": clients} | keys)
    )


def story(events, *kinds):
    return [f"{e.time_us / 1e3:g} {e.client} {e.reason or e.kind}" for e in events if e.kind in kinds]


def test_the_sum_of_priorities_decides_and_preempts():
    low, high = (
        client("a", app_priority=100, job_priority=300),
        client("b", "4ms", app_priority=200, job_priority=100),
    )
    assert story(
        history(low, high, preemption_delay="1ms", resume_cost="2ms").events, "started", "ended"
    ) == [
        "0 a initial",
        "5 a paused",
        "5 b initial",
        "15 b completed",
        "15 a resumed",
        "22 a completed",
    ]


@pytest.mark.parametrize(
    ("keys", "order"), [({}, "cba"), ({"preemption": False}, "acb"), ({"priorities": False}, "abc")]
)
def test_order_of_completion(keys, order):
    clients = [client(name, f"{at}ms", app_priority=300 - 100 * at) for at, name in enumerate("abc")]
    assert "".join(e.client for e in history(*clients, **keys).events if e.reason == "completed") == order


def test_a_gpu_shares_its_time_in_slices():
    events = history(client("a", run="5ms"), client("b", "1ms", run="3ms"), unit="gpu").events
    assert story(events, "ended") == [
        "2 a paused",
        "4 b paused",
        "6 a paused",
        "7 b completed",
        "8 a completed",
    ]


def test_a_queue_matches_the_pollaczek_khinchine_formula():
    stream = client("a", run="1ms", arrivals={"pattern": "poisson", "every": "2ms"})
    (summary,) = summarise(history(stream, duration="30s"))
    assert summary.busy == pytest.approx(0.5, rel=0.05)
    assert summary.waiting_ms["mean"] == pytest.approx(0.5 * 1 / (2 * (1 - 0.5)), rel=0.1)


def test_the_budget_evicts_only_less_important_apps():
    background = client("b", run="100ms", size="large", app_priority=400, unload="5ms")
    camera = client("c", "10ms", app_priority=100, linger="20ms")
    late = client("l", "20ms", size="large", app_priority=500, timeout="2ms")
    assert story(history(background, camera, late, policy="budget").events, "admission", "ended") == [
        "0 b can-load",
        "10 b unload-displaced",
        "10 c wait-for-unload",
        "10 b cancelled-system",
        "15 c can-load",
        "20 l not-prioritised",
        "22 l cancelled-user",
        "22 l cancelled",
        "25 c completed",
        "45 c unload-idle",
    ]


@pytest.mark.parametrize(
    ("policy", "loaded"), [("status-quo", "abcd"), ("budget", "abd"), ("turn-taking", "a")]
)
def test_how_many_models_fit(policy, loaded):
    sizes = zip("abcd", ["small", "medium", "medium", "small"], strict=True)
    clients = [client(name, size=size, app_priority=ord(name)) for name, size in sizes]
    assert (
        "".join(e.client for e in history(*clients, policy=policy).events if e.reason == "loaded") == loaded
    )


def test_equal_apps_take_turns():
    clients = [
        client(name, at, arrivals={"pattern": "closed", "start": at})
        for name, at in (("a", "0ms"), ("b", "1ms"))
    ]
    events = history(*clients, policy="turn-taking", duration="65ms").events
    assert "".join(e.client for e in events if e.reason == "completed") == "ababab"


@pytest.mark.parametrize("cause", ["heat", "memory"])
def test_pressure_unloads_the_least_important_until_it_ends(cause):
    clients = [client(name, app_priority=ord(name), arrivals={"every": "100ms"}) for name in "ab"]
    pressure = [{"cause": cause, "at": "50ms", "lasts": "500ms", "budget": 1}]
    result = history(*clients, policy="budget", pressure=pressure, starved_after="300ms")
    assert story(result.events, "admission")[2:] == [
        f"50 b unload-{cause}",
        "100 b not-prioritised",
        "550 b can-load",
    ]
    assert [(each.evictions, each.starved) for each in summarise(result)] == [(0, 0), (1, 2)]


def test_a_job_that_never_runs_counts_as_starved():
    hog = client("a", app_priority=0, arrivals={"every": "5ms"})
    _, victim = summarise(history(hog, client("b", "1ms"), duration="2s"))
    assert (victim.starved, victim.endings, victim.latency_ms["p99"]) == (1, {"cancelled-system": 1}, None)


def test_failures_and_a_full_queue():
    flaky = client("a", failures="100%", max_queue=2, arrivals={"every": "1h", "burst": 5})
    assert summarise(history(flaky))[0].endings == {"failed": 2, "cancelled-user": 3}


def test_debouncing_leaves_one_report_for_each_busy_spell():
    def heard(every):
        events = history(client("a", arrivals={"every": every, "stop": "130ms"})).events
        return story(debounced(events, 50_000), "requested", "started", "ended")

    assert heard("30ms") == ["0 a requested", "0 a initial", "180 a completed"]
    assert heard("70ms") == [
        "0 a requested",
        "0 a initial",
        "60 a completed",
        "70 a requested",
        "70 a initial",
        "130 a completed",
    ]


@pytest.mark.parametrize(("run", "heard"), [("10ms", []), ("80ms", ["54 a paused", "84 a resumed"])])
def test_only_a_long_pause_is_heard(run, heard):
    events = history(client("a"), client("b", "4ms", run, app_priority=0)).events
    assert [line for line in story(debounced(events, 50_000), "started", "ended") if " a " in line][
        1:-1
    ] == heard


def milliseconds(*values):
    return st.sampled_from([value and f"{value}ms" for value in values])


clients = st.fixed_dictionaries(
    {
        "app_priority": st.sampled_from([100, 400]),
        "job_priority": st.sampled_from([0, 300]),
        "size": st.sampled_from(list(WEIGHTS)),
        "run": milliseconds(1, 5, 30),
        "jitter": st.sampled_from([0, 30]),
        "failures": st.sampled_from([0, 20]),
        "timeout": milliseconds(None, 5, 20),
        "max_queue": st.sampled_from([None, 1, 3]),
        "load": milliseconds(0, 5),
        "unload": milliseconds(0, 5),
        "linger": milliseconds(None, 0, 10),
        "arrivals": st.fixed_dictionaries(
            {
                "pattern": st.sampled_from(["periodic", "poisson", "closed"]),
                "every": milliseconds(5, 25),
                "burst": st.integers(1, 3),
                "stop": milliseconds(100, 200),
            }
        ),
    }
)
setups = st.builds(
    Setup,
    duration=milliseconds(150, 60_000),
    policy=st.sampled_from(POLICIES),
    unit=st.sampled_from(["npu", "npu", "gpu"]),
    priorities=st.booleans(),
    preemption=st.booleans(),
    pressure=st.sampled_from([[], [{"cause": "heat", "at": "50ms", "lasts": "40ms"}]]),
    clients=st.lists(clients, min_size=1, max_size=4).map(
        lambda items: [item | {"name": str(uid), "uid": uid} for uid, item in enumerate(items)]
    ),
)


@settings(max_examples=120, derandomize=True, deadline=None, database=None)
@given(setups)
def test_every_job_ends_exactly_once_and_the_rules_hold(setup):
    events = simulate(setup).events
    requested = Counter(e.job for e in events if e.kind == "requested")
    assert Counter(e.job for e in events if e.kind == "ended" and e.reason != "paused") == requested
    assert set(requested.values()) <= {1}
    # Given time, nothing is left waiting.
    assert not [e for e in events if e.time_us == 60_000_000]

    limit = {"budget": 4, "turn-taking": 1}.get(setup.policy, 99) if setup.unit == "npu" else 99
    weights = {each.name: WEIGHTS[each.size] if setup.policy == "budget" else 1 for each in setup.clients}
    running, models = None, defaultdict(str)
    for event in events:
        if event.kind == "started":
            assert (running, models[event.client]) == (None, "loaded")
            running = event.job
        elif event.kind == "ended" and event.job == running:
            running = None
        elif event.reason in ("can-load", "loaded", "unloaded") or event.reason.startswith("unload-"):
            models[event.client] = event.reason
            assert sum(weights[name] for name, state in models.items() if state != "unloaded") <= limit


def test_a_seed_repeats_and_another_differs():
    stream = client("a", jitter="20%", arrivals={"pattern": "poisson", "every": "20ms"})
    assert history(stream).events == history(stream).events != history(stream, seed=1).events


@pytest.mark.parametrize(
    ("client_keys", "more", "message"),
    [
        ("run: 5", "", "run: '5' needs a unit"),
        ("size: small", "", "either `run`"),
        ("run: 5ms, app_priority: 1001", "", "less than or equal to 1000"),
        ("run: 5ms", "policy: turntaking", "Did you mean 'turn-taking'"),
        (
            "run: 5ms",
            "variants: {x: {polcy: budget}}",
            r"bad.yaml:3: variants.x.polcy: .*Did you mean 'policy'",
        ),
    ],
)
def test_mistakes(write, client_keys, more, message):
    text = f"duration: 1s\nclients: [{{name: a, uid: 1, arrivals: {{every: 1ms}}, {client_keys}}}]\n{more}"
    with pytest.raises(InputError, match=message):
        load_setups(write("bad.yaml", text))
