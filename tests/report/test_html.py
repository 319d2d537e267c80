"""The page as headless Chromium lays it out."""

import html
import json
import re
import shutil
import subprocess

import numpy as np
import pytest

from hilbench.report import render
from hilbench.report.formats.html.canvas import MOST_POINTS, thinned
from hilbench.report.formats.html.sweeps import curves
from hilbench.results.findings import finding
from hilbench.results.records import Answer, Latency, StreamResult
from tests.conftest import require
from tests.report.synthetic import BOOT_NS, case, noisy, write_run

# The page forbids scripts, so one in a page around it looks in.
PROBE = """<iframe src="report.html" style="width: 1200px; height: 800px"></iframe><pre></pre><script>
onload = () => {
  const page = frames[0].document, all = selector => [...page.querySelectorAll(selector)];
  const box = element => element.getBoundingClientRect();
  const cut = text => { const a = box(text), b = box(text.closest("svg"));
    return a.left < b.left - 2 || a.right > b.right + 2 || a.top < b.top - 2 || a.bottom > b.bottom + 2; };
  const seen = {
    text: page.body.innerText,
    tags: [...new Set(all("*").map(element => element.localName))],
    sections: all("section").map(section => section.id || section.className),
    pictures: all("svg[role=img]").filter(svg => box(svg).height > 50).map(svg => svg.ariaLabel),
    links: all("[src], [href]").map(element => element.getAttribute("src") || element.getAttribute("href")),
    cut: all("svg text").filter(cut).map(text => text.textContent),
    shaded: all(".over-time [style*='fill: #d1352b'][clip-path], .over-time [clip-path] [style*='fill: #d1352b']")
      .filter(shape => !shape.closest("defs")).map(shape => box(shape).width),
  };
  document.querySelector("iframe").style.width = "380px";
  seen.overflow = page.documentElement.scrollWidth - page.documentElement.clientWidth;
  const fits = cell => box(cell).width && box(cell).right < 380;
  seen.narrow = all("#percentiles th").filter(fits).map(cell => cell.innerText);
  document.querySelector("pre").textContent = JSON.stringify(seen);
};
</script>"""


@pytest.fixture
def browse(tmp_path):
    chromium = shutil.which("chromium")
    require(None if chromium else "Chromium is missing")

    def seen(run):
        (tmp_path / "report.html").write_text(render(run, "html"), encoding="utf-8")
        (tmp_path / "probe.html").write_text(PROBE, encoding="utf-8")
        flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
        flags += ["--allow-file-access-from-files", f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom"]
        done = subprocess.run(
            [chromium, *flags, (tmp_path / "probe.html").as_uri()], capture_output=True, timeout=120
        )
        return json.loads(html.unescape(re.search(r"<pre>(.*?)</pre>", done.stdout.decode(), re.DOTALL)[1]))

    return seen


def test_a_sweep_is_drawn_whole_and_needs_nothing_from_outside(browse, sweep):
    page = browse(sweep)
    assert [name for name in page["sections"] if name != "tail"] == [
        "percentiles",
        "findings",
        "overview",
        "cases",
        "device",
    ]
    assert set(page["pictures"]) == {
        "Latency against lock.gpu",
        "Latency against workload.batch",
        "Measured against predicted latency",
        "Heat map of P50",
        "Latency distributions",
        "Latency, clocks and temperatures over time",
        "The predicted plan by unit",
    }
    assert {link[0] for link in page["links"]} == {"#"}
    assert (page["cut"], page["overflow"]) == ([], 0)
    assert page["narrow"] == ["Case", "Status", "P50", "P95", "P99"]
    assert str(sweep.path.parent) not in render(sweep, "md") + page["text"]


def test_names_stay_text(browse, named_in_markup):
    page = browse(named_in_markup)
    assert page["sections"][0] == "answers"
    assert '<b onclick="x">[red]*a*|`b` $x^$' in page["text"]
    assert not {"b", "script"} & set(page["tags"])


def test_a_throttled_span_is_shaded_across_all_three_panels(browse, tmp_path):
    hot = finding("throttled", "Hot.", spans=[[5.0, 2.5]])
    page = browse(write_run(tmp_path / "run", case(np.full(1000, 10.0), findings=[hot])))
    assert page["shaded"] == pytest.approx([790 / 4] * 3, abs=2)


def test_every_case_of_a_finding_is_a_link_away(tmp_path):
    cases = [
        case([], params={"n": n}, findings=[finding("outliers", f"{min(n, 5)} lie far out.")])
        for n in range(10)
    ]
    page = render(write_run(tmp_path / "run", *cases), "html")
    findings = page.partition('id="findings"')[2].partition("</section>")[0]
    assert "<summary>and 9 more</summary>" in findings
    assert re.findall(r'href="#(.*?)"', findings) == re.findall(r'id="(case-\d+)"', page)


def test_the_cases_that_closed_a_gate_or_throttled_are_drawn_first(tmp_path, monkeypatch):
    monkeypatch.setattr("hilbench.report.formats.html.page.CASES_DRAWN", 2)
    allowed = finding("throttled", "Hot.", severity="note", spans=[[0.0, 0.1]])
    cases = [case(noisy(n=20), findings=[allowed] if n == 2 else []) for n in range(4)]
    gate = Answer(experiment="baseline", sentence="Slower.", passed=False, cases=["case-3"])
    parts = render(write_run(tmp_path / "run", *cases, answers=[gate]), "html").split('<details class="case"')
    assert ["scroll over-time" in part for part in parts[1:]] == [False, False, True, True]


@pytest.mark.parametrize(("values", "has_curve"), [((0, "500ms", "900ms"), True), (("500ms", "1s"), False)])
def test_a_curve_never_mixes_units(tmp_path, values, has_curve):
    run = write_run(tmp_path / "run", *(case([5], params={"load.phase": value}) for value in values))
    assert bool(list(curves(run.cases))) == has_curve


def test_each_stream_has_its_own_curve(tmp_path):
    streams = [StreamResult(name=name, latency_ms=Latency(p50=5)) for name in ("camera", "speech")]
    run = write_run(tmp_path / "run", *(case([], params={"load.rate": n}, streams=streams) for n in (1, 2)))
    [(_, picture)] = curves(run.cases)
    assert re.findall(r"stream=(\w+)", picture) == ["camera", "speech"]


def test_among_many_sensors_one_that_moves_is_drawn(tmp_path):
    columns = [f"temp.part{n}.zone_c" for n in range(9)]
    run = write_run(tmp_path / "run", case(), columns=columns)
    rows = [f"1,1,{BOOT_NS + n * 10**9},{'40,' * 8}{40 + n}" for n in range(9)]
    header = ",".join(["round", "attempt", "time_ns", *columns])
    (run.path / "cases/case-0/telemetry.csv").write_text("\n".join([header, *rows, ""]))
    assert ">part8<" in render(run, "html")


def test_the_page_does_not_grow_with_the_samples(tmp_path):
    few, many = (
        len(render(write_run(tmp_path / str(n), case(noisy(n=n))), "html")) for n in (10_000, 100_000)
    )
    assert many < 1.2 * few


def test_thinning_keeps_every_spike():
    y = np.zeros(100_003)
    y[[17, 50_000, 100_002]] = 5, -3, 7
    x, kept = thinned(np.arange(len(y)), y)
    assert len(x) <= MOST_POINTS + 2
    assert dict(zip(x[kept != 0], kept[kept != 0], strict=True)) == {17: 5, 50_000: -3, 100_002: 7}
