import shutil
from dataclasses import replace

import pytest

from stopreason import Finding, Script, call, reply, say
from stopreason.checks.reactions import Reaction
from stopreason.report import safe, write_page
from tests.report.runs import HOSTILE, Direct, bug, loop

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--no-first-run",
    "--disable-sync",
]


@pytest.fixture
def view(tmp_path):
    """Writes a page and opens it. The page may log no error, and ask for nothing but itself."""
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    path, problems = tmp_path / "page.html", []
    # Playwright holds an event loop for as long as it runs, so it cannot outlive one test.
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=QUIET)
        page = browser.new_page(offline=True)
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", problems.append)
        page.on("request", lambda request: request.url == path.as_uri() or problems.append(request.url))

        def view(*arguments, **options):
            write_page(path, *arguments, **options)
            page.goto(path.as_uri())
            return page

        yield view
        browser.close()
    assert problems == []


def focused(page):
    return " ".join(page.locator(":focus").inner_text().split())


def test_a_finding_leads_to_its_fault_and_a_call_to_its_result_by_keyboard(view):
    first = bug(lambda: loop(answers=1), reply(call("ping"), call("ping"))).findings
    direct = Direct(say("One two three four five six.").chunks(6).cut(after=4))
    direct.rounds(1, stream=True)
    second = [Finding("cut-stream", "it took half.", transcript=direct.transcript, exchange=1)]
    page = view("A run", [*second, *first], reactions=[Reaction("two calls", "answered", 3)])
    assert page.locator("h2").all_text_contents() == ["Findings", "Replies and reactions", "Conversation"]
    assert page.locator(".reactions tbody").inner_text().split()[:3] == ["two", "calls", "answered"]

    assert page.locator(".raw pre").count() == 0
    page.get_by_text("Raw events").press("Enter")
    events = page.locator(".raw pre").last.inner_text()
    assert (events.count("event: content_block_delta"), events.count("message_stop")) == (2, 0)

    page.get_by_role("button", name="Open the conversation").last.press("Enter")
    assert "never answered" in focused(page)
    page.get_by_role("button", name="result in 2").press("Enter")
    assert focused(page).startswith("tool_result ping")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert focused(page).startswith("tool_use ping")

    def background():
        return page.locator("body").evaluate("body => getComputedStyle(body).backgroundColor")

    light = background()
    page.emulate_media(color_scheme="dark")
    assert background() != light
    page.get_by_role("button", name="Light / dark").press("Enter")
    assert background() == light


def test_recorded_text_stays_text(view):
    turn = reply(HOSTILE, call("ping", {HOSTILE: HOSTILE}), call("ping"))
    (finding,) = bug(lambda: loop(HOSTILE, answers=1, result=HOSTILE, system=HOSTILE), turn).findings
    words = dict.fromkeys(["kind", "message", "fix", "location", "api_error", "test"], HOSTILE)
    finding = replace(finding, notes=(HOSTILE,), script=Script(HOSTILE), **words)
    page = view(HOSTILE, [finding], reactions=[Reaction(HOSTILE, HOSTILE, 1)], notes=[HOSTILE])
    for summary in page.locator("summary").all():
        summary.click()
    page.locator(".raw pre").nth(3).wait_for()
    assert page.locator("h1").inner_text() == page.locator(".entry .text").first.inner_text() == safe(HOSTILE)
    assert (page.locator("img").count(), page.locator("script").count(), page.evaluate("window.hit")) == (0, 2, None)
    assert safe(text := page.locator("main").inner_text()) == text


def test_a_long_conversation_is_built_as_it_is_reached(view):
    direct = Direct(then=call("ping"))
    cached = {"cache_control": {"type": "ephemeral"}}
    messages = direct.rounds(299, system="Be brief. " * 1000, **cached)
    direct.rounds(1, messages, system="Be long. " * 1000, **cached)
    page = view("Long", transcript=direct.transcript)
    assert page.locator(".step").count() <= 100
    assert f"${direct.transcript.cost:.2f}" in page.locator(".legend").inner_text()
    assert page.locator(".misses li").inner_text().startswith("Cache miss: request 300")
    for key in ("End", "ArrowLeft"):
        page.locator(".overlay").press(key)
    assert "cache read" in page.locator(".readout").inner_text()
    page.keyboard.press("Enter")
    assert page.locator(":focus").get_attribute("id") == "request-299"
    page.locator(".page").nth(2).scroll_into_view_if_needed()
    page.locator("#request-125").wait_for(state="attached")


def test_a_page_grows_with_its_turns_and_not_with_their_histories(tmp_path):
    def size(turns):
        direct = Direct(then=call("ping"))
        direct.rounds(turns, system="Be brief. " * 1000, stream=True)
        write_page(tmp_path / "page.html", "Long", transcript=direct.transcript)
        return (tmp_path / "page.html").stat().st_size

    small, medium, large = map(size, (1, 101, 201))
    assert large - medium < 1.05 * (medium - small) < 100 * 4000
