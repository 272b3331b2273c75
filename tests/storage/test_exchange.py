"""The tests of export and import again, between two installations on PostgreSQL."""

import pytest

from storage import Store
from tests.ui.test_export import (  # noqa: F401 (pytest collects them)
    runs,
    store,
    test_a_bad_file_gets_a_sentence_and_leaves_nothing,
    test_a_file_saved_another_way_imports_the_same,
    test_a_mangled_file_is_refused_or_harmless,
    test_a_run_stands_alone_with_its_exact_requests,
    test_an_imported_call_never_runs,
    test_no_cell_of_the_log_is_a_formula,
    test_secrets_configured_since_are_masked,
)
from ui.home import Home


def installation(server):
    with server.database() as url:
        home = Home()
        home.store = Store(url, home.folder)
        yield home


@pytest.fixture
def home(postgres_server):
    yield from installation(postgres_server)


@pytest.fixture
def elsewhere(postgres_server):
    yield from installation(postgres_server)
