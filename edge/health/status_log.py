"""Tells the log of each check that fails or recovers, and sums the status up once a minute."""

import logging
from typing import Dict, List

from edge.core.status import CheckStatus, Status
from edge.health.check import CRITICAL, DEGRADED
from edge.util.logs import RepeatingFault

log = logging.getLogger(__name__)

_SUMMARY_EVERY = 60.0  # seconds
# These log their own faults, with more detail than a check has.
_LOGGED_AT_THEIR_SOURCE = ("camera", "engine", "classifiers", "outputs", "configuration")


def headline(status: Status) -> str:
    """Returns one line such as `29.8 fps, 61 C, degraded (camera.front)`."""
    parts = [f"{status['detect_fps']:.1f} fps"]
    hottest = status["board"]["max_temperature"]
    if hottest is not None:
        parts.append(f"{hottest:.0f} C")

    health = status["health"]
    failing = [check["name"] for check in health["checks"] if check["remedy"] and not check["ignored"]]
    parts.append(f"{health['status']} ({', '.join(failing)})" if failing else health["status"])

    progress = status["engine"]["progress"]
    if progress:
        parts.append(progress)
    return ", ".join(parts)


class StatusLog:
    def __init__(self, now: float) -> None:
        self._summarised_at = now
        self._fault_logs: Dict[str, RepeatingFault] = {}
        # For each failing check, whether its fault reached the log. One that flaps is held back, and so is its end.
        self._was_logged: Dict[str, bool] = {}

    def update(self, now: float, status: Status) -> None:
        self._log_changes(status["health"]["checks"])
        if now - self._summarised_at >= _SUMMARY_EVERY:
            self._summarised_at = now
            _log_summary(status)

    def _log_changes(self, checks: List[CheckStatus]) -> None:
        failing = {check["name"]: check for check in checks if _is_worth_logging(check)}
        for name in self._was_logged.keys() - failing.keys():
            if self._was_logged.pop(name):
                log.info("%s: well again", name, extra={"CHECK": name})
        for name, check in failing.items():
            if name not in self._was_logged:
                fault_log = self._fault_logs.setdefault(name, RepeatingFault(log, CHECK=name))
                self._was_logged[name] = fault_log.report(f"{name}: {check['message']}; {check['remedy']}")


def _is_worth_logging(check: CheckStatus) -> bool:
    kind = check["name"].partition(".")[0]
    return check["status"] in (DEGRADED, CRITICAL) and not check["ignored"] and kind not in _LOGGED_AT_THEIR_SOURCE


def _log_summary(status: Status) -> None:
    dropped_fps = sum(camera["dropped_fps"] for camera in status["cameras"].values())
    summary = f"{headline(status)}; {dropped_fps:.1f} fps dropped"
    age = status["stages"]["age"]
    if age:
        summary += f", age p50 {age['p50']:.0f} ms, age p99 {age['p99']:.0f} ms"
    log.info("%s", summary, extra={"FPS": status["detect_fps"]})
