"""Plug-ins in a real daemon."""

import json
import re
import shutil

import pytest
import yaml

from tests.helpers import ROOT, Edge, edge, is_running, status, until, until_check, write_video
from tests.outputs.plugins.test_examples import EXAMPLES, GPIO
from tests.service.conftest import Site, sees
from tests.walker import save_walker, walker_at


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
    assert "plugins.gate: a printed line" in daemon.err and "plugins.gate: it runs, with on_frame, stop" in daemon.err
    assert all(json.loads(line)["type"] for line in daemon.out.splitlines())


def test_the_plugins_of_the_manual_run_as_printed_and_no_plugin_gets_what_they_return(site, gate, tmp_path):
    manual = (ROOT / "docs/plugins.md").read_text(encoding="utf-8")
    code = tmp_path / "plugins"
    shutil.copytree(str(EXAMPLES), str(code))
    (code / "greeter.py").write_text(re.search(r"(?ms)^```python\n(.*?)^```", manual).group(1))
    (code / "Jetson").mkdir()
    (code / "Jetson/GPIO.py").write_text(GPIO)
    (code / "echo.py").write_text("def on_event(event): return {'got': event['type']}")
    for block in re.findall(r"(?ms)^```yaml\n(.*?)^```", manual):
        site.save(**yaml.safe_load(block))
    save_walker(tmp_path / "walker.onnx")
    write_video(tmp_path / "walk.avi", [walker_at(x) for x in [None] * 10 + list(range(20, 110, 2))])
    site.save(
        cameras={"a": {"source": "walk.avi", "loop": True, "lines": {"door": {"points": [[0.5, 0], [0.5, 1]]}}}},
        model={"source": "walker.onnx", "labels": ["person"]},
        alerts={"visitor": {"line": "door"}},
        plugins={"echo": {"source": "plugins/echo.py"}},
    )
    with site.start() as daemon:
        until(lambda: "plugins.greeter: person went " in daemon.err and '"switched_for"' in daemon.out)
        until(lambda: any('"a","person"' in table.read_text() for table in gate.state.glob("plugins/table/*.csv")))
        until(lambda: '"got":"alert"' in daemon.out)
        plugins = [output for name, output in status()["outputs"].items() if name.startswith("plugins.")]
        assert [(output["restarts"], output["problem"]) for output in plugins] == [(0, None)] * 4
        daemon.stop()
    assert gate.notes[:3] == [[18, 0], [18, 1], [18, 0]] and '"got":"plugin"' not in daemon.out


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
