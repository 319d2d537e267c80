import pytest
import yaml

# Two wide blocks: a token takes some 30 ms on the emulator, and the graph is quick to cost.
SIZES = {"blocks": 2, "width": 4096, "feed_forward": 11008, "vocabulary": 8000, "heads": 32}


@pytest.fixture
def decoder(tmp_path):
    """`decoder(sizes, **keys)` is a workload that generates."""

    def make(sizes=(), name="decoder", **keys):
        path = tmp_path / f"{name}.yaml"
        path.write_text(yaml.safe_dump({"decoder": SIZES | dict(sizes)}))
        usual = {"runtime": "llama.cpp", "backend": "cpu", "prompt_tokens": 16, "generated_tokens": 8}
        return usual | {"model": str(path)} | keys

    return make
