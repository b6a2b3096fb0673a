"""Tells the installer whether this release would refuse a configured model, while the old release still runs.

scripts/install runs `python -m edge.cli.upgrade_check CONFIG MODELS` as root. CONFIG is the configuration that is to
be used, and MODELS is the folder of models. Either may have a staged successor, as scripts/staging.sh makes them.
The exit status is 2 for a refusal. Any other failure says nothing about the models.
"""

import logging
import os
import sys
from functools import partial
from pathlib import Path

from edge.cli.installed_service import become_service_user
from edge.config.environment import read_environment
from edge.config.layers import merged_layers, only_sections
from edge.config.load import load
from edge.config.options import Config
from edge.config.tree import ConfigError
from edge.core.errors import UserError
from edge.util.memory import be_killed_first

# The others may need secrets or files that only the service has.
_SECTIONS = ("model", "classifiers", "detection", "paths", "board")


def _staged(folder: Path) -> Path:
    return folder.with_name(f"{folder.name}.next")


def _place_before_the_switch(config_folder: Path, models: Path, path: Path) -> Path:
    """Returns where the file lies now that will be at `path` once the new release is in service."""
    if config_folder in path.parents and _staged(config_folder).is_dir():
        return _staged(config_folder) / path.relative_to(config_folder)
    if path.parent == models and os.path.exists(_staged(models) / path.name):
        return _staged(models) / path.name
    return path


def _load_model_options(file: Path, models: Path) -> Config:
    """Loads the sections that concern models, with the service's variables and its cache."""
    os.environ["HOME"] = str(models.parent)
    os.environ.update(read_environment(file.with_name("environment")))
    sections = only_sections(merged_layers(file, [], []), *_SECTIONS)
    os.environ["XDG_CACHE_HOME"] = str(models.parents[1])  # a staged file is not the system's, so this is its default
    return load(file, [sections], check_files=False, contents=())


def main(final_file: Path, models: Path) -> int:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("edge").setLevel(logging.INFO)
    be_killed_first()
    locate = partial(_place_before_the_switch, final_file.parent, models)
    try:
        config = _load_model_options(locate(final_file), models)
    except ConfigError as error:
        print(error, file=sys.stderr)
        return 1
    become_service_user(final_file)

    from edge.tools.model_check import model_refusals

    refusals = model_refusals(config, locate)
    for refusal in refusals:
        print(f"\n{refusal}\n", file=sys.stderr)  # not indented as errors are, so that its lines can be pasted
    return UserError.exit_status if refusals else 0


if __name__ == "__main__":
    sys.exit(main(*map(Path, sys.argv[1:])))
