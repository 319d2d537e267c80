"""Which device measures which case, shared between the devices' threads."""

import threading
from collections.abc import Mapping

from hilbench.results.folder import id_on_device
from hilbench.results.records import CaseResult


class Worklist:
    """`owners` maps an address to the name under which its cases are filed; devices that share have the same."""

    def __init__(self, owners: Mapping[str, str]) -> None:
        self.finished: dict[str, CaseResult] = {}
        self._owners = owners
        self._claims: dict[str, str] = {}
        self._lock = threading.Lock()
        self._cancelled = threading.Event()

    def id_of(self, case_id: str, address: str) -> str:
        return (
            id_on_device(case_id, self._owners[address]) if len(set(self._owners.values())) > 1 else case_id
        )

    def claim(self, case_id: str, address: str) -> bool:
        """All rounds of a case stay on the device that began it."""
        with self._lock:
            return case_id not in self.finished and self._claims.setdefault(case_id, address) == address

    def release_claims(self) -> None:
        self._claims.clear()

    def cancel(self) -> None:
        self._cancelled.set()

    def check_cancelled(self) -> None:
        if self._cancelled.is_set():
            raise KeyboardInterrupt
