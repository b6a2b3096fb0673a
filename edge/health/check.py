"""One finding about the service or its installation, and what several add up to."""

from typing import Iterable, NamedTuple, Optional, Sequence

from edge.core.status import CheckStatus, HealthReport

OK = "ok"
DEGRADED = "degraded"
CRITICAL = "critical"
UNKNOWN = "unknown"
EXIT_STATUS = {OK: 0, DEGRADED: 1, CRITICAL: 2, UNKNOWN: 3}  # the convention of monitoring plugins


class Check(NamedTuple):
    name: str  # such as "disk", or "camera.front" for one of several
    status: str
    message: str
    remedy: Optional[str] = None  # given whenever the status is degraded or critical
    traceback: Optional[str] = None  # of a user's own code


def _entry(check: Check, ignore: Sequence[str]) -> CheckStatus:
    is_ignored = any(check.name == name or check.name.startswith(f"{name}.") for name in ignore)
    entry = CheckStatus(
        name=check.name, status=check.status, message=check.message, remedy=check.remedy, ignored=is_ignored
    )
    if check.traceback:
        entry["traceback"] = check.traceback
    return entry


def verdict(checks: Iterable[Check], ignore: Sequence[str] = ()) -> HealthReport:
    """Sums checks up as the worst status among them.

    A name in `ignore` also stands for those below it, as "outputs.plugins" does for "outputs.plugins.gate".
    A check that cannot tell, as for a sensor that the machine lacks, does not hide what the others know.
    """
    entries = [_entry(check, ignore) for check in checks]
    statuses = {entry["status"] for entry in entries if not entry["ignored"]}
    for status in (CRITICAL, DEGRADED, OK):
        if status in statuses:
            return HealthReport(status=status, checks=entries)
    return HealthReport(status=UNKNOWN, checks=entries)
