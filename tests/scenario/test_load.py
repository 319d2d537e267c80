import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hilbench.errors import InputError
from hilbench.scenario.load import load_scenario
from hilbench.scenario.placeholders import fill_shell_line

BASE = "workload:\n  runtime: command\n  run: ./bench\n"


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        path = tmp_path / "s.yaml"
        path.write_bytes(text.encode(encoding))
        return load_scenario(path)

    return load


def params(scenario, steps_of=None):
    return [tuple(case.params.values()) for case in scenario.cases(steps_of)]


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("mesure: {iterations: 5}\n", 4, "Did you mean 'measure'?"),
        ("duration: 10min\n", 4, "belongs under `measure`"),
        ("Backend: gpu\n", 4, "belongs under `workload`"),
        ("sweep:\n  gpu: [min, max]\n", 5, "Did you mean 'lock.gpu'?"),
        ("measure:\n  warmup: 1\n  iteration: 5\n", 6, "Did you mean 'iterations'?"),
        ("measure:\n  warmup: 1\n  warmup: 2\n", 6, "already on line 5"),
        ("measure: {warmup: 1, Warmup: 2}\n", 4, "repeated in another letter case"),
        ("measure: {iterations: 0}\n", 4, "greater than or equal to 1"),
        ("measure: {iterations: 2.5}\n", 4, "not a whole number"),
        ("measure:\n  iterations: 1,000\n", 5, "ambiguous"),
        ("measure: {iterations: 5, duration: 1s}\n", 4, "not both"),
        ("lock: {gpu: maks}\n", 4, "is not min, max"),
        ("lock: {gpu: 680 parsecs}\n", 4, "unknown unit 'parsecs'"),
        ("lock: {gpu: 150%}\n", 4, "between 0% and 100%"),
        ("lock: {gpu: [min, max]}\n", 4, "under `sweep`"),
        ("lock:\n  gpu: {mni: 1GHz}\n", 5, "Did you mean 'min'?"),
        ("sweep:\n  lock.gpu:\n    - min\n    - fast\n", 7, "'fast' is not min"),
        ("sweep:\n  workload.thread: [1, 2]\n", 5, "Did you mean 'threads'?"),
        ("sweep:\n  lok.gpu: [min]\n", 5, "Did you mean 'lock.gpu'?"),
        ("sweep:\n  lock.gpu: []\n", 5, "has no values"),
        ("sweep:\n  lock.gpu: [min, min]\n", 5, "repeated"),
        ("sweep:\n  params.a: {from: 1, to: 200}\n  params.b: {from: 1, to: 200}\n", 4, "40,000 cases"),
        ("variants:\n  a:\n    workload: {treads: 2}\n", 6, "Did you mean 'threads'?"),
        ("sweep: {lock.gpu: [min]}\nvariants:\n  a: {lock.gpu: max}\n", 6, "also swept"),
        ("sweep: {lock.gpu: [min, max]}\nexclude:\n  - {lock.gpu: mxa}\n", 6, "Did you mean 'max'?"),
        ("sweep: {lock.gpu: [min]}\nexclude: [{lock.gpu: min}]\n", 5, "leaves no case"),
        ("expect: {p98: <= 5ms}\n", 4, "Did you mean 'p9"),
        ("expect:\n  p99: >= 5ms\n", 5, "in quotes"),
        ("expect: {p99: soon}\n", 4, "not a number"),
        ("expect: {accuracy: 70}\n", 4, "as 0.9 or as 90%"),
        ("hooks: {before_run: {host: ''}}\n", 4, "either `host: COMMAND`"),
        ("allow: [throtled]\n", 4, "Did you mean 'throttled'?"),
        ("allow: throttled\ndeny: throttled\n", 5, "also under `allow`"),
        ("load: {rate: 30fps, deadline: 20}\n", 4, "needs a unit"),
        ("experiment: zones\n", 4, "conditions.ambient"),
        ("qos:\n\tnice: 1\n", 5, "not tabs"),
        ("format: 2\nnew_key: 1\n", 4, "formats up to 1"),
        ("  model: nowhere.onnx\n", 4, "there is no file"),
        ("  model: ~nobody-here/net.onnx\n", 4, "there is no file"),
        pytest.param("  model: " + "x" * 300 + "\n", 4, "there is no file", id="long name"),
        ("  args: ['{params.size}']\n", 3, "unknown placeholder"),
    ],
)
def test_a_mistake_gives_file_line_and_cause(load, text, line, words):
    with pytest.raises(InputError) as error:
        load(BASE + text)
    assert f"s.yaml:{line}: " in str(error.value)
    assert words in str(error.value)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "is empty"),
        ("- a\n", "expected keys and values"),
        ("```yaml\nname: x\n```\n", "Leave out the ``` lines"),
        ("name: x\n", "either `workload` or `streams`"),
        ("a: " + "[" * 100 + "]" * 100, "nested more than"),
        ("a: " + "[" * 100_000, "nest"),
        ("a: &a [*a]\n", "refers to itself"),
        (
            "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12)),
            "aliases expand",
        ),
        ("# " + "x" * (5 << 20), "larger than the limit"),
        ("\x00\x01\x02\x03ELF" * 9 + "\x7f\x01" * 300, "YAML"),
    ],
    ids=lambda value: value[:20],
)
def test_files_that_are_no_scenario(load, text, words):
    with pytest.raises(InputError, match=words):
        load(text)


