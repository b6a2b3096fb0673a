"""A site with a classifier, and what tests ask of a daemon that runs on it."""

import json

from tests import tiny_models
from tests.helpers import edge, fake_gpu, status, until, write_video
from tests.service.conftest import Site

COLOUR = {"source": "colour.onnx", "labels": ["cold", "green", "warm"], "preprocess": tiny_models.AS_SPOTS}
DETECTOR_SIDE = 64
CLASSIFIER_SIDE = 32


def save_classifier(path, version=""):
    """Saves the classifier of spots. Each `version` has another hash, and so needs its own engine."""
    model = tiny_models.spot_classifier()
    model.doc_string = version
    return tiny_models.save(model, path)


class ClassifierSite(Site):
    """It has the file of COLOUR, and keeps a journal of the fake GPU's builds."""

    def __init__(self, folder):
        super().__init__(folder)
        save_classifier(folder / "colour.onnx")
        picture = tiny_models.spot_picture(top_left="red", top_right="blue")
        write_video(folder / "clip.avi", [picture] * 75)  # one lap is long enough for a vote
        self.hold = folder / "hold"  # no build ends while this exists
        self._journal = folder / "journal"
        self._journal.touch()
        self.gpu = {"journal": str(self._journal), "builds_held_by": str(self.hold)}
        self.save(model={"input_size": "native"})

    def set_colour(self, **options):
        self.save(classifiers={"colour": {**COLOUR, **options}})

    def start_on_gpu(self, **gpu):
        return self.start(**self.gpu, **gpu)

    def command(self, *arguments, expect=0, **gpu):
        return edge(*arguments, "-c", self.file, env=fake_gpu(**self.gpu, **gpu), expect=expect)

    def builds(self):
        return [json.loads(line) for line in self._journal.read_text().splitlines()]

    def built_sides(self):
        """Tells each build that has begun by the width of its input."""
        return [build["shape"][-1] for build in self.builds()]


def classifier_status(name="colour"):
    return status().get("classifiers", {}).get(name, {})


def until_state(state, name="colour"):
    """Waits until the classifier's status has this state, and returns that status."""

    def matching_status():
        section = classifier_status(name)
        return section if section.get("state") == state else None

    return until(matching_status)


def until_red_is(daemon, label, name="colour"):
    """Waits for a new record in which the red spot has this attribute. None stands for no such attribute."""
    before = len(daemon.records)

    def has_it():
        detections = [found for record in daemon.records[before:] for found in record["detections"]]
        red_spots = [found for found in detections if found["label"] == "red"]
        return any(spot.get("attributes", {}).get(name, {}).get("label") == label for spot in red_spots)

    until(has_it)
