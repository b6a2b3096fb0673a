"""`edge events`: prints the stored events."""

import logging
import select
import time
from contextlib import suppress
from typing import Collection, Optional, Sequence

import click

from edge.cli.config_loading import load_config
from edge.cli.flags import common_options
from edge.cli.output import quiet_if_pipe_closes, result_stream
from edge.cli.stored import find_store, is_missing_or_empty
from edge.core.errors import EdgeError, UserError, suggest
from edge.store import file
from edge.store.event_filter import EventOptions, parse_filter
from edge.store.event_reader import EventReader
from edge.util.quoting import quoted

log = logging.getLogger(__name__)

_POLL_MILLISECONDS = 250
_REPORT_FAILURE_AFTER = 8  # polls in a row. While the store is being replaced, a read or two may fail


@click.command()
@click.option("--since", metavar="T", help="2026-03-01 [09:30], today, or 7d ago as 7d. Default: the oldest event.")
@click.option("--until", metavar="T", help="Likewise. Default: the newest event.")
@click.option("--camera", "cameras", multiple=True, metavar="C", help="Only this camera's events. May be repeated.")
@click.option("--type", "types", multiple=True, metavar="T", help="Only this type, such as alert. May be repeated.")
@click.option("--label", "labels", multiple=True, metavar="L", help="Only this label, such as car. May be repeated.")
@click.option("-f", "--follow", is_flag=True, help="Go on to print new events as they are stored.")
@common_options
def events(
    since: Optional[str],
    until: Optional[str],
    cameras: Sequence[str],
    types: Sequence[str],
    labels: Sequence[str],
    follow: bool,
) -> None:
    """Print the stored events, one JSON record a line."""
    if follow and until is not None:
        raise UserError("--follow has no end, so it does not go with --until; leave one of them out")
    wanted = parse_filter(EventOptions(since, until, cameras, types, labels), time.time(), prefix="--")

    config = load_config(writes=True, check_files=False)
    state = config.paths.state
    if follow and is_missing_or_empty(state / file.NAME):
        log.warning("nothing is stored in %s yet; waiting for edge to run", state)
    else:
        find_store(state)

    reader = EventReader(state, wanted)
    with suppress(BrokenPipeError), quiet_if_pipe_closes():  # a reader's end is the usual end of --follow
        if not _print_new(reader):
            _warn_of_unknown_cameras(wanted.cameras, config.cameras)
        if follow:
            _follow(reader)


def _print_new(reader: EventReader) -> int:
    """Prints the records that have not been printed yet, and returns how many there were."""
    stream = result_stream()
    printed = 0
    try:
        for record in reader.read_new():
            stream.write(record + b"\n")
            printed += 1
    finally:
        stream.flush()
    return printed


def _warn_of_unknown_cameras(names: Collection[str], configured: Collection[str]) -> None:
    """Such a name is no error, since the store may have the events of a camera that was removed."""
    for name in names:
        if name not in configured:
            remedy = suggest(name, configured) if configured else "name the configuration with -c"
            log.warning("--camera: there is no camera %s; %s", quoted(name), remedy)


def _follow(reader: EventReader) -> None:
    """Prints new records until the program that reads them has gone. It outlasts a store that cannot be read."""
    hang_up = select.poll()
    hang_up.register(result_stream(), select.POLLERR | select.POLLHUP)
    failures = 0
    while not hang_up.poll(_POLL_MILLISECONDS):
        try:
            _print_new(reader)
            failures = 0
        except EdgeError as error:
            failures += 1
            if failures == _REPORT_FAILURE_AFTER:
                log.warning("%s", error)
