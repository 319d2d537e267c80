"""Today's interface, as names grouped by where they stand, to be set against interface.yaml."""

import contextlib
import inspect
import io
import json
import pkgutil
import shutil
from collections import defaultdict
from pathlib import Path

import typer
import yaml

from hilbench.cli import app

FILES = Path(__file__).parent / "files"


def frozen(section):
    return yaml.safe_load((FILES.parent / "interface.yaml").read_text())[section]


def lost(then, now):
    """The names of each group that are no longer in it."""
    gone = {group: sorted(set(names) - set(now.get(group, ()))) for group, names in then.items()}
    return {group: names for group, names in gone.items() if names}


def copy_of_files(folder):
    """Tests work on a copy, since some commands write beside what they read."""
    return shutil.copytree(FILES, folder / "files")


def invoke(line):
    """The exit code and stdout of a command, run in this process."""
    with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO(), "utf-8")) as out:
        code = app(line.split(), prog_name="hilbench", standalone_mode=False)
    out.seek(0)
    return code or 0, out.read()


def flags(command=None, name="hilbench"):
    """Each command's options. `N arguments` is there for each number of arguments that it takes, up to 3."""
    command = command or typer.main.get_command(app)
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    fewest = sum(each.required for each in arguments)
    most = 3 if any(each.nargs == -1 for each in arguments) else len(arguments)
    options = [flag for each in command.params if each not in arguments for flag in each.opts]
    found = {name: options + [f"{count} arguments" for count in range(fewest, most + 1)]}
    if hasattr(command, "resolve_command"):
        context = typer.Context(command)
        for word in command.list_commands(context):
            found |= flags(command.resolve_command(context, [word])[1], f"{name} {word}")
    return found


def schema_keys(kind):
    """The keys of each section of a scenario or a profile, and the values of each key that is a choice."""
    schema = json.loads(invoke(f"schema {kind}")[1])
    found = defaultdict(set)

    def visit(node, path):
        if "$ref" in node:
            visit(schema["$defs"][node["$ref"].rpartition("/")[2]], path)
        for option in (*node.get("anyOf", ()), *node.get("oneOf", ()), *filter(None, [node.get("items")])):
            visit(option, path)
        for key, child in node.get("properties", {}).items():
            found[path].add(key)
            visit(child, f"{path}.{key}")
        for child in (node.get("additionalProperties"), *node.get("patternProperties", {}).values()):
            if isinstance(child, dict):
                visit(child, f"{path}.*")
        found[path].update(map(str, node.get("enum", [node["const"]] if "const" in node else [])))

    visit(schema, kind)
    return {path: names for path, names in found.items() if names}


def json_keys(text):
    """The keys of each object. A finding's evidence is left out, since its keys go with the finding."""
    found = defaultdict(set)

    def visit(value, path):
        if isinstance(value, list):
            for item in value:
                visit(item, f"{path}[]")
        elif isinstance(value, dict) and not path.endswith("findings[].evidence"):
            for key, child in value.items():
                found[path or "."].add(key)
                visit(child, f"{path}.{key}")

    visit(json.loads(text), "")
    return found


def parameters(name):
    """`PLACE:NAME` where an argument can be given by its place, with a `?` where it can be left out."""
    found = set()
    for place, parameter in enumerate(inspect.signature(pkgutil.resolve_name(name)).parameters.values()):
        label = parameter.name if parameter.kind == parameter.KEYWORD_ONLY else f"{place}:{parameter.name}"
        if parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
            found |= {label} if parameter.default is parameter.empty else {label, f"{label}?"}
    return found
