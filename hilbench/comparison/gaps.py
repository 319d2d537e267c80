"""What a run was meant to hold, and does not."""

from hilbench.results.folder import Run
from hilbench.results.labels import one_line
from hilbench.results.merge import missing_shards


def gaps(run: Run) -> list[str]:
    """A sentence for each. A device that was never reached, like a missing shard, leaves no unfinished case."""
    found = [
        one_line(f"{device.get('address')} dropped out: {device['error']}")
        for device in run.manifest.devices
        if device.get("error")
    ]
    if run.unfinished:
        found.append(f"Unfinished cases: {run.unfinished}. `run --resume` goes on with them.")
    if shards := missing_shards(run.manifest):
        found.append(f"Missing shards: {', '.join(map(str, shards))}. Their cases are not in this run.")
    return found
