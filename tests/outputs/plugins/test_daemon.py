"""Plug-ins in a real daemon."""

import json

import pytest

from tests.helpers import Edge, edge, is_running, until, until_check
from tests.service.conftest import Site, sees


@pytest.fixture
def site(tmp_path, gate):
    site = Site(tmp_path)
    site.save(paths={"state": str(gate.state)}, plugins={"gate": {"source": "code/gate.py", "timeout": "1h"}})
    return site


def test_a_failure_is_shown_by_health_and_status_until_the_plugin_is_corrected(site, gate):
    gate.save("def on_frame(frame):\n    print('a printed line')\n    return frame.pixel")
    with site.start() as daemon:
        until_check("outputs.plugins.gate", "degraded", "on_frame raised AttributeError")
        place = 'gate.py", line 4, in on_frame\n      return frame.pixel'
        assert place in edge_output("health", site, expect=1) and place in edge_output("status", site, expect=0)
        gate.save("""
            def on_frame(frame):
                if not os.path.exists("notes"):
                    note("seen")
                    return {"labels": sorted(detection["label"] for detection in frame.detections)}
            def stop(): note("stopped")
        """)
        until(lambda: '"plugin":"gate","data":{"labels":["blue","red"]}' in daemon.out)
        until_check("outputs.plugins.gate", "ok")
        daemon.process.terminate()
        assert daemon.process.wait(30) == 0
    assert gate.notes == ["seen", "stopped"]
    assert "plugins.gate: a printed line" in daemon.err
    assert all(json.loads(line)["type"] for line in daemon.out.splitlines())


def edge_output(command, site, expect):
    return edge(command, "-c", site.file, expect=expect).out


def test_detection_goes_on_beside_a_hung_plugin_which_dies_with_a_killed_daemon(site, gate):
    gate.save("""
        import subprocess
        def on_frame(frame):
            note([os.getpid(), os.getppid(), subprocess.Popen(["sleep", "999"], start_new_session=True).pid])
            time.sleep(999)
        def stop(): note("stopped")
    """)
    with site.start() as daemon:
        (pids,) = until(lambda: gate.notes)
        for _ in range(10):
            sees(daemon, "red", "blue")
        assert all(map(is_running, pids))
    until(lambda: not any(map(is_running, pids)))
    assert gate.notes[1:] == ["stopped"]


def test_checking_the_configuration_imports_no_plugin(site, gate, tmp_path):
    gate.save(f"open({str(tmp_path / 'imported')!r}, 'w')")
    edge("config", "check", "-c", site.file)
    with Edge("doctor", "-c", site.file) as doctor:
        doctor.process.wait()
    assert "configuration" in doctor.out and not (tmp_path / "imported").exists()
