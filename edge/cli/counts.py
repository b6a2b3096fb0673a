"""`edge counts`: prints the stored counts of lines and routes."""

import logging
import time
from contextlib import suppress
from pathlib import Path
from typing import Optional

import click

from edge.cli.config_loading import load_config
from edge.cli.flags import common_options, json_option, naming_flag
from edge.cli.output import quiet_if_pipe_closes, result_stream
from edge.cli.stored import find_store
from edge.config.options import Config
from edge.core.errors import UserError
from edge.health.status_file import read_status
from edge.store.count_formats import write_counts
from edge.store.counts import LineCounts, RouteCounts, StoredCounts
from edge.store.intervals import DEFAULT_EVERY, DEFAULT_SINCE, parse_every, parse_moment
from edge.store.watched_time import UnsavedCoverage, unsaved_coverage

log = logging.getLogger(__name__)


@click.command()
@click.option("--routes", is_flag=True, help="Count the routes, with their speeds, instead of the lines.")
@click.option(
    "--every", default=DEFAULT_EVERY, show_default=True, metavar="D", help="The length of an interval, up to 1d."
)
@click.option(
    "--since", default=DEFAULT_SINCE, show_default=True, metavar="T", help="2026-03-01 [09:30], today, or 7d ago as 7d."
)
@click.option("--until", metavar="T", help="Likewise. Default: now.")
@json_option
@common_options
def counts(routes: bool, every: str, since: str, until: Optional[str], as_json: bool) -> None:
    """Print the counts of each line or route per interval of local time, as CSV."""
    now = time.time()
    with naming_flag("--every"):
        length = parse_every(every)
    with naming_flag("--since"):
        start = parse_moment(since, now)
    with naming_flag("--until"):
        end = now if until is None else parse_moment(until, now)
    if start >= end:
        raise UserError(f"--since is not before {'--until' if until else 'now'}; give an earlier time")

    config = load_config(writes=True, check_files=False)
    store = find_store(config.paths.state)
    unsaved = _unsaved_coverage(config, store, now)  # before the store is read, as it may be saved meanwhile
    stored = RouteCounts(start, end, length) if routes else LineCounts(start, end, length)
    stored.read_file(store)
    _warn_of_unsynced_clocks(stored)

    rows = stored.rows(config.cameras, unsaved.spans, unsaved.known_to)
    with quiet_if_pipe_closes():
        write_counts(rows, stored.columns, as_json, result_stream())


def _unsaved_coverage(config: Config, store: Path, now: float) -> UnsavedCoverage:
    with suppress(OSError, ValueError, LookupError, TypeError):
        status = read_status(config.paths.runtime)
        if status and status["outputs"]["store"]["path"] == str(store):
            return unsaved_coverage(status, now)
    return UnsavedCoverage([], known_to=now)


def _warn_of_unsynced_clocks(stored: StoredCounts) -> None:
    if stored.unsynced_within:
        log.warning(
            "%d of these %s were timed by a clock that was not synchronised; see clock_synced",
            stored.unsynced_within,
            stored.what_is_counted,
        )
    if stored.unsynced_outside:
        log.warning(
            "%d %s outside this period were timed by a clock that was not synchronised, and may belong in it",
            stored.unsynced_outside,
            stored.what_is_counted,
        )
