"""The user's consent to a proprietary licence. The cache remembers it, so it is asked for once."""

import re
from pathlib import Path

from hilbench.libraries.artifacts import Licence
from hilbench.libraries.cache import cache_folder, is_switched_on, store_text


def is_accepted(licence: Licence) -> bool:
    return is_switched_on("HILBENCH_ACCEPT_LICENSES") or _record(licence).is_file()


def accept(licence: Licence) -> None:
    store_text(_record(licence), f"Accepted: {licence.name}\n{licence.terms}\n")


def _record(licence: Licence) -> Path:
    return cache_folder() / "licences" / (re.sub(r"\W+", "-", licence.name.lower()) + ".txt")
