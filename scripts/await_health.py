"""Waits until a daemon that has just started is well, and stays so. Exits with 1, and its faults, if it is not.

await_health.py SECONDS EDGE < what `edge health --json` said before the change, if anything
"""

import json
import subprocess
import sys
import time
from typing import Any, Dict, List, Set

STAYS_WELL = 15  # seconds
LONGEST_BUILD = 3600  # seconds for which the detector's build keeps moving the deadline
LONGEST_BUILDS = 3 * 3600  # the same with those of classifiers. The playbook waits four hours for the whole install

Check = Dict[str, Any]


def faults(checks: List[Check]) -> List[Check]:
    return [check for check in checks if check["status"] in ("degraded", "critical") and not check["ignored"]]


def old_troubles(before: List[Check]) -> Set[str]:
    """Returns the checks that were degraded before the change, and so do not count against it.

    `engine` and `configuration` always count, since a restart should mend them and they may hide a new fault.
    """
    return {check["name"] for check in faults(before) if check["status"] == "degraded"} - {"engine", "configuration"}


def objections(report: Dict[str, Any], excused: Set[str]) -> List[Check]:
    """Returns the checks that speak against the change. Nothing is excused unless a camera works."""
    checks = report["checks"]
    if report["status"] == "unknown":
        return list(checks)
    if not any(check["name"].startswith("camera.") and check["status"] == "ok" for check in checks):
        return faults(checks)
    return [check for check in faults(checks) if check["status"] == "critical" or check["name"] not in excused]


def ask(edge: str, command: str) -> Dict[str, Any]:
    printed = subprocess.run([edge, command, "--json"], stdout=subprocess.PIPE).stdout
    return json.loads(printed) if printed else {}


def is_loading_model(edge: str, against: List[Check]) -> bool:
    if not any(check["name"] == "engine" and check["status"] == "degraded" for check in against):
        return False
    return bool(ask(edge, "status").get("engine", {}).get("progress"))


def is_loading_classifier(edge: str, against: List[Check]) -> bool:
    names = [check["name"].partition(".")[2] for check in against if check["name"].startswith("classifiers.")]
    if not names:
        return False
    classifiers = ask(edge, "status").get("classifiers", {})
    on_first_try = [classifiers[name] for name in names if name in classifiers and not classifiers[name]["problem"]]
    return any(classifier["state"] in ("loading", "queued", "building") for classifier in on_first_try)


def is_still_loading(edge: str, against: List[Check], waited: float) -> bool:
    if waited < LONGEST_BUILD and is_loading_model(edge, against):
        return True
    return waited < LONGEST_BUILDS and is_loading_classifier(edge, against)


def main(seconds: int, edge: str, before: bytes) -> int:
    excused = old_troubles(json.loads(before)["checks"]) if before.strip() else set()
    started = time.monotonic()
    deadline = started + seconds
    well_since = None
    while True:
        report = ask(edge, "health")
        if not report:
            return 1  # the command has said why
        now = time.monotonic()
        against = objections(report, excused)
        if not against:
            well_since = well_since or now
            if now - well_since >= STAYS_WELL:
                return 0
        else:
            well_since = None
            if is_still_loading(edge, against, now - started):
                deadline = now + seconds
                time.sleep(4)  # asks less often, since the build needs the processor
            elif now >= deadline:
                for check in against:
                    sys.stderr.buffer.write("{status} {name}: {message}; {remedy}\n".format(**check).encode())
                return 1
        time.sleep(1)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), sys.argv[2], sys.stdin.buffer.read()))
