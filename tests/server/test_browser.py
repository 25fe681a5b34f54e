import json
import shutil

import pytest

from tests.server.serving import HEADERS, in_thread, question

LOOPBACK_ONLY = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
ATTEMPT = """([url, options]) => fetch(url, options).then((response) => response.status, () => "blocked")"""


@pytest.mark.slow
def test_a_page_on_another_port_can_use_the_api_but_not_the_control_api(server):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with in_thread() as other, playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium, args=LOOPBACK_ONLY).new_page()
        page.goto(f"{other.url}/health")

        def attempt(path, **options):
            return page.evaluate(ATTEMPT, [server.url + path, options])

        assert attempt("/sessions/default/transcript") == "blocked"
        assert attempt("/sessions", method="POST", headers=HEADERS, body="{}") == "blocked"
        attempt("/sessions", method="POST", mode="no-cors")
        assert attempt("/v1/messages", method="POST", headers=HEADERS, body=json.dumps(question())) == 200
    assert (server.created, server.requests) == (0, 1)
