"""`edge detect` and `edge replay`: run the model on pictures and videos, without the daemon."""

import time
from pathlib import Path
from typing import Optional, Sequence, Union

import click

from edge.cli.config_loading import load_config
from edge.cli.flags import common_options, model_option, naming_flag
from edge.cli.output import quiet_if_pipe_closes, result_stream
from edge.core.errors import UserError
from edge.store.intervals import DEFAULT_EVERY, parse_every, parse_moment
from edge.tools.replay.name_dates import NamePattern


@click.command()
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
@model_option
@click.option("--annotate", metavar="DIR", type=Path, help="Save every frame in DIR, with its boxes drawn in.")
@common_options
def detect(inputs: Sequence[str], model: Optional[str], annotate: Optional[Path]) -> None:
    """Print a record for every frame of pictures, folders or videos."""
    config = load_config(model, writes=True, check_files=False)

    from edge.tools.detect import detect_files
    from edge.tools.input_files import InputFiles

    files = InputFiles(inputs)
    with quiet_if_pipe_closes():
        detect_files(config, files, result_stream(), annotate)
    if files.errors:
        click.get_current_context().exit(UserError.exit_status)


@click.command()
@click.argument("videos", metavar="VIDEO...", nargs=-1, required=True)
@click.option("--camera", metavar="NAME", help="Use this camera's zones and lines. Needed if there are several.")
@model_option
@click.option("--start", metavar="TIME", help="When the first frame was taken, as '2026-03-01 09:30'.")
@click.option("--start-from-name", metavar="PATTERN", help="Date each file by its name, as 'front_%Y%m%d_%H%M%S'.")
@click.option("--counts", is_flag=True, help="Print the CSV of `edge counts` instead of the events.")
@click.option(
    "--routes", is_flag=True, help="With --counts: count the routes, with their speeds, instead of the lines."
)
@click.option("--every", metavar="D", help=f"With --counts: the length of an interval. Default: {DEFAULT_EVERY}.")
@click.option("--json", "as_json", is_flag=True, help="With --counts: print JSON.")
@click.option("--frames", is_flag=True, help="Also print a record for every frame that the model runs on.")
@click.option("--plugins", is_flag=True, help="Also run the plug-ins. They act for real.")
@click.option(
    "--annotate",
    metavar="FILE",
    type=Path,
    help="Write an .mp4 or .avi with tracks, zones, lines, counts and close-ups.",
)
@common_options
def replay(
    videos: Sequence[str],
    camera: Optional[str],
    model: Optional[str],
    start: Optional[str],
    start_from_name: Optional[str],
    counts: bool,
    routes: bool,
    every: Optional[str],
    as_json: bool,
    frames: bool,
    plugins: bool,
    annotate: Optional[Path],
) -> None:
    """Print the events or counts that a camera's rules find in videos. Nothing is stored or sent."""
    for flag, is_given in (("--routes", routes), ("--every", every is not None), ("--json", as_json)):
        if is_given and not counts:
            raise UserError(f"{flag} is an option of the counts; add --counts")
    if counts and frames:
        raise UserError("--counts prints a table instead of records, so --frames cannot go with it; leave one out")
    dating = _parse_dating(start, start_from_name)
    with naming_flag("--every"):
        length = parse_every(DEFAULT_EVERY if every is None else every)
    config = load_config(model, writes=True, check_files=False)

    from edge.tools.replay.counts import CountOptions
    from edge.tools.replay.run import replay_video

    count_options = CountOptions(length, routes, as_json) if counts else None
    with quiet_if_pipe_closes():
        replay_video(config, videos, camera, result_stream(), frames, annotate, dating, count_options, plugins)


def _parse_dating(start: Optional[str], pattern: Optional[str]) -> Union[float, NamePattern, None]:
    if start is not None and pattern is not None:
        raise UserError("--start and --start-from-name both date the first file; leave one out")
    if start is not None:
        with naming_flag("--start"):
            return parse_moment(start, time.time())
    if pattern is not None:
        with naming_flag("--start-from-name"):
            return NamePattern(pattern)
    return None
