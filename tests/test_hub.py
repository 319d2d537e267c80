"""Models by their address on Hugging Face, through its own client and a server on loopback."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

import onnx
import pytest
from huggingface_hub import constants

import hilbench
from hilbench.errors import InputError
from hilbench.hub import HubFile, hub_file, on_this_machine
from hilbench.starter import model_named
from tests.rig.scenarios import write_scenario
from tests.workloads import models

FIRST, SECOND = "1" * 40, "2" * 40
MODEL = "hf://owner/repo/onnx/net.onnx"
BRIEFLY = ("-d", "emu:reference", "--backend", "cpu", "-n", "3", "--warmup", "0", "--json")


class Hub(ThreadingHTTPServer):
    """`commits` holds the files of owner/repo, and `main` is the last."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Resolver)
        self.commits, self.requests, self.is_down = {}, [], False


class Resolver(BaseHTTPRequestHandler):
    def do_HEAD(self):
        hub = self.server
        hub.requests.append((self.command, self.path))
        repository, _, rest = unquote(self.path)[1:].partition("/resolve/")
        revision, _, path = rest.partition("/")
        commit = list(hub.commits)[-1] if revision == "main" else revision
        refusals = [
            (hub.is_down, 503, "Unavailable"),
            (repository == "owner/gated", 403, "GatedRepo"),
            (repository != "owner/repo", 401, "RepoNotFound"),
            (commit not in hub.commits, 404, "RevisionNotFound"),
            (path not in hub.commits.get(commit, ()), 404, "EntryNotFound"),
        ]
        status, code = next(((status, code) for applies, status, code in refusals if applies), (200, None))
        content = b"" if code else hub.commits[commit][path]
        self.send_response(status)
        self.send_header("Content-Length", len(content))
        if code:
            self.send_header("X-Error-Code", code)
        else:
            self.send_header("X-Repo-Commit", commit)
            self.send_header("ETag", f'"{hashlib.sha256(content).hexdigest()}"')
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content)

    do_GET = do_HEAD

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """With an ONNX model whose weights are in a file of their own."""
    model = onnx.load(models.onnx_classifier(tmp_path / "whole.onnx"))
    onnx.save(
        model, tmp_path / "net.onnx", save_as_external_data=True, location="net.data", size_threshold=64
    )
    with Hub() as server:
        files = {f"onnx/{name}": (tmp_path / name).read_bytes() for name in ("net.onnx", "net.data")}
        server.commits[FIRST] = files | {"tokenizer.json": b"{}", "pytorch_model.bin": b"large"}
        monkeypatch.setenv("HF_ENDPOINT", endpoint := f"http://127.0.0.1:{server.server_port}")
        # This process has read the variables already.
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
        monkeypatch.setenv("HILBENCH_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", "300")
        for name in ("HF_TOKEN", "HF_HUB_OFFLINE"):
            monkeypatch.delenv(name, raising=False)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def source(done):
    return done.cases[0]["software"]["model_source"]


def cached(tmp_path, commit=FIRST):
    folder = tmp_path / "cache/huggingface/owner/repo" / commit
    files = (each for each in folder.rglob("*") if each.is_file() and not each.is_symlink())
    return sorted(name for each in files if not (name := each.relative_to(folder).as_posix()).startswith("."))


def test_a_model_comes_with_its_companions_and_its_commit_is_recorded(hub, cli, tmp_path):
    done = cli("run", MODEL, "-d", "local", "--backend", "cpu", "-n", "3", "--warmup", "0", "--json")

    assert done.cases[0]["latency_ms"]["n"] == 3
    assert source(done) == f"hf://owner/repo@{FIRST}/onnx/net.onnx"
    assert cached(tmp_path) == ["onnx/net.data", "onnx/net.onnx", "tokenizer.json"]


def test_a_branch_is_followed_and_a_commit_is_kept(hub, cli, tmp_path, monkeypatch):
    assert cli("init", MODEL, "-d", "emu:reference", "--backend", "cpu").code == 0
    hub.commits[SECOND] = hub.commits[FIRST]
    assert SECOND in source(cli("run", MODEL, *BRIEFLY))

    hub.is_down = True
    stale = cli("run", MODEL, *BRIEFLY)
    assert SECOND in source(stale) and "could not be downloaded" in stale.err

    hub.requests.clear()
    assert FIRST in source(cli("run", "net.yaml", "-n", "3", "--json"))
    monkeypatch.setenv("HILBENCH_OFFLINE", "1")
    assert SECOND in source(cli("run", MODEL, *BRIEFLY))
    refused = cli("run", "hf://owner/repo/other.onnx", *BRIEFLY)
    assert refused.code == 2 and "HILBENCH_OFFLINE forbids a download" in refused.err
    assert hub.requests == []


def test_ncnn_brings_its_weights_if_it_has_any(hub, cli, tmp_path):
    param = models.ncnn_classifier(tmp_path / "a.param").read_bytes()
    hub.commits[FIRST] = {"a.param": param, "a.bin": (tmp_path / "a.bin").read_bytes(), "b.param": param}
    assert cli("model", "predict", "hf://owner/repo/a.param", "--profile", "reference").code == 0
    assert on_this_machine("hf://owner/repo/b.param").read_bytes() == param

    assert cached(tmp_path) == ["a.bin", "a.param", "b.param"]


def test_weights_that_are_missing_are_an_error_until_they_come(hub, tmp_path):
    weights = hub.commits[FIRST].pop("onnx/net.data")
    scenario = write_scenario(tmp_path, workload={"runtime": "onnxruntime", "model": MODEL})
    with pytest.raises(InputError, match=r"scenario.yaml:\d+: workload.model: .*has no file onnx/net.data"):
        hilbench.load_scenario(scenario)

    hub.commits[FIRST]["onnx/net.data"] = weights
    hilbench.load_scenario(scenario)
    assert "onnx/net.data" in cached(tmp_path)


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("hf://owner/typo/net.onnx", "there is no repository owner/typo, or it is private"),
        ("hf://owner/gated/net.onnx", "owner/gated is gated"),
        ("hf://owner/repo@v9/onnx/net.onnx", "owner/repo has no revision 'v9'"),
        ("hf://owner/repo/pytorch_model.bin", "no runtime loads this"),
    ],
)
def test_a_refusal_names_its_cause(hub, address, cause):
    with pytest.raises(InputError, match=cause):
        model_named(address)

    assert [path for method, path in hub.requests if method == "GET" and "/resolve/" in path] == []


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("hf://a/b.c/d/e f.onnx", ("a/b.c", "main", "d/e f.onnx")),
        (Path("hf://a/b@v1.0/e.onnx"), ("a/b", "v1.0", "e.onnx")),
        ("hf://a/b@refs/pr/3/e.onnx", ("a/b", "refs/pr/3", "e.onnx")),
        ("hf://a/b@my%2Fbranch/e.onnx", ("a/b", "my/branch", "e.onnx")),
        ("https://huggingface.co/a/b/resolve/main/e%20f.onnx?download=true", ("a/b", "main", "e f.onnx")),
        ("hf/a/b/e.onnx", None),
    ],
)
def test_addresses(name, meant):
    assert hub_file(name) == (meant and HubFile(*meant))


@pytest.mark.parametrize("name", ["hf://a/b", "hf://a/b/", "hf://../b/e.onnx", "hf://a/b/../../e.onnx"])
def test_an_address_names_a_file_inside_a_repository(name):
    with pytest.raises(InputError, match=r"names no file|not the path of a file"):
        hub_file(name)
