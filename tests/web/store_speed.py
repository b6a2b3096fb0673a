"""How fast counts and history come from a full store, and what they cost the daemon.

    python -m tests.web.store_speed [ROUNDS [CAMERA_FPS]]

A real daemon runs on each store, with a walker who keeps crossing a line. Periods with and without requests alternate.
"""

import os
import sys
import tempfile
import threading
import time
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from edge.core.timestamps import parse_timestamp
from edge.store.file import open_to_read, parse_record
from edge.store.tables import last_event_number
from tests.helpers import status, until, write_video
from tests.walker import save_walker, walker_at
from tests.web import full_stores
from tests.web.conftest import http_request, http_site, url

PERIOD = 4  # seconds that one measurement takes
REPEATS = 7  # of each request that is timed
PAGE_REQUESTS = [
    "/page/counts/today",
    "/page/counts/summary",
    "/page/counts/chart?by=hour",
    "/page/counts/chart?by=day",
]
COUNT_REQUESTS = [
    "/counts",
    "/counts?format=csv&since=30d&every=1h",
    "/counts?format=csv&since=30d&every=1d&routes",
    "/counts?format=csv&since=17d",  # nearly the most rows that an answer may have
    "/counts?format=csv&since=366d&every=1d",
    "/counts?format=csv&since=366d&every=1d&routes",
    "/counts?since=366d&every=1h",  # refused for its size
]
HISTORY_REQUESTS = [
    "/page/events?order=newest&limit=50",
    "/events",
    # Each of these has to search the whole store.
    "/page/events?order=newest&limit=3&type=alert",
    "/page/events?order=newest&limit=50&until=2001-01-01",
    "/events?label=giraffe",
    "/events?camera=b",
    "/events?camera=a&label=person&until=2001-01-01",
    f"/page/event/{full_stores.RUN}-1",
]
REQUESTS = PAGE_REQUESTS + COUNT_REQUESTS + HISTORY_REQUESTS


def timed_request(path, at):
    """Returns the seconds until the whole answer is there, its status and its size."""
    began = time.monotonic()
    response = http_request(path, at=at)
    size = len(response.read())
    return time.monotonic() - began, response.status, size


def print_request_times():
    for path in REQUESTS:
        seconds, statuses, sizes = zip(*(timed_request(path, url()) for _ in range(REPEATS)))
        print(
            f"  {1000 * np.median(seconds):5.0f} ms, at worst {1000 * max(seconds):5.0f};",
            f"{max(statuses)}, {max(sizes) / 1000:5.0f} kB: {path}",
            flush=True,
        )


@contextmanager
def requesting(paths, pause):
    """Makes these requests over and over, with a pause after each round."""
    stop = threading.Event()
    at = url()

    def ask():
        while True:
            for path in paths:
                timed_request(path, at)
            if stop.wait(pause):
                return

    thread = threading.Thread(target=ask)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def measure_period(store):
    """Returns the detections a second, each new event's seconds from its frame to its commit, and the log's size."""
    first = status()
    deadline = time.monotonic() + PERIOD
    delays = []
    with closing(open_to_read(store)) as db:
        seen = last_event_number(db)
        while time.monotonic() < deadline:
            for number, record in db.execute("SELECT number, record FROM events WHERE number > ?", (seen,)).fetchall():
                delays.append(time.time() - parse_timestamp(parse_record(record)["time"]))
                seen = number
            time.sleep(0.003)
    last = status()
    detected = last["cameras"]["a"]["detected"] - first["cameras"]["a"]["detected"]
    return detected / (last["monotonic"] - first["monotonic"]), delays, os.path.getsize(f"{store}-wal")


def print_costs(store, rounds):
    loads = {
        "no requests": ([], PERIOD),
        "the page's counts every 2 s": (PAGE_REQUESTS, 2),
        "all of the above without a pause": (REQUESTS, 0),
    }
    results = {name: [] for name in loads}
    for _ in range(rounds):
        for name, load in loads.items():
            with requesting(*load):
                time.sleep(1)  # the status is up to a second old
                results[name].append(measure_period(store))
    for name, periods in results.items():
        rates, delays, log_sizes = zip(*periods)
        milliseconds = 1000 * np.concatenate(delays)
        if not len(milliseconds):
            sys.exit(f"{name}: no event was stored; the machine is too busy to measure on")
        print(
            f"  {name}: {np.mean(rates):.1f} fps ({min(rates):.1f} to {max(rates):.1f});",
            f"{len(milliseconds)} events stored after {np.median(milliseconds):.0f} ms,",
            f"at worst {milliseconds.max():.0f}; write-ahead log {max(log_sizes) / 1000:.0f} kB",
            flush=True,
        )


def walking_site(folder, fps):
    site = http_site(folder)
    there = [55] * 16 + [*range(55, 73)] + [73] * 16
    write_video(folder / "walk.avi", [walker_at(x) for x in (there + there[::-1]) * 10])
    lines = {"door": {"points": [[0.5, 1], [0.5, 0]]}, "gate": {"points": [[0.9, 1], [0.9, 0]]}}
    routes = {full_stores.ROUTE: {"from": "door", "to": "gate", "distance": "9m"}}
    site.save(
        cameras={"a": {"source": "walk.avi", "loop": True, "fps": fps, "lines": lines, "routes": routes}},
        model={"source": str(save_walker(folder / "walker.onnx")), "labels": ["person"], "family": "yolox"},
        outputs={"store": {"max_size": "55MB"}},  # so that the cap does not empty it while it is measured
    )
    return site


def measure(build, rounds, fps):
    with tempfile.TemporaryDirectory() as name:
        os.environ.update({f"XDG_{kind}": f"{name}/{kind}" for kind in ("STATE_HOME", "CACHE_HOME", "RUNTIME_DIR")})
        store = Path(name, "STATE_HOME/edge/events.db")
        build(store)
        with closing(open_to_read(store)) as db:
            rows = {
                table: db.execute(f"SELECT count(*) FROM {table}").fetchone()[0]
                for table in ("events", "counts", "route_counts")
            }
        print(f"{build.__name__}: {store.stat().st_size / 1e6:.1f} MB, rows {rows}", flush=True)
        with walking_site(Path(name), fps).start(run_seconds=0.01) as daemon:
            until(lambda: status().get("detect_fps") and status()["uptime_seconds"] > 5, 300)
            until(lambda: not status()["outputs"]["store"]["waiting"], 300)  # it checks the store first
            print_request_times()
            print_costs(store, rounds)
            print(f"  load {os.getloadavg()[0]:.1f}")
            daemon.stop()


def main(rounds=5, fps=120):
    os.environ["PYTHONPATH"] = os.getcwd()
    for build in (full_stores.full_of_events, full_stores.full_of_counts):
        measure(build, int(rounds), int(fps))


if __name__ == "__main__":
    main(*sys.argv[1:])
