"""edge report --trial"""

import json
import os
import signal

import pytest

from tests.board.trees import build, snapshot
from tests.helpers import Edge, edge, fake_gpu, has_real_gpu, until
from tests.tools.doctor.test_report import archive_parts


def results(done):
    return {check["name"]: check for check in json.loads(done.out)["trial"]["checks"]}


@pytest.mark.long
def test_every_part_is_tried_and_the_board_is_left_as_it_was(site, tmp_path):
    board = build(tmp_path / "board", "nano")
    before = snapshot(board)
    site.save(model={"backend": "tensorrt"})
    checks = results(edge("report", tmp_path / "r.tgz", "--trial", "--json", "-c", site.file, env=fake_gpu()))
    tried = ["camera.a", "kernels.nv12-float32-linear", "kernels.nms", "sensors", "clocks", "engine", "benchmark"]
    tried += ["fitted_engine", "close_up", "classifier"]
    assert {name: checks[name]["status"] for name in tried} == dict.fromkeys(tried, "ok"), checks
    assert "verified" in checks["engine"]["message"] and snapshot(board) == before
    assert {"trial.json", "bench.json", "doctor.json", "engines.json"} <= set(archive_parts(tmp_path / "r.tgz"))


def test_a_service_is_stopped_and_started_again_whatever_fails(site, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/systemctl").write_text(
        f'#!/bin/sh\n[ "$1" = show ] || exec echo "$2" >>{tmp_path}/calls\n'
        f'printf "%s\\n" LoadState=loaded ActiveState=active "ExecStart=edge run -c {site.file}"\n'
    )
    (tmp_path / "bin/systemctl").chmod(0o755)
    model = (tmp_path / "spots.onnx").read_bytes()
    env = {"PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}"}
    (tmp_path / "spots.onnx").write_text("broken")
    with Edge("report", tmp_path / "r.tgz", "--trial", "--json", "-c", site.file, env=env) as trial:
        until(lambda: (tmp_path / "calls").exists() and (tmp_path / "calls").read_text() == "stop\nstart\n", 300)
        trial.process.send_signal(signal.SIGHUP)
        (tmp_path / "spots.onnx").write_bytes(model)
        with site.start():
            checks = results(trial.wait())
            assert "edge is running" in edge("report", tmp_path / "2.tgz", "--trial", "-c", site.file, expect=2).err
    assert "not a whole ONNX file" in checks["benchmark"]["message"] and checks["restart"]["status"] == "ok"
    assert {"fitted_engine", "close_up", "classifier", "clip"} <= set(checks)
    assert checks["engine"]["status"] == ("critical" if has_real_gpu() else "unknown")
    assert not (tmp_path / "2.tgz").exists()


@pytest.mark.full
def test_a_kernel_that_is_wrong_is_named(tmp_path):
    env = fake_gpu()
    (tmp_path / "nvcc").write_text(
        f'#!/bin/sh\nsed -i "s/blue_from_u \\* u/blue_from_u * v/; s/area > iou/area > 2/" kernels.cu\n'
        f'PATH={env["PATH"]} exec nvcc "$@"\n'
    )
    (tmp_path / "nvcc").chmod(0o755)
    done = edge("doctor", "--kernels", "--json", env={**env, "PATH": f"{tmp_path}:{env['PATH']}"}, expect=1)
    checks = {check["name"]: check["message"] for check in json.loads(done.out)["checks"]}
    assert "picture is off" in checks["kernels.nv12-float32-cubic"] and "not numpy's" in checks["kernels.nms"]
    assert "not numpy's" in checks["kernels.bgr-float16-linear"]
