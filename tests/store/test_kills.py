"""Kills and outages. Run as a program, this file is the process that is killed."""

import calendar
import itertools
import json
import random
import re
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest

from tests.helpers import edge, until
from tests.outputs.notify_rigs import Phone, alert, picture
from tests.outputs.rigs import DispatcherRig, query

LONG_AGO = 1767225600  # 2026-01-01, so that no alert falls into an hour that daylight saving repeats


def produce(state, outputs, per_second, first_alert_at):
    """Publishes crossings and alerts. Each alert has a second of its own in the past, by which messages name it."""
    unit = DispatcherRig(Path(state), **json.loads(outputs))
    print(flush=True)
    for second in itertools.count(int(first_alert_at)):
        unit.cross(range(4), direction=random.choice(["in", "out"]))
        unit.publish([alert(at=second, shown=picture())])
        time.sleep(5 / float(per_second))


def first_arrivals(records):
    return list({json.dumps(record): record for record in list(records)}.values())


def alerts_told(messages, stored_times):
    """Returns the times of the alerts that messages tell of, alone or in a summary."""
    told = []
    for message in list(messages):
        dates = re.findall(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d", message.text)
        times = [time.mktime(time.strptime(date, "%Y-%m-%d %H:%M:%S")) for date in dates]
        covered = [second for second in stored_times if times[0] <= second <= times[-1]]
        summary = re.match(r"Summary of (\d+)", message.title)
        assert len(covered) == (int(summary.group(1)) if summary else 1)
        told += covered
    return told


@pytest.fixture
def phones():
    """The first always works, and the second has outages."""
    made = [Phone().start(), Phone().start()]
    yield made
    for phone in made:
        phone.stop()


@pytest.mark.parametrize("events, kills", [(300, 4), pytest.param(10_000, 50, marks=pytest.mark.long)])
def test_every_stored_event_arrives_in_order(tmp_path, broker, receiver, phones, events, kills):
    randomness = random.Random(kills)
    state = tmp_path / "state/edge"
    durable = ("persistence true", f"persistence_location {tmp_path}/")
    listener = broker.start(*durable).listen(name="durable")
    outputs = {"mqtt": {"url": broker.url}, "webhook": {"url": receiver.start().url}, "jsonl": {"path": "out"}}
    outputs["notify"] = {"url": [phone.url for phone in phones]}
    command = [sys.executable, "-m", __name__, str(state), json.dumps(outputs), "500"]
    killed = 0
    while killed < kills or query(state / "events.db", "SELECT count(*) FROM events")[0][0] < events:
        with subprocess.Popen([*command, str(LONG_AGO + killed * 10_000)], stdout=subprocess.PIPE) as producer:
            try:
                assert producer.stdout.readline()
                time.sleep(randomness.uniform(0, 0.4))
                if killed % 5 == 1:
                    broker.stop()
                elif killed % 5 == 3:
                    broker.start(*durable)
                if killed % 4 == 2:
                    receiver.stop()
                elif killed % 4 == 3:
                    receiver.start()
                if killed % 3 == 0:
                    phones[1].stop()
                elif killed % 3 == 2:
                    phones[1].start()
                time.sleep(randomness.uniform(0, 0.4))
            finally:
                producer.kill()
        killed += 1
    if broker.process.poll() is not None:
        broker.start(*durable)
    if not receiver.server:
        receiver.start()
    if not phones[1].server:
        phones[1].start()

    with DispatcherRig(state, **outputs) as unit:
        stored = [json.loads(record) for (record,) in query(unit.store, "SELECT record FROM events ORDER BY number")]
        until(lambda: listener.json("edge/gate/events") == stored[-1], 600)
        until(lambda: receiver.accepted[-1:] == stored[-1:], 600)
        for name in ("mqtt", "webhook", "jsonl", "notify.1", "notify.2"):
            unit.until(name, waiting=0, lost=0)
    lines = []
    for line in (state / "out").read_text().splitlines():
        with suppress(ValueError):  # a kill may tear one, which is then written again
            lines.append(json.loads(line))
    arrivals = [len(listener.events), len(receiver.accepted), len(lines)]
    print(f"{len(stored)} events, {killed} kills; arrivals: {arrivals}")
    assert len({record["id"] for record in stored}) == len(stored) >= events
    for arrived in (listener.events, receiver.accepted, lines):
        assert first_arrivals(arrived) == stored
    alerts = [record for record in stored if record["type"] == "alert"]
    alert_times = [calendar.timegm(time.strptime(record["time"], "%Y-%m-%dT%H:%M:%S.000Z")) for record in alerts]
    for phone in phones:
        told = alerts_told(phone.messages, alert_times)
        with_picture = sum(bool(message.jpeg) for message in phone.messages)
        print(
            f"{len(alerts)} alerts, told {len(told)} times in {len(phone.messages)} messages, {with_picture} pictures"
        )
        assert list(dict.fromkeys(told)) == alert_times and with_picture
    directions = Counter(record["direction"] for record in stored if record["type"] == "line_crossed")
    rows = json.loads(edge("counts", "--json").out)
    assert {direction: sum(row[direction] for row in rows) for direction in directions} == directions
    assert listener.json("edge/gate/cameras/front/lines/door") == directions


if __name__ == "__main__":
    produce(*sys.argv[1:])
