"""Tiny classifiers, and a detector with classifiers that a test gives its own crops."""

from edge.config.load import load, override
from edge.core.attributes import Crop
from edge.core.frame import Frame, Looks
from edge.core.picture import Picture
from edge.inference.classifiers import open_classifier
from edge.inference.loader import open_backend
from edge.inference.scheduling.crop_runner import CropRunner
from edge.inference.scheduling.look_queue import LookQueue
from edge.models.graph_builder import GraphBuilder
from tests.tiny_models import AS_SPOTS, SPOT_LABELS, save, spot_classifier


def colour_classifier(folder):
    """Returns the options of a classifier that names a crop's strongest colour."""
    source = save(spot_classifier(), folder / "colour.onnx")
    return {"source": str(source), "labels": SPOT_LABELS, "preprocess": AS_SPOTS}


def fails_on_green(folder):
    """Saves a classifier like that one, but which gives NaN for a crop that is nearly pure green."""
    graph = GraphBuilder()
    means = graph.op("Reshape", graph.op("AveragePool", "images", kernel_shape=[32, 32]), [1, 3])
    room = graph.op("Sqrt", graph.op("Sub", [2.0, 0.9, 2], means))
    graph.op(
        "Softmax", graph.op("Add", graph.op("Mul", means, [6.0]), graph.op("Mul", room, [0.01])), axis=1, name="output"
    )
    return str(save(graph.model({"images": (1, 3, 32, 32)}, {"output": (1, 3)}), folder / "brittle.onnx"))


def config_with(detector, classifiers, model=(), **sections):
    model = {"source": detector, "labels": SPOT_LABELS, "backend": "cpu", **dict(model)}
    return load(None, [override("test", {"model": model, "classifiers": classifiers, **sections})])


class ClassifierRig:
    def __init__(self, config):
        self.detector, _ = open_backend(config)
        self.runner = CropRunner()
        self.runner.change({name: open_classifier(config, name) for name in config.classifiers})

    def scores(self, picture, classifier, regions):
        """Detects in a picture, and returns the scores of each region that the classifier answers for."""
        picture = picture if isinstance(picture, Picture) else Picture(picture)
        frame = Frame("a", 0, picture, 0, 0, 0)
        result, uploaded = LookQueue(self.detector, ()).detect(frame, Looks(), keep_upload=True)
        for region in regions:
            for crop in self.runner.runnable([Crop(classifier, 1, region)], self.detector):
                self.runner.run(result, uploaded, crop)
        uploaded.release()
        return [answer.scores for answer in self.runner.with_answers(result).classified]

    def close(self):
        self.runner.close()
        self.detector.close()
