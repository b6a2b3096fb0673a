"""Seeded scenes with an unreliable classifier, edits, gaps and restarts."""

import random

import pytest

from tests.scene.attributes.rig import HELMET, classifying, worker

BARE = {"attributes": {"helmet": "bare"}, "cooldown": 0}
ALERTS = {
    "yard": {**BARE, "zone": "yard"},
    "door": {**BARE, "line": "door"},
    "long": {**BARE, "stays": "1s"},
    "many": {**BARE, "at_least": 2},
}


def disturb(camera, chance):
    kind = chance.randrange(6)
    if kind == 0:
        camera.outage(chance.choice([3, 700]))
    elif kind == 1:
        camera.restart()
    elif kind == 2:
        camera.dark(2)
    elif kind == 3:
        camera.scenes.note_new_classifier("helmet")
    elif kind == 4:
        camera.edit(camera={"region": chance.choice([None, [0.2, 0.3, 0.9, 0.9]])}, new_model=chance.random() < 0.5)
    else:
        name = chance.choice(sorted(ALERTS))
        camera.classifiers["vest"] = chance.choice([HELMET, None])
        camera.edit(alerts={name: chance.choice([ALERTS[name], ALERTS[name], None])})


@pytest.mark.parametrize("seed", range(6))
def test_crops_show_reported_objects_and_alerts_have_the_wanted_label(seed):
    chance = random.Random(seed)
    camera = classifying(lambda crop: chance.choice(["bare", "bare", "helmet", None]), camera={"motion": True}, **BARE)
    camera.edit(alerts=ALERTS)
    walkers = [(chance.uniform(0, 800), chance.uniform(-15, 15), chance.uniform(120, 380)) for _ in range(6)]
    for step in range(500):
        if chance.random() < 0.02:
            disturb(camera, chance)
        boxes = [worker((x + speed * step) % 800 - 80, y) for x, speed, y in walkers if chance.random() < 0.9]
        result = camera.show(*boxes)
        if result is None:
            continue
        left, top, right, bottom = camera.scenes["a"].view.region
        for _, track, (x1, y1, x2, y2) in result.crops:
            assert track in result.tracks and left <= x1 < x2 <= right and top <= y1 < y2 <= bottom
        assert len(set(result.crops)) == len(result.crops)
    assert {attributes["helmet"]["label"] for (attributes,) in camera.alerted("attributes")} == {"bare"}
