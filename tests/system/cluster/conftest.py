import pytest

from support.cluster import running_cluster


@pytest.fixture
def cluster(work, network):
    with running_cluster(work) as made:
        yield made
