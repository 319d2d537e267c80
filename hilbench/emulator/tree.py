"""Nodes by absolute path. Reading and writing raise OSError, as a kernel's would."""

import errno
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import NoReturn

from hilbench.device.target import matching

Reader = Callable[[], object]
Writer = Callable[[str], None]


def fail(code: int) -> OSError:
    return OSError(code, os.strerror(code))


def number(text: str) -> int:
    if not re.fullmatch(r"-?[0-9]{1,19}", text):
        raise fail(errno.EINVAL)
    return int(text)


def spaced(values: Iterable[object]) -> str:
    """With the trailing space that most drivers print."""
    return "".join(f"{value} " for value in values)


@dataclass(frozen=True)
class Node:
    read: Reader
    write: Writer | None = None
    root_only: bool = False
    closed: Callable[[], None] | None = None  # for a request that lasts while a descriptor is open

    @property
    def mode(self) -> int:
        return (0o400 if self.root_only else 0o444) | (0o200 if self.write else 0)


def stored(value: str, valid: str = r".*") -> Node:
    """A node that holds what was last written to it."""
    held = [value]

    def write(text: str) -> None:
        if not re.fullmatch(valid, text):
            raise fail(errno.EINVAL)
        held[0] = text

    return Node(lambda: held[0], write)


class Tree:
    def __init__(self) -> None:
        self.nodes: dict[str, Node] = {}
        self.folders: dict[str, set[str]] = {"/": set()}
        self.denied: set[str] = set()

    def add(self, folder: str, nodes: Mapping[str, Node | Reader | str | int]) -> None:
        """A reader or a constant stands for a read-only node."""
        for name, node in nodes.items():
            path = f"{folder}/{name}"
            self.nodes[path] = (
                node if isinstance(node, Node) else Node(node if callable(node) else node.__str__)
            )
            while path:
                path, _, child = path.rpartition("/")
                self.folders.setdefault(path or "/", set()).add(child)

    def deny(self, path: str) -> None:
        """As SELinux does: its folder still lists it, but even `stat` fails."""
        del self.nodes[path]
        self.denied.add(path)

    def read(self, path: str, root: bool = True) -> str:
        node = self.nodes.get(path) or self.refuse(path)
        if node.root_only and not root:
            raise fail(errno.EACCES)
        return str(node.read())

    def write(self, path: str, text: str, root: bool = True) -> None:
        node = self.nodes.get(path) or self.refuse(path)
        if not (node.write and root):
            raise fail(errno.EACCES)
        node.write(text.strip())

    def glob(self, pattern: str) -> list[str]:
        return matching(pattern, self.nodes)

    def refuse(self, path: str) -> NoReturn:
        """One that is not among the nodes."""
        raise fail(errno.EACCES if path in self.denied else errno.ENOENT)
