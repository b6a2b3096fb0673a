"""Finds the configuration, makes the layers of the flags, and reads all layers as one checked configuration."""

import logging
import os
import re
import tempfile
from functools import partial
from pathlib import Path
from typing import Any, Dict, List, Optional, Sequence

from edge.config import tree
from edge.config.alert_checks import alert_warnings
from edge.config.attribute_checks import classifier_warnings
from edge.config.class_lists import class_options_are_known, class_warnings
from edge.config.figure_file import layer_file, read_layer
from edge.config.figure_layer import NO_LAYER, FigureLayer
from edge.config.layers import ConfigContents, merge_all, merged_layers, only_sections
from edge.config.options import Config, DetectionConfig, ModelConfig, PathsConfig
from edge.config.parsing import ParseContext, all_known
from edge.config.plugin_sources import misplaced_plugins
from edge.config.reading import Reading, read_tree, read_without_missing_figures
from edge.config.sections import SectionOf
from edge.config.tree import ConfigError, Node, Place, Problem
from edge.core.errors import UserError, suggest
from edge.util.identity import default_device_name

log = logging.getLogger(__name__)

SYSTEM_FILE = Path("/etc/edge/edge.yaml")
_SYSTEM_PATHS = PathsConfig(state=Path("/var/lib/edge"), cache=Path("/var/cache/edge"), runtime=Path("/run/edge"))
_CLEARLY_YAML = re.compile(r"""\s*([\[{"']|!file\s|(null|~)$)""")


def find_file(given: Optional[str]) -> Optional[Path]:
    """Returns the configuration file to use, or None if there is none and the built-in defaults apply."""
    named = given or os.environ.get("EDGE_CONFIG")
    if named:
        return Path(named)
    return SYSTEM_FILE if os.path.lexists(SYSTEM_FILE) else None


def load(
    file: Optional[Path],
    overrides: Sequence[Node] = (),
    portable: bool = False,
    check_files: bool = True,
    need_camera: bool = False,
    contents: Optional[ConfigContents] = None,
    last_good: bool = False,
    check_classifier_files: bool = True,
    page_layer: Optional[FigureLayer] = None,
) -> Config:
    """Returns the checked configuration, or raises one ConfigError with every fault.

    A `portable` result is for checking only: some of its values may be unknown. `contents` stands in for what is on
    the disk now, and `last_good` says that a daemon has run on those contents before. `page_layer` stands in for the
    figures that are saved in `paths.state`.
    """
    is_for_running = check_files or need_camera  # other commands, such as `edge counts`, send no message
    new_context = partial(ParseContext, portable, check_files, last_good, is_for_running, check_classifier_files)
    replaces_cameras = any(layer.place.name == "--source" for layer in overrides)

    def read(merged: Node) -> Reading:
        return read_tree(merged, new_context(), replaces_cameras)

    problems: List[Problem] = []
    files = merged_layers(file, [], problems, contents)
    if page_layer is None:
        page_layer = NO_LAYER if portable else _stored_layer(file, files, overrides)
    saved = page_layer.over_last_good(files, file) if last_good else page_layer.in_force(files)
    merged = merge_all(saved.laid_over(files), overrides)

    if portable or last_good or page_layer.problem:
        config, context = read_without_missing_figures(merged, read, portable)
    else:
        config, context = read(merged)
    if context.problems and saved.figures:
        _, without_layer = read(merge_all(files, overrides))
        context.problems = saved.explain(context.problems, without_layer.problems)
    problems += context.problems
    if need_camera and all_known(config) and not config.cameras and not problems:
        problems.append(_no_camera_problem(file, merged.place))
    if not problems:
        problems += misplaced_plugins(config, default_paths(file), merged)
    if problems:
        raise ConfigError(problems)
    if saved.figures:
        config = config.replace(saved_figures=saved.not_overridden_by(overrides).keys_by_camera())
    if need_camera:
        for warning in (*context.warnings, *page_layer.unused_figures(files), *_warnings_across_sections(config)):
            log.warning("%s", warning)
    return config if portable else _with_defaults(config, file)


def _warnings_across_sections(config: Config) -> List[Problem]:
    if not class_options_are_known(config):
        return []
    return [*class_warnings(config), *alert_warnings(config), *classifier_warnings(config)]


def find_page_layer(file: Optional[Path], overrides: Sequence[Node], contents: ConfigContents) -> FigureLayer:
    """Reads the figures that are saved in the state folder which these contents name. Raises ConfigError."""
    return _stored_layer(file, merged_layers(file, [], [], contents), overrides)


