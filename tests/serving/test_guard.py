"""Every request goes to the tests' own server. Only its headers vary."""

import pytest

from tests.serving.running import ANSWERABLE


@pytest.mark.parametrize(
    "host", ["localhost:9", "LOCALHOST", "[::1]:9", "192.0.2.1", "reader.test"]
)
def test_known_names_and_any_address_are_served(client, host):
    headers = {"Host": host, "Origin": f"https://{host}"}
    assert client.post(ANSWERABLE, headers=headers)[0] == 200


@pytest.mark.parametrize("host", ["other.test", "localhost.other.test", "127.0.0.1.test", "[", ""])
def test_another_name_is_refused_with_the_remedy(client, host):
    status, line = client.post(ANSWERABLE, headers={"Host": host})
    assert status == client.get("/", {"Host": host}).status == 403
    assert "--allow-host" in line["error"]


@pytest.mark.parametrize("origin", ["https://other.test", "http://127.0.0.1:9", "null"])
def test_another_sites_page_is_refused(client, origin):
    assert client.post(ANSWERABLE, headers={"Origin": origin})[0] == 403


@pytest.mark.parametrize("path", ["/", "/page.js", "/missing"])
def test_the_page_may_load_nothing_from_outside(client, path):
    headers = client.get(path).headers
    rules = [rule.split() for rule in headers["Content-Security-Policy"].split(";")]
    assert rules[0] == ["default-src", "'none'"]
    assert {word for rule in rules for word in rule[1:]} == {"'none'", "'self'", "'script'"}
    assert headers["X-Content-Type-Options"] == "nosniff"
