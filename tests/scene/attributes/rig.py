"""A camera with classifiers, whose answers a test gives. All stages are the real ones."""

from edge.core.attributes import ClassifiedCrop
from tests.scene.alerts.rig import AlertedCamera
from tests.scene.simulation import car

HELMET = {"source": "https://example.org/helmet.onnx", "classes": ["person"]}


def worker(x, y=250, score=0.8, height=90):
    return car(x, y, score, "person", width=height / 3, height=height)


class ClassifiedCamera(AlertedCamera):
    """Has the classifier `helmet`, which looks at people. Without keywords, the camera has no alert.

    `answer` is the label that every crop gets, or a function of the crop that returns a label or the scores. None
    stands for a crop that was not run.
    """

    def __init__(self, answer, fps=10, camera=(), classifiers=(), **alert):
        self.answer = answer
        self.out_of_time = ()  # the classifiers that the scheduler has no time for
        self.classifiers = {"helmet": HELMET, **dict(classifiers)}
        self.answered = []  # each crop that was run, with its frame's time
        self.result = None  # the latest
        self._has_alert = bool(alert)
        self._answers = []
        super().__init__(fps, camera, **alert)

    def label(self, track=1, classifier="helmet"):
        attribute = self.result.attributes.get(track, {}).get(classifier)
        return attribute and attribute.label

    def _settings(self):
        settings = {**super()._settings(), "classifiers": self.classifiers}
        return settings if self._has_alert else {**settings, "alerts": None}

    def _run_stages(self, result):
        self.result = self.stages.run(result._replace(classified=self._answers, out_of_time=self.out_of_time))
        self._answers = []
        for crop in self.result.crops:
            answer = self.answer(crop) if callable(self.answer) else self.answer
            if answer is not None:
                scores = answer if isinstance(answer, dict) else {answer: 0.9, "other": 0.1}
                self._answers.append(ClassifiedCrop(crop, scores))
                self.answered.append((result.frame.stream_time, crop))
        return self.result


def classifying(answer, **keywords):
    """Returns a camera that has watched an empty scene for one second."""
    camera = ClassifiedCamera(answer, **keywords)
    camera.hold(1)
    return camera


def in_turn(*labels):
    """Returns an `answer` that gives these labels one after the other, and then keeps to the last."""
    remaining = list(labels)
    return lambda crop: remaining.pop(0) if len(remaining) > 1 else remaining[0]
