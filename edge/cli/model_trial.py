"""`edge model try`: compares the plausible ways to prepare a model's pictures."""

import itertools
import os
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Dict, List, Optional, Sequence, Union

import click

from edge.cli.config_loading import prepare_config
from edge.cli.flags import common_options, json_option, naming_flag
from edge.cli.installed_service import become_service_user
from edge.cli.output import emit, emit_json, emit_table, output_file, result_stream
from edge.config.layers import read_contents
from edge.config.load import load, override
from edge.config.options import Config, ModelConfig
from edge.core.errors import EdgeError, UserError

if TYPE_CHECKING:
    from edge.tools.model_trial.text import TrialText

_SHEET_SUFFIXES = (".jpg", ".jpeg", ".png")


@click.command("try")
@click.argument("name", metavar="M")
@click.argument("inputs", metavar="PICTURES...", nargs=-1, required=True)
@click.option("--labels", metavar="a,b,...|FILE", help="The names of the model's classes, in its order.")
@click.option(
    "--sheet",
    metavar="FILE",
    type=Path,
    help="Save the contact sheet in this .jpg or .png file. Default: model-try.jpg, numbered if that is taken.",
)
@click.option(
    "--seconds",
    type=click.FloatRange(0, 3600),
    default=60,
    show_default=True,
    help="Take no further picture after this long.",
)
@json_option
@common_options
def try_model(
    name: str, inputs: Sequence[str], labels: Optional[str], sheet: Optional[Path], seconds: float, as_json: bool
) -> None:
    """Run a model on pictures with each plausible preprocessing, and print the options of the best.

    For a classifier, put the pictures in a folder for each label, and name the folder that holds those.
    """
    from edge.tools.model_trial.best_options import best_options
    from edge.tools.model_trial.report import trial_report
    from edge.tools.model_trial.samples import SamplePictures
    from edge.tools.model_trial.sheet import contact_sheet
    from edge.tools.model_trial.text import TrialText
    from edge.tools.model_trial.trial import ModelTrial
    from edge.tools.model_trial.verdict import judge

    sheet = sheet or _unused_sheet_path()
    if sheet.suffix.lower() not in _SHEET_SUFFIXES:
        raise UserError(f"--sheet makes a JPEG or a PNG; name it {sheet.stem or 'sheet'}.jpg")
    result_stream()  # reserves standard output before any reader is loaded
    samples = SamplePictures(inputs)
    if sheet.exists() and any(sheet.samefile(path) for path in samples.paths if path.exists()):
        raise UserError(f"--sheet {sheet} is one of the pictures; choose another file")
    with ExitStack() as resources:
        with naming_flag("--sheet"):
            write_sheet = resources.enter_context(output_file(sheet))
        config = _load_trial_config(name, labels)
        outcome = ModelTrial(config).run(samples, seconds)
        verdict = judge(outcome)
        text = TrialText(outcome, verdict)
        content = contact_sheet(outcome, text, sheet.suffix.lower())
        try:
            write_sheet(content)
            resources.close()  # a full disk may show only now
        except OSError as error:
            raise EdgeError(
                f"cannot write {sheet}: {error.strerror}; free some space, or name another with --sheet"
            ) from None

    options = best_options(config, outcome, verdict)
    if as_json:
        emit_json(trial_report(outcome, verdict, options, str(sheet)))
    else:
        _print_trial(text, options, sheet)
    if samples.files.errors:
        click.get_current_context().exit(UserError.exit_status)


def _unused_sheet_path() -> Path:
    numbered = (f"model-try-{number}.jpg" for number in itertools.count(2))
    return next(Path(name) for name in itertools.chain(["model-try.jpg"], numbered) if not os.path.lexists(name))


def _load_trial_config(name: str, labels: Optional[str]) -> Config:
    """Loads a configuration whose `model` has what the flags and the file say about this model, and about no other."""
    from edge.inference.classifiers import config_of_classifier

    file, flags = prepare_config(name)
    _, settings = prepare_config()
    if labels is not None:
        flags.append(override("--labels", {"model": {"labels": _labels_or_their_file(labels)}}))
    contents = read_contents(file)  # the file is read only once, as it may be a pipe
    configured = load(file, settings, check_files=False, contents=contents)
    source = load(file, flags, check_files=False, contents=contents).model.source

    layers = []
    classifier = next((name for name, each in configured.classifiers.items() if each.source == source), None)
    if classifier or configured.model.source not in (source, ModelConfig().source):
        layers.append(override("--model", {"model": None}))
    if classifier:
        own = config_of_classifier(configured, classifier).model
        size = configured.classifiers[classifier].input_size
        options = {
            "family": own.family,
            "labels": own.labels,
            "input_size": ModelConfig.declarations()["input_size"].kind.show(size),
            "preprocess": vars(own.preprocess),
        }
        layers.append(override("--model", {"model": options}))
    config = load(file, [*layers, *flags], check_files=False, contents=contents)
    become_service_user(file)
    return config


def _labels_or_their_file(text: str) -> Union[str, List[str]]:
    """Tells a list from a file's path. A single word without a suffix is the label of a model with one class."""
    if os.path.isfile(text) or ("," not in text and ("/" in text or "." in text)):
        return text
    return [name.strip() for name in text.strip("[]").split(",")]


def _print_trial(text: "TrialText", options: Dict[str, str], sheet: Path) -> None:
    emit(f"{text.title()}\n")
    for table in (text.legend_table(), text.candidates_table(), text.side_by_side_table()):
        emit_table(table)
        emit("")
    for line in text.conclusion():
        emit(line)
    emit(f"The contact sheet is {sheet}.")
    if "classifiers" in options:
        emit(f"\n# To run it on the objects that a detector finds:\n{options['classifiers']}")
        emit("# Or to run it on whole frames:")
    elif options:
        emit("")
    if options:
        emit(options["model"].rstrip())
