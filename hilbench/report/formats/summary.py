"""The JSON summary that `run`, `import` and `report` print."""

import json

from hilbench.results.folder import Run


def render(run: Run) -> str:
    manifest = run.manifest
    summary = {
        "format": manifest.format,
        "name": manifest.name,
        "folder": str(run.path.resolve()),
        "unfinished": run.unfinished,
        "missing_shards": manifest.missing_shards,
        "answers": [json.loads(answer.model_dump_json()) for answer in manifest.answers],
        "cases": [json.loads(case.model_dump_json()) for case in run.cases],
    }
    return json.dumps(summary, indent=2) + "\n"
