import hashlib
import os
from pathlib import Path

from hilbench.inputs.digests import digest_of


def test_two_files_with_one_name_size_and_time_are_told_apart(tmp_path, monkeypatch):
    for version in ("old", "new"):
        (tmp_path / version).mkdir()
        monkeypatch.chdir(tmp_path / version)
        Path("model.bin").write_text(version)
        os.utime("model.bin", (0, 0))
        assert digest_of(Path("model.bin")) == hashlib.sha256(version.encode()).hexdigest()
