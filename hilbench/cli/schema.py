"""`hilbench schema`."""

from enum import StrEnum
from typing import Annotated, Any

import typer
from pydantic import create_model

from hilbench.cli import new_app
from hilbench.cli.output import print_json
from hilbench.inputs.json_schema import editor_schema
from hilbench.inputs.schema import Schema
from hilbench.model.compute import Compute
from hilbench.profile import Profile
from hilbench.scenario.load import Header
from hilbench.scenario.settings import Settings

app = new_app()


class Kind(StrEnum):
    SCENARIO = "scenario"
    PROFILE = "profile"


@app.command("schema")
def schema(kind: Annotated[Kind, typer.Argument()] = Kind.SCENARIO) -> None:
    """Print a JSON Schema, for completion in editors.

    ```
    hilbench schema scenario > scenario.schema.json
    ```

    Then begin a scenario with: `# yaml-language-server: $schema=scenario.schema.json`
    """
    if kind == Kind.PROFILE:
        print_json(editor_schema(create_model("Profile", __base__=Profile, compute=(Compute | None, None))))
    else:
        fields: dict[str, Any] = {
            name: (field.annotation, field)
            for name, field in (Header.model_fields | Settings.model_fields).items()
        }
        print_json(editor_schema(create_model("Scenario", __base__=Schema, **fields)))
