"""Writes the options of a trial's best candidate as YAML that can be pasted into a configuration."""

import re
from typing import Any, Dict, List

import yaml

from edge.config.options import Config, ModelConfig
from edge.config.options.classifiers import ClassifierConfig
from edge.config.sections import show_optional
from edge.tools.model_trial.trial import TrialResults
from edge.tools.model_trial.verdict import TrialFinding, TrialVerdict

_OPTIONS_THAT_CHANGE_RESULTS = ("family", "head", "anchors", "labels", "input_size", "inputs")
_CHOSEN_OPTIONS = ("color", "mean", "std", "resize")
_ADDRESS_LEFT_OUT = "<the model's address>"


class _ListsInLineDumper(yaml.SafeDumper):
    def represent_list_in_line(self, items: List[Any]) -> yaml.Node:
        holds_mappings = any(isinstance(item, dict) for item in items)
        return self.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=not holds_mappings)

    def ignore_aliases(self, data: Any) -> bool:
        return True


_ListsInLineDumper.add_representer(list, _ListsInLineDumper.represent_list_in_line)


def best_options(config: Config, outcome: TrialResults, verdict: TrialVerdict) -> Dict[str, str]:
    """Returns the YAML for `model`, and for a classifier also that for `classifiers`, or none if nothing was found."""
    if verdict.finding == TrialFinding.NOTHING:
        return {}
    options = _given_options(config.model)
    if verdict.best.candidate.needs_family:
        options["family"] = verdict.best.candidate.layout.family
    options["preprocess"] = _preprocess_options(config.model, verdict)
    sections: Dict[str, Any] = {"model": options}
    if not outcome.located:
        own_options = {name: value for name, value in options.items() if name in ClassifierConfig.declarations()}
        if verdict.best.candidate.is_default and config.model.preprocess.resize is None:
            # Left to itself, edge widens a crop so that `resize: crop` takes nothing off the object.
            own_options["preprocess"] = {key: value for key, value in options["preprocess"].items() if key != "resize"}
        sections["classifiers"] = {_classifier_name(config, outcome): own_options}
    return {name: _with_guesses_marked(_as_yaml({name: section}), verdict) for name, section in sections.items()}


def _with_guesses_marked(text: str, verdict: TrialVerdict) -> str:
    """Adds a comment to each option that is a guess, so that the warning lasts when the lines are pasted."""
    if verdict.finding == TrialFinding.GUESS:
        guessed = "family|preprocess" if verdict.best.candidate.needs_family else "preprocess"
    elif verdict.resize_is_guessed:
        guessed = "resize"
    else:
        return text
    return re.sub(rf"^ +(?:{guessed}):(?: \S+)?$", r"\g<0>    # a guess", text, flags=re.MULTILINE)


def _as_yaml(values: Dict[str, Any]) -> str:
    return yaml.dump(values, Dumper=_ListsInLineDumper, sort_keys=False, allow_unicode=True, width=120)


def _given_options(model: ModelConfig) -> Dict[str, Any]:
    """Returns the model's source, and those of the user's options that the trial's results depend on."""
    declarations = ModelConfig.declarations()
    is_address = model.source.startswith("http")  # which may hold a secret
    options = {"source": _ADDRESS_LEFT_OUT if is_address else model.source}
    for name in _OPTIONS_THAT_CHANGE_RESULTS:
        value = getattr(model, name)
        if value != declarations[name].default:
            options[name] = show_optional(declarations[name].kind, value)
    return options


def _preprocess_options(model: ModelConfig, verdict: TrialVerdict) -> Dict[str, Any]:
    candidate = verdict.best.candidate
    chosen = list(_CHOSEN_OPTIONS)
    if not candidate.layout.head.located:
        chosen.append("interpolation")  # its default differs between `model` and `classifiers`
    elif candidate.preprocessing.resize != "stretch":
        chosen.append("pad")  # without a family, its default depends on `std`
    options = {}
    for name, value in candidate.preprocessing._asdict().items():
        if name in chosen or getattr(model.preprocess, name) is not None:
            options[name] = one_or_each(value) if name in ("mean", "std") else value
    return options


def one_or_each(values: Any) -> Any:
    """Returns one number if the channels are alike, and whole numbers without a fraction."""
    numbers = [int(value) if value == int(value) else value for value in values]
    return numbers[0] if len(set(numbers)) == 1 else numbers


def _classifier_name(config: Config, outcome: TrialResults) -> str:
    """Returns the name of the configured classifier with this file, or else one made from the file's name."""
    for name, classifier in config.classifiers.items():
        if classifier.source == config.model.source:
            return str(name)
    return re.sub(r"[^a-z0-9_]+", "-", outcome.model_name.lower()).strip("-")[:32] or "kind"
