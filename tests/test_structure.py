"""Imports point one way, each library stays in its package, and each class has a name of its own."""

import ast
from collections import Counter

import pytest

from tests.helpers import ROOT

# A part may import those on its own line and below.
LAYERS = """
    __main__ cli
    tools
    service
    web
    outputs
    store
    scene
    health nms
    inference
    board capture
    config
    models
    util
    core
"""
ONLY_IN = {
    "tensorrt": "edge.inference.gpu",
    "pycuda": "edge.inference.gpu",
    "av": "edge.capture.readers.pyav",
    "gi": "edge.capture.readers.gstreamer",
    "click": "edge.cli",
    "paho": "edge.outputs.mqtt",
    "simplejpeg": ("edge.outputs.jpeg", "edge.capture.readers.http.jpegs"),
    "apprise": ("edge.outputs.notify", "edge.util.apprise_library"),
    "bottle": "edge.web",
    "dateutil": "edge.store",
    "jtop": "edge.board",
}
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).replace(".__init__", ""): path
    for path in (ROOT / "edge").rglob("*.py")
}


def imported(nodes):
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = [f"{node.module}.{alias.name}" for alias in node.names]
            yield from (name if name in MODULES else node.module for name in names)


def all_imports():
    """Those inside functions too."""
    for module, path in MODULES.items():
        if module != "edge":
            yield from ((module, name) for name in imported(ast.walk(ast.parse(path.read_bytes()))) if name != "edge")


def test_no_part_imports_one_above_it():
    depth = {part: number for number, line in enumerate(LAYERS.splitlines()) for part in line.split()}
    own = [(module, name) for module, name in all_imports() if name in MODULES]
    assert len(own) > 500
    assert [pair for pair in own if depth[pair[0].split(".")[1]] > depth[pair[1].split(".")[1]]] == []


def cycles(imports, depth):
    """The imports that are part of a cycle, or lie between two, once names are cut to `depth` parts."""
    pairs = {tuple(".".join(name.split(".")[:depth]) for name in pair) for pair in imports}
    pairs, before = {(one, other) for one, other in pairs if one != other}, None
    while pairs != before:
        importing, needed, before = {one for one, _ in pairs}, {other for _, other in pairs}, pairs
        pairs = {(one, other) for one, other in pairs if one in needed and other in importing}
    return pairs


@pytest.mark.parametrize("depth", range(2, 2 + max(module.count(".") for module in MODULES)))
def test_neither_packages_nor_modules_import_each_other(depth):
    assert cycles([pair for pair in all_imports() if pair[1] in MODULES], depth) == set()


def test_a_cycle_of_packages_is_found_where_their_modules_have_none():
    imports = [("e.cli", "e.web.a"), ("e.web.a", "e.service.b"), ("e.service.c", "e.web.d"), ("e.web.d", "e.files")]
    assert cycles(imports, 3) == set()
    assert cycles(imports, 2) == {("e.web", "e.service"), ("e.service", "e.web")}


def test_each_library_stays_in_its_part():
    used = {(name.split(".")[0], module) for module, name in all_imports()}
    assert {(library, module) for library, module in used if not module.startswith(ONLY_IN.get(library, ""))} == set()
    used_by_scene = {library for library, module in used if module.startswith("edge.scene")}
    assert used_by_scene.isdisjoint({"time", "os", "pathlib", "socket"})


def test_every_module_is_in_a_package():
    assert {path.name for path in (ROOT / "edge").glob("*.py")} == {"__init__.py", "__main__.py"}


def test_no_two_classes_share_a_name():
    names = Counter(
        node.name.lstrip("_")
        for path in MODULES.values()
        for node in ast.parse(path.read_bytes()).body
        if isinstance(node, ast.ClassDef)
    )
    assert [name for name, count in names.items() if count > 1] == []
