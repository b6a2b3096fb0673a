"""`edge config`: checks and shows the configuration."""

import logging
from typing import Any, Dict

import click

from edge.cli.config_loading import prepare_config
from edge.cli.flags import common_options, json_option
from edge.cli.output import emit, emit_json
from edge.config.class_lists import class_lists, class_options_are_known
from edge.config.display import as_written, saved_figure_comments, to_compact_yaml, to_yaml, with_comments
from edge.config.drop_ins import ignored_file_warnings
from edge.config.layers import file_layers, merged_layers, read_contents
from edge.config.load import find_page_layer, load
from edge.config.options import Config
from edge.config.reference import json_schema
from edge.config.tree import ConfigError, Problem
from edge.config.written_figures import overridden_figures
from edge.core.errors import UserError
from edge.util.files import DATA_FOLDER

log = logging.getLogger(__name__)


@click.group()
@common_options
def config() -> None:
    """Check and show the configuration."""


def _check_classes(checked: Config) -> None:
    """Checks the class names if the model is in the catalogue, which gives its labels without opening it."""
    from edge.models.catalogue import catalogue
    from edge.models.labels import built_in_labels
    from edge.scene.rules import make_plan

    entry = None if checked.model.labels else catalogue().get(checked.model.source)
    if entry and class_options_are_known(checked):
        make_plan(checked, built_in_labels(entry), located=True)
    elif checked.detection.merge or any(class_lists(checked)):
        log.info("class names are not checked until this model is opened, as by `edge run` or `edge replay`")


def _note_unchecked_labels(checked: Config) -> None:
    """Says so if alerts ask for labels that only a classifier's files can confirm."""
    if not class_options_are_known(checked):
        return
    asked = {name for alert in checked.alerts.values() for name in alert.attributes}
    for name, classifier in checked.classifiers.items():
        if name in asked and not isinstance(classifier.labels, tuple):
            log.info("the labels that alerts ask of classifiers.%s are not checked until it is opened", name)


def _problem_as_json(problem: Problem) -> Dict[str, Any]:
    place = problem.place
    return {"file": place.name, "line": place.line, "key": problem.key, "message": problem.advised_message}


@config.command()
@click.option(
    "--portable", is_flag=True, help="Check away from the board: do not need its files, secrets or variables."
)
@json_option
@common_options
def check(portable: bool, as_json: bool) -> None:
    """Report every fault in the configuration."""
    try:
        file, overrides = prepare_config()  # a --set that is not YAML is a fault to report too
        for warning in ignored_file_warnings(file):
            log.warning("%s", warning)
        contents = read_contents(file)  # the file is read only once, as it may be a pipe
        checked = load(file, overrides, portable=portable, need_camera=True, contents=contents)
        for note in overridden_figures(file_layers(file, [], contents)):
            log.info("%s", note)
        _check_classes(checked)
        _note_unchecked_labels(checked)
    except ConfigError as error:
        if as_json:
            emit_json({"valid": False, "errors": [_problem_as_json(problem) for problem in error.problems]})
        raise
    if as_json:
        emit_json({"valid": True, "errors": []})
    else:
        emit(f"The configuration is valid. Cameras: {', '.join(checked.cameras) or 'unknown'}")


@config.command()
@json_option
@common_options
def show(as_json: bool) -> None:
    """Print the merged values, without secrets. ${NAME} and !file stay as written."""
    file, overrides = prepare_config()
    contents = read_contents(file)  # the file is read only once, as it may be a pipe
    layer = find_page_layer(file, overrides, contents)
    loaded = load(file, overrides, check_files=False, contents=contents, page_layer=layer)
    values = as_written(loaded, merged_layers(file, overrides, [], contents, layer))
    if as_json:
        emit_json(values)
    else:
        emit(with_comments(to_yaml(values), saved_figure_comments(loaded, layer.path)).rstrip())


@config.command()
@click.option("--reset", is_flag=True, help="Drop them after printing them, so that the files' figures apply.")
@json_option
@common_options
def figures(reset: bool, as_json: bool) -> None:
    """Print the figures that the page has saved, as YAML for a new file in edge.yaml.d."""
    from edge.tools.saved_figures import SavedFigures

    saved = SavedFigures(*prepare_config())
    if saved.layer.problem and not reset:
        raise UserError(saved.layer.problem)
    if reset:
        saved.check_can_be_dropped()
    for figure in saved.not_in_force():
        log.warning("saved, but left out since the files lack its camera or override it: %s", figure.as_text())

    values = saved.as_drop_in()
    if as_json:
        emit_json(values)
    elif values:
        emit(to_compact_yaml(values).rstrip())

    if not (saved.layer.figures or saved.layer.problem):
        log.info("the page has saved no figures in %s", saved.layer.path.parent)
    elif reset:
        saved.drop()
        log.info("the saved figures are dropped")


@config.command()
@click.option("--json", is_flag=True, expose_value=False, hidden=True)
@common_options
def schema() -> None:
    """Print the configuration's JSON Schema, for editors."""
    emit_json(json_schema())


@config.command()
@common_options
def example() -> None:
    """Print a commented configuration file to start from."""
    emit((DATA_FOLDER / "config/edge.yaml").read_text(encoding="utf-8").rstrip())
