"""What `edge replay` logs at its end: the totals, and why a line may have counted too little."""

import collections
import logging
from typing import Counter, List, Mapping, Sequence

from edge.core.events import ALERT, Event
from edge.scene.rules import SceneRules
from edge.scene.totals import EventTotals, describe_uncounted
from edge.tools.replay.files import ReplayFile
from edge.tools.replay.player import RecordingPlayer

log = logging.getLogger(__name__)


class ReplaySummary:
    """Adds up the events of a camera with these rules."""

    def __init__(self, rules: SceneRules) -> None:
        self.totals = EventTotals()
        self._rules = rules
        self._alerts: Counter[str] = collections.Counter(dict.fromkeys(rules.alerts, 0))

    def add_event(self, event: Event) -> None:
        self.totals.add([event])
        if event.type == ALERT:
            self._alerts[event.fields["alert"]] += 1

    def lines_without_crossings(self) -> List[str]:
        return [line for line in self._rules.lines if not self.totals.crossings(line)]

    def log(
        self, files: Sequence[ReplayFile], player: RecordingPlayer, uncounted: Mapping[str, Mapping[str, int]]
    ) -> None:
        """`uncounted` has, by line and label, what has crossed a line without being of its classes."""
        log.info(
            "%s%d frames at %s fps, %d looked at, with %.2f looks per frame%s; %d objects",
            f"{len(files)} files, " if len(files) > 1 else "",
            player.frames,
            _describe_rates(files),
            player.detected,
            player.looks_per_frame,
            "" if player.crops_per_frame is None else f" and {player.crops_per_frame:.2f} crops per frame",
            self.totals.objects,
        )
        for line in self._rules.lines:
            log.info("%s", self.totals.of_line(line))
            if uncounted.get(line):
                log.info("%s", describe_uncounted(line, uncounted[line]))
        for route in self._rules.routes:
            log.info("%s", self.totals.of_route(route))
        for zone in self._rules.zones:
            log.info("%s", self.totals.of_zone(zone))
        for alert, count in self._alerts.items():
            log.info("%s: %d %s", alert, count, "alert" if count == 1 else "alerts")
        for classifier, count in sorted(player.undecided_alerts.items()):
            log.info("classifiers.%s: alerts whose objects went before it had decided: %d", classifier, count)


def _describe_rates(files: Sequence[ReplayFile]) -> str:
    lowest = f"{min(file.fps for file in files):.4g}"
    highest = f"{max(file.fps for file in files):.4g}"
    return lowest if lowest == highest else f"{lowest} to {highest}"
