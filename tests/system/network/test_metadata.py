"""Cloud metadata addresses. They are only ever put to `policyc query`, which opens no socket."""

import pytest

from support.jobs import policy
from support.network_jobs import API, grant

pytestmark = pytest.mark.usefixtures("network")

BROAD = 'addresses = ["0.0.0.0/0", "::/0"] because "a test"'
ADDRESSES = ["169.254.169.254", "169.254.170.2", "168.63.129.16", "100.100.100.200", "fd00:ec2::254"]
EMBEDDED = ["::ffff:169.254.169.254", "::ffff:a9fe:a9fe", "64:ff9b::a9fe:a9fe", "2002:a9fe:a9fe::"]
SPELLINGS = ["169.254.169.254", "2852039166", "0xa9fea9fe", "0251.0376.0251.0376", "169.254.43518", "[::ffff:a9fe:a9fe]"]


def query(work, addresses, url, *options, host=API):
    work.write("job.policy", policy(grant('allow GET "/**"', addresses, host=host)))
    return work.run("policyc", "query", "job.policy", "request", "GET", url, *options, status=None)


@pytest.mark.parametrize("address", ADDRESSES + EMBEDDED)
@pytest.mark.parametrize("addresses", ["", BROAD], ids=["public", "broad"])
def test_a_metadata_address_is_denied_even_under_a_broad_range(work, addresses, address):
    result = query(work, addresses, f"https://{API}/", "--address", address)
    assert result.returncode == 1 and "denied" in result.stdout


def test_a_broad_range_allows_other_inner_addresses(work):
    assert query(work, "", f"https://{API}/", "--address", "10.1.2.3").returncode == 1
    assert query(work, BROAD, f"https://{API}/", "--address", "10.1.2.3").returncode == 0


@pytest.mark.parametrize("address", ADDRESSES)
def test_the_exact_address_can_be_granted_with_a_reason(work, address):
    exact = f'addresses = ["{address}/{128 if ":" in address else 32}"]'
    assert "because" in query(work, exact, f"https://{API}/", "--address", address).stderr
    assert query(work, f'{exact} because "a test"', f"https://{API}/", "--address", address).returncode == 0


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_no_spelling_in_a_url_is_allowed(work, spelling):
    result = query(work, BROAD, f"https://{spelling}/", "--address", "169.254.169.254")
    assert result.returncode == 1 and "denied" in result.stdout
