import signal

import pytest
from lab import Lab

# A shell starts a background job with Ctrl-C ignored, and the programs under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True, scope="session")
def registry_of_the_session(tmp_path_factory):
    """No program that a test starts sees the benches of whoever runs the tests."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(autouse=True)
def registry_of_the_test(monkeypatch, tmp_path):
    """Nor those of another test. It is the registry of the test's `lab`."""
    monkeypatch.setenv("XDG_STATE_HOME", str(Lab(tmp_path).state))


@pytest.fixture
def lab(tmp_path):
    made = Lab(tmp_path)
    yield made
    made.close()
