"""The states of one configured classifier. Whichever it is in, the one from before an edit stays in use.

    state      what happens                                                     next state
    any        an edit names the classifier that is in use                      READY
    any        an edit names another, or the detector moves to another backend  WAITING
    WAITING    a detector is loaded, and no other classifier is opening         LOADING
    LOADING    it opens, after any download                                     READY
    LOADING    it has no engine yet                                             QUEUED
    QUEUED     no other engine is being built                                   BUILDING
    BUILDING   the engine is built, and opens                                   READY
    BUILDING   an edit keeps its engine, so the build goes on to its end        WAITING
    BUILDING   the detector is opened anew, and the build is dropped for that   QUEUED
    LOADING or BUILDING fails with a UserError                                  FAILED
    LOADING or BUILDING fails for a reason that may pass                        RETRYING
    READY      it fails on a crop                                               RETRYING
    RETRYING   the pause is over                                                WAITING
    RETRYING or FAILED, and one of its files or the configuration changes       WAITING

classifier_set.py decides whose turn it is.
"""

import enum
import logging
import time
from pathlib import Path
from typing import Callable, NamedTuple, Optional

from edge.config.attribute_checks import check_alert_labels
from edge.config.options import Config
from edge.config.options.classifiers import ClassifierConfig
from edge.config.tree import ConfigError
from edge.core.errors import EdgeError, UserError
from edge.inference.classifiers import LoadedClassifier
from edge.inference.scheduling.crop_runner import RunningClassifier
from edge.service.classifier_attempt import BuildGivenUp, BuildNeeded, ClassifierAttempt
from edge.service.model_loading import (
    PAUSE_FOR_MEMORY,
    ModelLoading,
    NoRoomToBuild,
    explain_failure,
    model_stamp,
    pause_before_retry,
)
from edge.util.files import FileStamp, file_stamp
from edge.util.logs import RepeatingFault

log = logging.getLogger(__name__)

_PAUSE_AFTER_FAILED_CROP = 60.0  # seconds


class ClassifierState(enum.Enum):
    """Its values are those of `classifiers.<name>.state` in the status."""

    WAITING = "waiting"
    LOADING = "loading"
    QUEUED = "queued"
    BUILDING = "building"
    READY = "ready"
    RETRYING = "retrying"
    FAILED = "failed"


class ClassifierIdentity(NamedTuple):
    """Differs whenever a classifier must be opened anew."""

    options: ClassifierConfig  # without those that only the scene reads
    backend: str
    model_stamp: FileStamp
    labels_stamp: FileStamp

    def has_engine_of(self, other: "ClassifierIdentity") -> bool:
        """Tells whether the two differ only in what the engine does not depend on."""
        options = self.options.replace(labels=other.options.labels, preprocess=other.options.preprocess)
        return self._replace(options=options, labels_stamp=other.labels_stamp) == other


def classifier_identity(config: Config, name: str) -> ClassifierIdentity:
    options = config.classifiers[name]
    return ClassifierIdentity(
        options.replace(classes=None, min_score=0.0),
        config.model.backend,
        model_stamp=model_stamp(options.source),
        labels_stamp=file_stamp(options.labels) if isinstance(options.labels, Path) else None,
    )


class _AttemptUnderWay(NamedTuple):
    identity: ClassifierIdentity
    attempt: ClassifierAttempt
    loading: ModelLoading
    started_at: float


