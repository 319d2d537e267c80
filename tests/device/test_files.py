from pathlib import Path

from hilbench.addresses import connector
from hilbench.device.lease import connected


def test_a_large_file_whose_push_failed_is_pushed_again(tmp_path):
    model = tmp_path / "model.bin"
    model.write_bytes(bytes(5 << 20))
    with connected(connector("local")) as target:
        folder = Path(target.place([model]))
    # A failed push leaves an empty folder and no receipt.
    (folder / model.name).unlink()
    folder.with_suffix(".checked").unlink()

    with connected(connector("local")) as target:
        assert Path(target.place([model]), model.name).read_bytes() == model.read_bytes()
