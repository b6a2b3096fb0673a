"""A message quotes only the start of a long value."""

import copy
from pathlib import Path

import pytest
import yaml

from edge.config.load import load, override
from edge.config.tree import ConfigError
from edge.util.quoting import quoted

EVERYTHING = yaml.load(Path(__file__).with_name("everything.yaml").read_text("utf-8"), Loader=yaml.BaseLoader)


def paths_of_values(value, path=()):
    if isinstance(value, dict):
        for key, item in value.items():
            yield from paths_of_values(item, (*path, key))
    elif isinstance(value, list) and value:
        yield from paths_of_values(value[0], (*path, 0))
    else:
        yield path


def with_value_at(path, value):
    settings = copy.deepcopy(EVERYTHING)
    parent = settings
    for key in path[:-1]:
        parent = parent[key]
    parent[path[-1]] = value
    return settings


@pytest.mark.parametrize("value", ["x" * 5000, "9" * 5000], ids=["letters", "digits"])
def test_no_option_quotes_a_long_value_whole(value):
    problems = []
    for path in paths_of_values(EVERYTHING):
        try:
            load(None, [override("--set", with_value_at(path, value))])
        except ConfigError as error:
            # Another section's message may list the value among its choices.
            problems += [problem for problem in error.problems if problem.key.startswith(path[0])]
    assert sum(f"{value[:100]}..." in problem.message for problem in problems) > 50
    assert [problem.key for problem in problems if value[:101] in problem.message] == []


def test_an_unknown_key_is_cut_too(faults):
    ((_, key, _),) = faults(f"detection: {{{'x' * 900}: 1}}")
    assert key == f"detection.{'x' * 100}..."


def test_a_password_is_masked_before_the_cut():
    assert "hunter" not in quoted("x" * 80 + " rtsp://me:hunter2hunter2@192.0.2.1/main")
