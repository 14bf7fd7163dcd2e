import pytest

from support.sessions import Session, delete_all


@pytest.fixture
def tidy_daemon(daemon):
    """The shared daemon, whose sessions and snapshots are deleted afterwards."""
    yield daemon
    delete_all(daemon.api)


@pytest.fixture
def new_session(tidy_daemon, runtime):
    """Starts sessions in `base`, in each runtime class, with the API's field names."""
    return lambda **fields: Session.create(tidy_daemon, image="base", runtime=runtime, **fields)


@pytest.fixture
def session(new_session):
    return new_session()