def _stored_layer(file: Optional[Path], files: Node, overrides: Sequence[Node]) -> FigureLayer:
    if not tree.node_at(files, ["cameras"]):  # figures are saved only for the cameras of files
        return NO_LAYER
    context = ParseContext()
    config = context.read(SectionOf(Config), only_sections(merge_all(files, overrides), "paths"), "") or Config()
    if context.problems:  # the reading of the whole configuration reports these
        return NO_LAYER
    layer = read_layer(layer_file(config.paths.state or default_paths(file).state))
    if layer.problem:
        log.warning("%s", layer.problem)
    return layer


def _no_camera_problem(file: Optional[Path], place: Place) -> Problem:
    remedy = "add one, as in `cameras: {front: {source: csi://0}}`" if file else "name your configuration with -c"
    return Problem(place, "cameras", f"there is no camera; {remedy}, or use `edge run --source`")


def included_files(file: Optional[Path], overrides: Sequence[Node], contents: ConfigContents) -> List[Path]:
    """Lists the files of secrets and labels, without reading them. Raises ConfigError for text that is not YAML."""
    context = ParseContext(portable=True, check_addresses=False)
    context.read(SectionOf(Config), merged_layers(file, overrides, [], contents), "")
    return context.included_files


def load_keywords(source: Any, keywords: Dict[str, Any]) -> Config:
    """Returns the configuration of a Detector, whose keyword arguments are the options of `model` and `detection`."""
    section_of = {name: "model" for name in ModelConfig.declarations() if name != "source"}
    section_of.update(dict.fromkeys(DetectionConfig.declarations(), "detection"))
    section_of["cache"] = "paths"
    sections: Dict[str, Dict[str, Any]] = {"model": {"source": source}, "detection": {}, "paths": {}}
    for name, value in keywords.items():
        if name not in section_of:
            raise UserError(f"Detector: {name}: unknown option; {suggest(name, section_of)}")
        sections[section_of[name]][name] = value
    return load(None, [override("Detector", sections)])


def override(origin: str, values: Dict[str, Any]) -> Node:
    """Returns a layer of values from a flag or a program. Its relative paths start at the working directory."""
    return tree.from_python(values, Place(origin, None, Path.cwd()))


def parse_setting(setting: str) -> Node:
    """Returns the layer of one `--set key.path=value`. The value is plain text unless it is clearly YAML."""
    key, equals, text = setting.partition("=")
    key = key.strip()
    if not equals or not re.fullmatch(r"[\w-]+(\.[\w-]+)*", key):
        raise UserError("--set takes key.path=value; write it like --set detection.min_score=0.5")
    place = Place("--set", None, Path.cwd())
    if not text.strip():  # as a shell makes of a variable that is not set
        node = Node(None, place, blank_at=place)
    elif _CLEARLY_YAML.match(text):
        node = _parse_setting_as_yaml(key, text.strip(), place)
    else:
        node = Node(text, place)
    for name in reversed(key.split(".")):
        node = Node({name: node}, place)
    return node


def _parse_setting_as_yaml(key: str, text: str, place: Place) -> Node:
    problems: List[Problem] = []
    try:
        node = tree.parse(text, place, problems)
    except ConfigError as error:
        problems = error.problems
    if problems:
        raise ConfigError([problem._replace(key=key) for problem in problems])
    return node


def load_paths(
    file: Optional[Path], overrides: Sequence[Node], contents: Optional[ConfigContents] = None
) -> PathsConfig:
    """Loads `paths` alone, so it works without the secrets that other sections need, and whatever faults they have."""
    paths = only_sections(merged_layers(file, overrides, [], contents), "paths")
    return load(file, [paths], contents=()).paths


def _xdg_folder(variable: str, fallback: str) -> Path:
    value = os.environ.get(variable, "")
    return Path(value if os.path.isabs(value) else os.path.expanduser(fallback))


def is_system_file(file: Optional[Path]) -> bool:
    return file is not None and os.path.realpath(file) == os.path.realpath(SYSTEM_FILE)


def default_paths(file: Optional[Path]) -> PathsConfig:
    """Returns the system's folders for the system's configuration file, and the user's for any other."""
    if is_system_file(file):
        return _SYSTEM_PATHS
    return PathsConfig(
        state=_xdg_folder("XDG_STATE_HOME", "~/.local/state") / "edge",
        cache=_xdg_folder("XDG_CACHE_HOME", "~/.cache") / "edge",
        runtime=_xdg_folder("XDG_RUNTIME_DIR", f"{tempfile.gettempdir()}/runtime-{os.getuid()}") / "edge",
    )


def _with_defaults(config: Config, file: Optional[Path]) -> Config:
    """Fills in the defaults that depend on the machine: the folders and the device's name."""
    given_paths = {name: path for name, path in vars(config.paths).items() if path}
    device_name = config.device.name or default_device_name(config.board.root)
    return config.replace(
        paths=default_paths(file).replace(**given_paths), device=config.device.replace(name=device_name)
    )
