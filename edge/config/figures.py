"""A camera's figures as plain data: its zones, lines and routes, its masks (`ignore`) and its region.

A figure's key is its place below the camera, such as "lines.door" or "region". All masks together are one figure.
"""

import re
from typing import Any, Dict

from edge.config import tree
from edge.config.options import CameraConfig
from edge.config.parsing import Kind, ParseContext
from edge.config.scalars import check_name
from edge.config.sections import NamedSections, Section, show_optional
from edge.config.tree import ConfigError, Place
from edge.core.errors import UserError
from edge.util.quoting import quoted

NAMED_KINDS = ("zones", "lines", "routes")
SINGLE_KINDS = ("ignore", "region")

_LEVELS = 4  # of lists and mappings. A figure has three, and a fourth gets its option's own message
_CONTROL_CHARACTER = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def plain_figures(camera: CameraConfig) -> Dict[str, Any]:
    """Returns all the figures in the shape that they have in YAML, without the options that are at their defaults."""
    figures: Dict[str, Any] = {}
    for kind in NAMED_KINDS:
        figures[kind] = {name: _plain_options(figure) for name, figure in getattr(camera, kind).items()}
    for kind in SINGLE_KINDS:
        figures[kind] = show_optional(_kind_of(kind), getattr(camera, kind))
    return figures


def _plain_options(figure: Section) -> Dict[str, Any]:
    options = {}
    for name, declared in figure.declarations().items():
        value = getattr(figure, name)
        if value != declared.default:
            options[name] = declared.kind.show(value)
    return options


def plain_figure(camera: CameraConfig, key: str) -> Any:
    """Returns one figure as plain data, or None if the camera has none under that key."""
    kind, _, name = key.partition(".")
    if kind in NAMED_KINDS:
        figure = getattr(camera, kind).get(name)
        return _plain_options(figure) if figure else None
    return _kind_of(key).show(getattr(camera, kind)) if getattr(camera, kind) else None


def check_figure_key(key: str) -> None:
    """Raises UserError for a key that is not that of a figure."""
    kind, dot, name = key.partition(".")
    if kind in NAMED_KINDS and dot:
        check_name(name)
    elif key not in SINGLE_KINDS:
        raise UserError(
            f"{quoted(key)} is not a figure; only named zones, lines and routes, `ignore` and `region` can "
            "be saved, so change anything else in the configuration's files"
        )


def read_figure(key: str, plain: Any, place: Place) -> Any:
    """Returns the value that plain data gives a figure, checked as in a file. Raises UserError."""
    check_figure_key(key)
    if plain is None:
        return None
    _check_plain(plain, key, levels_left=_LEVELS)
    context = ParseContext()
    figure = context.read(_kind_of(key), tree.from_python(plain, place), key)
    if context.problems:
        raise ConfigError(context.problems)
    if figure is None:
        raise UserError(f"{key}: it is empty; give its options, or null to remove it")
    return figure


def with_figure(camera: CameraConfig, key: str, figure: Any) -> CameraConfig:
    """Returns the camera with a figure from `read_figure` in place of the one that it has. None removes that."""
    kind, _, name = key.partition(".")
    if kind in SINGLE_KINDS:
        return camera.replace(**{kind: figure or CameraConfig.declarations()[kind].default})
    figures = {**getattr(camera, kind), name: figure}
    if figure is None:
        del figures[name]
    return camera.replace(**{kind: figures})


def _kind_of(key: str) -> Kind:
    kind = CameraConfig.declarations()[key.partition(".")[0]].kind
    return kind.entry_kind if isinstance(kind, NamedSections) else kind


def _check_plain(value: Any, key: str, levels_left: int) -> None:
    """Raises UserError for text that a file would take for a variable, or that could steer a terminal."""
    if isinstance(value, (list, dict)):
        if not levels_left:
            raise UserError(f"{key}: it is nested more deeply than any figure; remove some brackets")
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            _check_plain(item, key, levels_left - 1)
    elif isinstance(value, str):
        if "${" in value:
            raise UserError(
                f"{key}: a saved figure is plain data, and may not hold ${{NAME}}; give the value itself, or for a "
                "label with such text, its class number"
            )
        if _CONTROL_CHARACTER.search(value):
            raise UserError(f"{key}: a value holds a control character or half a character; remove it")
