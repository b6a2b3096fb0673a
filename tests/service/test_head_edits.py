"""An edit of model.head while the daemon runs."""

from tests.helpers import until
from tests.models.heads.test_in_use import SPOT_HEAD, WITHOUT_BLUE
from tests.service.conftest import sees


def test_an_edited_head_is_used_and_a_wrong_one_is_taken_back(site):
    site.save(model={"family": "yolox", "head": SPOT_HEAD})
    with site.start() as daemon:
        sees(daemon, "red", "blue")
        site.save(model={"head": WITHOUT_BLUE, "labels": ["green", "red"]})
        sees(daemon, "red")
        site.save(model={"head": {**SPOT_HEAD, "scores": {"column": 8}}})
        until(lambda: "model.head.scores.column" in daemon.err)
        sees(daemon, "red")
