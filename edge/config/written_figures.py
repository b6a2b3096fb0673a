"""Figures as they are written in a configuration's files: where, and whether they have changed."""

import hashlib
import json
from pathlib import Path
from typing import Any, Dict, Iterator, List, Optional, Sequence, Tuple

from edge.config import tree
from edge.config.figures import NAMED_KINDS, SINGLE_KINDS
from edge.config.tree import Node, Place, Problem


def figure_path(camera: str, key: str) -> List[str]:
    return ["cameras", camera, *key.split(".", 1)]


def has_camera(files: Node, camera: str) -> bool:
    return bool(_entries(files, ["cameras", camera]))


def written_digest(files: Node, camera: str, key: str) -> Optional[str]:
    """Returns what changes with each edit of a figure, or None if the files do not mention that figure."""
    node = tree.node_at(files, figure_path(camera, key))
    return None if node is None else digest(node)


def digest(figure: Node) -> str:
    """Hashes a figure's text, but not its place or layout. Variables stay unread, so every user gets the same.

    The page's layer stores the result, so this is a part of its format.
    """
    return hashlib.sha256(json.dumps(_content(figure), sort_keys=True).encode()).hexdigest()[:16]


def _content(node: Node) -> Any:
    if isinstance(node.value, dict):
        return {name: _content(entry) for name, entry in node.value.items()}
    if isinstance(node.value, list):
        return [_content(item) for item in node.value]
    try:
        return float(node.value)  # so that 0.50 is the same as 0.5
    except (TypeError, ValueError):
        return node.value


def overridden_figures(file_layers: Sequence[Node], before_edit: Sequence[Node] = ()) -> Iterator[Problem]:
    """Yields a note for each figure that one file defines and a later one changes or removes.

    With the layers from `before_edit`, it yields only those that the edit has written, and so has written in vain.
    """
    unedited = {_identity(*figure) for layer in before_edit for figure in _defined_figures(layer)}
    written: Dict[Tuple[str, str], Node] = {}
    merged = Node({}, Place("", None, Path()))
    for layer in file_layers:
        earlier = merged
        merged = tree.merge(earlier, layer)
        for (camera, key), node in written.items():
            is_changed = written_digest(earlier, camera, key) != written_digest(merged, camera, key)
            if is_changed and has_camera(merged, camera) and _identity(camera, key, node) not in unedited:
                overriding = tree.node_at(layer, figure_path(camera, key)) or layer
                message = f"{overriding.place} overrides this figure; edit it there, or remove it from there"
                yield Problem(node.place, f"cameras.{camera}.{key}", message)
        for camera, key, node in _defined_figures(layer):
            written[camera, key] = node


def _identity(camera: str, key: str, node: Node) -> Tuple[str, ...]:
    """Returns what stays the same as long as nobody edits this figure in this file."""
    return node.place.name, camera, key, digest(node)


def _defined_figures(layer: Node) -> Iterator[Tuple[str, str, Node]]:
    """Yields the camera, the key and the node of each figure that a file gives a value."""
    for camera in _entries(layer, ["cameras"]):
        keys = [f"{kind}.{name}" for kind in NAMED_KINDS for name in _entries(layer, ["cameras", camera, kind])]
        for key in (*keys, *SINGLE_KINDS):
            node = tree.node_at(layer, figure_path(camera, key))
            if node and node.value:
                yield camera, key, node


def _entries(root: Node, path: Sequence[str]) -> Dict[str, Node]:
    node = tree.node_at(root, path)
    return node.value if node and isinstance(node.value, dict) else {}
