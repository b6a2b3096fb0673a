import os
import subprocess
from contextlib import closing

import pytest

from tests.guides.guide import PASSWORD, Guide
from tests.helpers import need_program
from tests.outputs.notify_rigs import Phone
from tests.outputs.rigs import Broker


@pytest.fixture
def phone():
    phone = Phone().start()
    yield phone
    phone.stop()


@pytest.fixture
def guide(request, tmp_path, phone):
    """Returns the guide that the test's file is named after."""
    return Guide(request.module.__name__.rpartition("_")[2], tmp_path, phone.url)


@pytest.fixture
def broker(guide, tmp_path):
    """Yields a broker that accepts only the guide's user. Its `open` starts it, and returns a subscriber."""
    user = guide.config.outputs.mqtt.username
    users_file = tmp_path / "users"
    subprocess.run([need_program("mosquitto_passwd"), "-c", "-b", str(users_file), user, PASSWORD], check=True)
    with closing(Broker(tmp_path)) as broker:
        guide.overrides["outputs.mqtt.url"] = broker.url
        broker.open = lambda: broker.start(f"password_file {users_file}").listen(login=(user, PASSWORD))
        yield broker


@pytest.fixture
def real_model(guide, data):
    guide.overrides["model.source"] = data / "models/yolox_nano.onnx"


@pytest.fixture
def vtest(real_model):
    """Returns the path of a video of people on a square, and gives the guide a real model."""
    if not os.environ.get("EDGE_TEST_VIDEO"):
        pytest.skip("it needs vtest.avi in EDGE_TEST_VIDEO; see docs/testing.md")
    return os.environ["EDGE_TEST_VIDEO"]
