"""Sends a made-up alert to the outputs, for `edge alerts test`. It needs no daemon, and stores nothing."""

import enum
import logging
import threading
import time
from typing import Any, Dict, List, NamedTuple, Tuple

import cv2
import numpy as np

from edge.config.class_lists import attribute_class_lists, class_lists_before, surely_lacks
from edge.config.options import Config
from edge.config.options.alerts import AlertConfig
from edge.core.attributes import Attribute, attribute_fields
from edge.core.events import ALERT, Event
from edge.outputs.base import OutputInstance, TrialAlert
from edge.outputs.jpeg import encode_jpeg
from edge.outputs.message_pictures import MessagePictures
from edge.outputs.records import event_record, new_run
from edge.outputs.running import turned_on
from edge.outputs.table import OutputEntry
from edge.scene.routes import speed_kmh
from edge.store.clock import read_clocks
from edge.util.worker import WorkerError

log = logging.getLogger(__name__)

ANSWER_WITHIN = 90.0  # seconds. The outputs give up sooner by themselves, unless a disk or a server hangs
_USUAL_LABEL = "person"
_ROUTE_SECONDS = 2.0
_WIDTH = 640
_HEIGHT = 360
_BOX = (40, 60, 600, 300)
_BACKGROUND = (70, 50, 40)  # blue, green, red
_INK = (255, 255, 255)
_LONGEST_CAPTION = 30  # characters that fit in the box
_JPEG_QUALITY = 85


class TrialOutcome(enum.Enum):
    SENT = "sent"
    FAILED = "failed"
    SKIPPED = "skipped"


class TrialResult(NamedTuple):
    output: str
    outcome: TrialOutcome
    message: str  # the answer, the cause with its remedy, or why the output takes none


def make_trial(config: Config, name: str) -> TrialAlert:
    """Returns a record such as this alert would give, marked as a trial, with a picture that says so."""
    now, _, is_synced = read_clocks()
    run = new_run()
    event_id = f"{run}-1"
    event = Event(ALERT, now, _trial_fields(config, name))
    record = event_record(event, run, event_id, config.device.name, is_synced, files={})
    return TrialAlert(event_id, record, _trial_picture(name))


def _trial_fields(config: Config, name: str) -> Dict[str, Any]:
    alert = config.alerts[name]
    camera, label = _camera_and_label(config, alert)
    fields: Dict[str, Any] = {"alert": name, "trial": True, "camera": camera}
    if alert.place:
        fields[alert.place.kind] = alert.place.name
    if alert.line:
        fields["direction"] = alert.direction or "in"
    if alert.stays:
        fields["dwell"] = alert.stays
    if alert.route:
        fields["seconds"] = _ROUTE_SECONDS
        metres = config.cameras[camera].routes[alert.route].distance
        if metres:
            fields["speed_kmh"] = speed_kmh(metres, _ROUTE_SECONDS)
    attributes = {classifier: Attribute(labels[0], 1.0) for classifier, labels in alert.attributes.items()}
    fields.update(attribute_fields(attributes))
    box = [float(side) for side in _BOX]
    return {**fields, "count": alert.at_least or 1, "label": label, "track": 0, "box": box, "score": 1.0, "frame": 0}


def _camera_and_label(config: Config, alert: AlertConfig) -> Tuple[str, str]:
    """Returns a camera and a class for which the alert could fire, as far as one can tell without the model."""
    watched = {name: camera for name, camera in config.cameras.items() if alert.watches(name, camera)}
    for name, camera in watched.items():
        narrowing = {**attribute_class_lists(config, alert), **class_lists_before(alert.place, name, camera)}
        lists = [alert.classes, *narrowing.values(), config.detection.classes]
        named = [label for classes in lists for label in classes or ()]
        for label in named or [_USUAL_LABEL]:
            if not any(surely_lacks(classes, label, config.detection.merge) for classes in lists):
                return name, str(label)
    return next(iter(watched)), _USUAL_LABEL  # the daemon refuses such an alert, but the outputs can still be tried


def _trial_picture(name: str) -> bytes:
    pixels = np.full((_HEIGHT, _WIDTH, 3), _BACKGROUND, np.uint8)
    cv2.rectangle(pixels, _BOX[:2], _BOX[2:], _INK, 2)
    _write_centred(pixels, "TRIAL", baseline=170, scale=3.0, thickness=6)
    _write_centred(pixels, name[:_LONGEST_CAPTION], baseline=225, scale=0.9, thickness=2)
    _write_centred(pixels, "This is not a real alert.", baseline=270, scale=0.7, thickness=1)
    return encode_jpeg(pixels, _JPEG_QUALITY)


def _write_centred(pixels: np.ndarray, text: str, baseline: int, scale: float, thickness: int) -> None:
    font = cv2.FONT_HERSHEY_SIMPLEX
    (width, _), _ = cv2.getTextSize(text, font, scale, thickness)
    cv2.putText(pixels, text, ((_WIDTH - width) // 2, baseline), font, scale, _INK, thickness, cv2.LINE_AA)


def send_to_outputs(config: Config, trial: TrialAlert) -> List[TrialResult]:
    """Sends a trial to all outputs side by side, and returns a result for each, in the order of their table."""
    # The keeper of messages' pictures is no output that a user has turned on.
    outputs = [(entry, instance) for entry, instance in turned_on(config) if entry.output_class is not MessagePictures]
    silence = f"no answer in {ANSWER_WITHIN:g} s; check the network or the disk"
    results = {instance.name: TrialResult(instance.name, TrialOutcome.FAILED, silence) for _, instance in outputs}

    def send(entry: OutputEntry, instance: OutputInstance) -> None:
        results[instance.name] = _send_to(entry, instance, config, trial)

    # Unlike a pool's threads, these do not keep the command from ending while one of them hangs.
    threads = [threading.Thread(target=send, args=output, daemon=True) for output in outputs]
    for thread in threads:
        thread.start()
    deadline = time.monotonic() + ANSWER_WITHIN
    for thread in threads:
        thread.join(max(0.0, deadline - time.monotonic()))
    return list(results.values())


def _send_to(entry: OutputEntry, instance: OutputInstance, config: Config, trial: TrialAlert) -> TrialResult:
    name = instance.name
    event_types = entry.output_class.event_types_for(instance.settings)
    if event_types is not None and ALERT not in event_types:
        return TrialResult(name, TrialOutcome.SKIPPED, f"outputs.{entry.name}.events leaves out alert")
    try:
        answer = entry.output_class.send_trial(instance.settings, config, trial)
    except WorkerError as error:
        return TrialResult(name, TrialOutcome.FAILED, str(error))
    except Exception as error:  # only the type is shown, since the text might quote a secret
        log.debug("%s failed", name, exc_info=True)
        return TrialResult(name, TrialOutcome.FAILED, f"it failed with {type(error).__name__}; -v shows where")
    if answer is None:
        return TrialResult(name, TrialOutcome.SKIPPED, "it takes no trials, only the daemon's events")
    return TrialResult(name, TrialOutcome.SENT, answer)
