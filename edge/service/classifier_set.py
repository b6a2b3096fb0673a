"""Keeps the detection loop's classifiers in line with the configuration, and decides whose turn it is to open.

The detector comes first. No classifier opens until it is loaded, and a classifier's build gives way to it.
"""

from typing import Callable, Dict, List, Optional

from edge.config.attribute_checks import check_alert_labels
from edge.config.options import Config
from edge.inference.classifiers import LoadedClassifier
from edge.service.classifier_slot import ClassifierSlot, ClassifierState
from edge.service.detection_loop import DetectionLoop
from edge.service.detector_slot import DetectorActivity
from edge.service.model_loading import ModelLoading

# Classifiers open one after the other, to spare memory. One that takes longer than this, as for a download, no longer
# holds up the next.
_OPENING_ALONE_SECONDS = 10.0


class ClassifierSet:
    """Only the main thread calls it, and `wake` wakes that thread."""

    def __init__(self, config: Config, detection: DetectionLoop, wake: Callable[[], None]) -> None:
        self.slots: Dict[str, ClassifierSlot] = {}
        self._config = config
        self._detection = detection
        self._wake = wake
        self._backend_name: Optional[str] = None  # of the detector that was loaded last
        self._handed_over: Dict[str, LoadedClassifier] = {}
        self._started: List[ModelLoading] = []
        self._last_build: Optional[ModelLoading] = None

    @property
    def loadings(self) -> List[ModelLoading]:
        """Returns the attempts that a stop must end, including those that were cancelled and have yet to notice."""
        return list(self._started)

    @property
    def is_on_first_tries(self) -> bool:
        """Tells whether any classifier has neither opened nor failed yet."""
        return any(slot.state is not ClassifierState.READY and not slot.problem for slot in self.slots.values())

    def check_edit(self, edited: Config) -> None:
        """Raises ConfigError if the edit has an alert ask a classifier that stays in use for a label that it lacks.

        An alert that asked for the same before is left to health, so that it does not block edits of other things.
        """
        before = self._config.alerts
        changed_alerts = {
            name: alert
            for name, alert in edited.alerts.items()
            if name not in before or alert.attributes != before[name].attributes
        }
        config = self._on_detectors_backend(edited).replace(alerts=changed_alerts)
        for name, slot in self.slots.items():
            if slot.in_use and name in config.classifiers and slot.serves(config):
                check_alert_labels(config, name, slot.in_use.labels)

    def configure(self, config: Config) -> None:
        """Adds, changes and removes classifiers. It cannot fail, and never waits."""
        self._config = config
        config = self._on_detectors_backend(config)
        old_slots = self.slots
        self.slots = {}
        for name in config.classifiers:
            self.slots[name] = old_slots.get(name) or ClassifierSlot(name, config, self._wake)
            self.slots[name].configure(config)
        for removed in old_slots.keys() - self.slots.keys():
            old_slots[removed].cancel()
        self._hand_over()

    def follow_backend(self, backend_name: str) -> None:
        """Has the classifiers run where the detector does, since they cut their crops from the frames that it holds."""
        if backend_name != self._backend_name:
            self._backend_name = backend_name
            self.configure(self._config)

    def step(self, detector: DetectorActivity) -> None:
        """Makes each change of state that is due. It never waits."""
        for name, slot in self.slots.items():
            slot.step(self._detection.classifiers.get(name))
        self._hand_over()
        if detector is DetectorActivity.SETTLED:
            self._start_next_build()
        else:
            for slot in self._slots_in(ClassifierState.BUILDING):
                slot.postpone_build()
        if detector is not DetectorActivity.UNLOADED:
            self._start_next_loading()

        current = [slot.loading for slot in self.slots.values() if slot.loading]
        ending = [loading for loading in self._started if not loading.done and loading not in current]
        self._started = current + ending

    def _start_next_loading(self) -> None:
        waiting = self._slots_in(ClassifierState.WAITING)
        loading = self._slots_in(ClassifierState.LOADING)
        if waiting and all(slot.opening_seconds > _OPENING_ALONE_SECONDS for slot in loading):
            waiting[0].start_loading()

    def _start_next_build(self) -> None:
        # A cancelled build counts as a failed one until its thread has ended, so the next waits for that too.
        if self._last_build and not self._last_build.done:
            return
        self._last_build = None
        queued = self._slots_in(ClassifierState.QUEUED)
        if queued:
            queued[0].start_building()
            self._last_build = queued[0].loading

    def _slots_in(self, state: ClassifierState) -> List[ClassifierSlot]:
        return [slot for slot in self.slots.values() if slot.state is state]

    def _on_detectors_backend(self, config: Config) -> Config:
        """Returns the configuration with the backend that detects now, which lags behind an edit of `model.backend`."""
        return config.with_model(backend=self._backend_name) if self._backend_name else config

    def _hand_over(self) -> None:
        """Gives the detection loop the classifiers that are in use, if they have changed. It closes the others."""
        in_use = {name: slot.in_use for name, slot in self.slots.items() if slot.in_use}
        if in_use != self._handed_over:
            self._handed_over = in_use
            self._detection.change_classifiers(in_use)