class ClassifierSlot:
    """Only the main thread calls it, and `wake` wakes that thread. The detection loop closes what was `in_use`."""

    def __init__(self, name: str, config: Config, wake: Callable[[], None]) -> None:
        self.name = name
        self.state = ClassifierState.WAITING
        self.problem: Optional[str] = None  # of the latest attempt. It stays until its files or options change
        self.in_use: Optional[LoadedClassifier] = None
        self._config = config
        self._wake = wake
        self._wanted = classifier_identity(config, name)
        self._in_use_identity: Optional[ClassifierIdentity] = None
        self._opening: Optional[_AttemptUnderWay] = None
        self._running: Optional[RunningClassifier] = None  # `in_use`, once the detection loop has taken it over
        self._earlier_crops = 0  # of those that were in use before
        self._failures = 0
        self._retry_at = 0.0
        self._failure_log = RepeatingFault(log, CHECK=f"classifiers.{name}")

    @property
    def loading(self) -> Optional[ModelLoading]:
        return self._opening.loading if self._opening else None

    @property
    def opening_seconds(self) -> float:
        """Returns how long the attempt that is under way has taken."""
        return time.monotonic() - self._opening.started_at if self._opening else 0.0

    @property
    def crops(self) -> int:
        return self._earlier_crops + (self._running.crops if self._running else 0)

    @property
    def crop_seconds(self) -> Optional[float]:
        return self._running.mean_seconds if self._running else None

    @property
    def missing_labels(self) -> Optional[str]:
        """Returns a message about the labels that alerts ask for and the classifier in use lacks, if there are any."""
        if self.in_use is None:
            return None
        try:
            check_alert_labels(self._config, self.name, self.in_use.labels)
        except ConfigError as error:
            return str(error)
        return None

    def serves(self, config: Config) -> bool:
        """Tells whether the classifier in use is the one that `config` names."""
        return classifier_identity(config, self.name) == self._in_use_identity

    def configure(self, config: Config) -> None:
        """Takes up an edit or a reload, either of which also ends any pause after a failure."""
        wanted = classifier_identity(config, self.name)
        self._config = config
        self._failures = 0
        if self._in_use_identity and self._in_use_identity.backend != wanted.backend:
            self._use(None, None)  # it cannot look at frames that another backend has taken in
        self._want(wanted)
        if wanted == self._in_use_identity:
            self.cancel()
            self.state = ClassifierState.READY
        elif self.state in (ClassifierState.RETRYING, ClassifierState.FAILED):
            self.state = ClassifierState.WAITING

    def step(self, running: Optional[RunningClassifier]) -> None:
        """Makes each change of state that needs no turn. `running` is what the detection loop has under this name."""
        if running and self.in_use and running.loaded.backend is self.in_use.backend:
            self._running = running
        if self._running and self._running.failure:
            self._handle_failed_crop(self._running.failure)
        if self._opening and self._opening.loading.done:
            self._finish(self._opening)
        if self.state in (ClassifierState.RETRYING, ClassifierState.FAILED):
            self._want(classifier_identity(self._config, self.name))
        if self.state is ClassifierState.RETRYING and time.monotonic() >= self._retry_at:
            self.state = ClassifierState.WAITING

    def start_loading(self) -> None:
        self._start(may_build=False)
        self.state = ClassifierState.LOADING

    def start_building(self) -> None:
        self._start(may_build=True)
        self.state = ClassifierState.BUILDING

    def postpone_build(self) -> None:
        log.info("classifiers.%s: its build gives way to the detector, and starts again after that", self.name)
        self.cancel()
        self.state = ClassifierState.QUEUED

    def cancel(self) -> None:
        """Gives up the attempt that is under way, if there is one."""
        if self._opening:
            self._opening.loading.cancel()
            self._opening = None

    def _want(self, wanted: ClassifierIdentity) -> None:
        """Starts afresh if this is another classifier than the one that was wanted so far."""
        if wanted == self._wanted:
            return
        if not (self.state is ClassifierState.BUILDING and wanted.has_engine_of(self._wanted)):
            self.cancel()
            self.state = ClassifierState.WAITING
        self._wanted = wanted
        self.problem = None
        self._failures = 0

    def _start(self, may_build: bool) -> None:
        self._want(classifier_identity(self._config, self.name))  # its files may have changed while it waited
        attempt = ClassifierAttempt(self._config, self.name, may_build)
        loading = ModelLoading(self._config, attempt.open, _detection_goes_on, self._wake, progress=None)
        self._opening = _AttemptUnderWay(self._wanted, attempt, loading, time.monotonic())

    def _finish(self, opening: _AttemptUnderWay) -> None:
        if opening.identity != self._wanted:  # it was left to run only for the engine, which is now in the cache
            self.cancel()
            self.state = ClassifierState.WAITING
            return
        self._opening = None
        try:
            opening.loading.result()
        except BuildNeeded:
            self.state = ClassifierState.QUEUED
        except Exception as error:
            self._handle_failure(explain_failure(error))
        else:
            self._use(opening.attempt.opened, self._wanted)
            self.state = ClassifierState.READY
            self.problem = None
            self._failures = 0
            if self.missing_labels:
                log.warning("%s", self.missing_labels, extra={"CHECK": f"classifiers.{self.name}"})

    def _use(self, classifier: Optional[LoadedClassifier], identity: Optional[ClassifierIdentity]) -> None:
        self._earlier_crops = self.crops
        self._running = None
        self.in_use = classifier
        self._in_use_identity = identity

    def _handle_failure(self, error: EdgeError) -> None:
        if isinstance(error, UserError):
            self.state = ClassifierState.FAILED
            self._report(error)
        elif isinstance(error, (NoRoomToBuild, BuildGivenUp)):  # a command may put the engine in the cache meanwhile
            self._retry_later(error, PAUSE_FOR_MEMORY)
        else:
            self._retry_later(error, pause_before_retry(error, self._failures))
            self._failures += 1

    def _handle_failed_crop(self, error: EdgeError) -> None:
        self._use(None, None)
        if self.state is ClassifierState.READY:
            self._retry_later(error, _PAUSE_AFTER_FAILED_CROP)
        else:
            log.warning("classifiers.%s: the one from before the edit has failed: %s", self.name, error)

    def _retry_later(self, error: EdgeError, pause: float) -> None:
        self.state = ClassifierState.RETRYING
        self._retry_at = time.monotonic() + pause
        self._report(error)

    def _report(self, error: EdgeError) -> None:
        if self.problem is None:  # the first failure since an edit or a success, which whoever edits must see
            self._failure_log = RepeatingFault(log, CHECK=f"classifiers.{self.name}")
        self._failure_log.report(f"classifiers.{self.name}: {error}")
        self.problem = str(error)


def _detection_goes_on() -> bool:
    """Makes no room for a build, since the detector is never unloaded for a classifier."""
    return True
