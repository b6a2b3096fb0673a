"""Describes a classifier for the status, with the alerts that wait for it."""

from typing import List, Sequence

from edge.config.options import Config
from edge.core.status import ClassifierStatus
from edge.models.labels import normalise_label
from edge.service.classifier_slot import ClassifierSlot
from edge.util.masking import mask


def classifier_section(config: Config, slot: ClassifierSlot, undecided_alerts: int) -> ClassifierStatus:
    backend = slot.in_use.backend if slot.in_use else None
    labels = slot.in_use.labels if slot.in_use else ()
    return ClassifierStatus(
        source=mask(config.classifiers[slot.name].source),
        state=slot.state.value,
        progress=slot.loading.progress if slot.loading else None,
        problem=mask(slot.problem) if slot.problem else None,
        model_sha256=backend.model_sha256 if backend else None,
        runs_on=backend.description if backend else None,
        precision=backend.precision if backend else None,
        labels=list(labels),
        notes=list(backend.notes) if backend else [],
        missing_labels=slot.missing_labels,
        silent_alerts=_silent_alerts(config, slot.name, labels),
        undecided_alerts=undecided_alerts,
        crops=slot.crops,
        crop_ms=None if slot.crop_seconds is None else round(slot.crop_seconds * 1000, 3),
    )


def _silent_alerts(config: Config, classifier: str, labels: Sequence[str]) -> List[str]:
    """Returns the alerts that wait for this classifier to say something that is not among `labels`."""
    asking = {
        name: alert.attributes[classifier] for name, alert in config.alerts.items() if classifier in alert.attributes
    }
    known = set(map(normalise_label, labels)) if asking else set()
    return [str(name) for name, wanted in asking.items() if known.isdisjoint(map(normalise_label, wanted))]
