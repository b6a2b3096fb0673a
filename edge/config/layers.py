"""Reads the configuration's files, and merges them with the other layers into one tree. No option is interpreted."""

import os
from functools import reduce
from pathlib import Path
from typing import List, Optional, Sequence, Tuple

from edge.config import tree
from edge.config.drop_ins import drop_ins
from edge.config.figure_layer import NO_LAYER, FigureLayer
from edge.config.tree import ConfigError, Node, Place, Problem
from edge.core.limits import CONFIG_BYTES

ConfigContents = Tuple[Tuple[str, bytes], ...]  # each file's path and content, in the order of merging


def merged_layers(
    file: Optional[Path],
    overrides: Sequence[Node],
    problems: List[Problem],
    contents: Optional[ConfigContents] = None,
    page_layer: FigureLayer = NO_LAYER,
) -> Node:
    """Returns the tree of the file, its drop-ins, `page_layer` and the overrides. Lesser faults go to `problems`."""
    whole = Node({}, Place(str(file or "built-in defaults"), None, Path()))  # the place of a fault that has no line
    files = merge_all(whole, file_layers(file, problems, contents))
    return merge_all(page_layer.in_force(files).laid_over(files), overrides)


def merge_all(base: Node, layers: Sequence[Node]) -> Node:
    return reduce(tree.merge, layers, base)


def only_sections(merged: Node, *sections: str) -> Node:
    """Returns the tree without its other top-level sections."""
    return merged._replace(value={name: node for name, node in merged.value.items() if name in sections})


def read_contents(file: Optional[Path]) -> ConfigContents:
    """Reads the file and its drop-ins from the disk. Raises ConfigError."""
    if file is None:
        return ()
    try:
        return tuple((str(path), read_up_to_limit(path)) for path in (file, *drop_ins(file)))
    except OSError as error:
        place = Place(str(error.filename or file), None, file.parent)
        message = f"cannot be read: {error.strerror}; check the path and that this user may read it"
        raise ConfigError([Problem(place, "", message)]) from None


def read_up_to_limit(path: Path) -> bytes:
    """Reads a file up to one byte past the size limit, which is enough to tell that it is too large."""
    with path.open("rb") as file:
        return file.read(CONFIG_BYTES + 1)


def file_layers(file: Optional[Path], problems: List[Problem], contents: Optional[ConfigContents]) -> List[Node]:
    """Returns the tree of each file. `contents` stands in for what is on the disk now. Raises ConfigError."""
    if file is None:
        return []
    folder = Path(os.path.abspath(file)).parent
    if contents is None:
        contents = read_contents(file)
    layers = []
    syntax_problems = []
    for name, content in contents:
        try:
            layers.append(_parse_layer(content, Place(name, 1, folder), problems))
        except ConfigError as error:
            syntax_problems += error.problems
    if syntax_problems:  # checking the other layers without the broken ones would report false faults
        raise ConfigError(problems + syntax_problems)
    return layers


def _parse_layer(content: bytes, place: Place, problems: List[Problem]) -> Node:
    if len(content) > CONFIG_BYTES:
        too_large = f"larger than the limit of {CONFIG_BYTES >> 10} KiB; check that this is the configuration file"
        raise ConfigError([Problem(place, "", too_large)])
    layer = tree.parse(content, place, problems)
    if layer.value is not None and not isinstance(layer.value, dict):
        message = "expected sections such as `cameras:`; check the file, and that a space follows each colon"
        raise ConfigError([Problem(layer.place, "", message)])
    return layer if layer.value else Node({}, place)
