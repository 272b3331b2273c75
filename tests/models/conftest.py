"""A real model for the tests that ask for it, downloaded once."""

import pytest

from agent.models import local
from agent.models.local import weights

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"


class Cancelled(Exception):
    pass


def prepare_until(stage):
    def cancel(progress):
        if progress.stage == stage and progress.fraction > 0.3:
            raise Cancelled

    with pytest.raises(Cancelled):
        local.prepare(SMALL, cancel)
    assert not local.describe(SMALL).ready


@pytest.fixture(scope="session")
def small_cache(tmp_path_factory):
    """A cache that was empty, with the model prepared through an interruption in each stage."""
    cache = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(weights, "user_cache_path", lambda name: cache)
        prepare_until("Downloading")
        prepare_until("Converting")
        stages = set()
        path = local.prepare(SMALL, lambda progress: stages.add(progress.stage))
        assert stages == {"Converting"}
    yield cache
    path.unlink()


@pytest.fixture(scope="module")
def path(small_cache):
    """The model's file. Its server is shared by the tests of a module."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(weights, "user_cache_path", lambda name: small_cache)
        yield local.prepare(SMALL)
        local.stop_all()
