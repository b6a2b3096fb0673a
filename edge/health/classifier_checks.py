"""The check of each classifier. It is never critical, since detection goes on."""

from typing import Iterator, Tuple

from edge.core.status import ClassifierStatus, Status
from edge.health.check import DEGRADED, OK, Check
from edge.health.daemon_checks import WAIT_FOR_A_BUILD


def classifier_checks(status: Status) -> Iterator[Check]:
    for name, classifier in status["classifiers"].items():
        yield _classifier_check(f"classifiers.{name}", classifier)


def _classifier_check(name: str, classifier: ClassifierStatus) -> Check:
    if classifier["state"] == "ready" and not classifier["missing_labels"]:
        return Check(name, OK, "; ".join([f"runs on {classifier['runs_on']}", *classifier["notes"]]))

    cause, remedy = _cause_and_remedy(classifier)
    # These come before the cause, which may end in lines of YAML for the user to copy.
    effects = []
    if classifier["silent_alerts"]:
        effects.append(f"these alerts are silent: {', '.join(classifier['silent_alerts'])}")
    if classifier["state"] != "ready" and classifier["runs_on"]:
        effects.append("the classifier before goes on")
    return Check(name, DEGRADED, "; ".join([*effects, cause]), remedy)


def _cause_and_remedy(classifier: ClassifierStatus) -> Tuple[str, str]:
    state = classifier["state"]
    if state == "ready":
        return str(classifier["missing_labels"]), "correct the alert, or the classifier's `labels`"
    if state == "failed":
        return str(classifier["problem"]), "do as this says; it is tried again when its file or its options change"
    if classifier["problem"] and state == "building" and classifier["progress"]:
        return f"{classifier['progress']}; the try before has failed: {classifier['problem']}", WAIT_FOR_A_BUILD
    if classifier["problem"]:
        return classifier["problem"], "do as this says; it is tried again"
    if state == "waiting":
        return "it is loaded after the detector and the classifiers before it", "wait, or see their checks"
    if state == "queued":
        return "its engine is built after the one that is being built now", WAIT_FOR_A_BUILD
    return f"it is not ready yet: {classifier['progress'] or 'loading the model'}", WAIT_FOR_A_BUILD