def test_sweeps_variants_and_exclusions(load):
    scenario = load(
        BASE + "sweep:\n  lock.gpu: all\n  params.n: {from: 1, to: 5, step: 2}\n"
        "variants:\n  small: {workload: {batch: 1}}\n  large: {workload.batch: 8, lock: {cpu.big: max}}\n"
        "exclude:\n  - {variant: large, params.n: [1, 3]}\n  - {variant: small, lock.gpu: 0.2 GHz}\n"
    )
    steps_of = {"gpu": [200_000_000, 680_000_000]}.get
    assert params(scenario, steps_of) == [
        *(("small", "680MHz", n) for n in (1, 3, 5)),
        *(("large", step, 5) for step in ("200MHz", "680MHz")),
    ]
    last = scenario.cases(steps_of)[-1].settings
    assert (last.workload.run, last.workload.batch, list(last.lock)) == ("./bench", 8, ["cpu.big", "gpu"])


def test_ranges_keep_their_unit_and_their_end(load):
    assert params(load(BASE + "sweep: {lock.cpu: {from: 1.2GHz, to: 1500MHz, step: 0.1GHz}}")) == [
        ("1.2GHz",), ("1.3GHz",), ("1.4GHz",), ("1.5GHz",)
    ]  # fmt: skip
    assert params(load(BASE + "sweep: {lock.cpu: {from: 100%, to: 50%, step: 25%}}")) == [
        ("100%",),
        ("75%",),
        ("50%",),
    ]


def test_a_cases_id_does_not_depend_on_its_neighbours(load):
    few, more = (load(BASE + f"sweep: {{lock.gpu: {levels}}}").cases() for levels in ("[max]", "[min, max]"))
    assert few[0].id == more[1].id != more[0].id


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_a_file_as_people_save_it(load, encoding):
    clean = load(
        BASE + "name: größe\nlock: {gpu: 680MHz, ddr: 1GHz}\nmeasure: {iterations: 1000}\n"
        "conditions: {max_skin: off, screen: off}\n"
    )
    messy = (
        "Workload :  \r\n  RUNTIME: Command\r\n  run: ./bench  \r\nname: größe\r\n"
        "Lock:\r\n  GPU: 680 mhz\r\n  ddr: 1e9\r\n"
        "measure: {Iterations: 1e3}\r\nqos:\r\nconditions: {max_skin: No, screen: false}\r\n"
    )
    scenario = load(messy, encoding)
    (ours,), (theirs,) = clean.cases(), scenario.cases()
    assert scenario.name == "größe"
    assert {name: lock.pin.freq_hz for name, lock in theirs.settings.lock.items()} == {
        "gpu": 680_000_000,
        "ddr": 10**9,
    }
    assert theirs.settings.model_dump(exclude={"lock"}) == ours.settings.model_dump(exclude={"lock"})


def test_anchors_and_merges(load):
    scenario = load("variants:\n  a: &a {workload: {runtime: command, run: x}}\n  b: {<<: *a, qos.nice: 1}\n")
    assert [(case.settings.workload.run, case.settings.qos.nice) for case in scenario.cases()] == [
        ("x", None),
        ("x", 1),
    ]


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.text(st.sampled_from("a 1'\"$`\\;*(){}#~\n模"), max_size=8))
def test_a_placeholder_stays_text_in_any_quoting(value):
    line, env = fill_shell_line(
        """printf '<%s>' {v} "a {v}" 'b\\' 'c {v}' \\'{v} '{print}' "${v}" """, {"v": value}
    )
    printed = subprocess.run(["sh", "-c", line], env=env, capture_output=True, text=True, check=True).stdout
    assert printed == f"<{value}><a {value}><b\\><c {value}><'{value}><{{print}}><>"


def test_a_gate_leaves_the_exclusion_of_an_unknown_step_to_be_refused(load):
    scenario = load(BASE + "sweep: {lock.gpu: all}\nexclude: [{lock.gpu: max}]\n").as_gate()
    with pytest.raises(InputError, match="unknown value 'max'"):
        scenario.cases(lambda clock: [300_000_000, 600_000_000])
