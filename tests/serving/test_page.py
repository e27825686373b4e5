import json
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from qafeatures.loading import load_reader
from tests.serving.running import ANSWERABLE, UNANSWERABLE, running

MARKUP = "<img src=x onerror=\"document.title='ran'\"> &amp; 😀👩‍👩‍👧 𝒳"


@pytest.fixture(
    scope="module", params=["chromium", pytest.param("firefox", marks=pytest.mark.slow)]
)
def tab(request):
    """One for all the tests, since each new one starts a process."""
    if not (program := shutil.which(request.param) or shutil.which(f"{request.param}-esr")):
        pytest.skip(f"needs {request.param} on PATH")
    with sync_playwright() as playwright:
        if request.param == "chromium":
            browser = playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])
            tab = browser.new_page(permissions=["clipboard-read", "clipboard-write"])
        else:  # a stock Firefox, over WebDriver BiDi
            browser = playwright.firefox.launch(
                channel="moz-firefox",
                executable_path=program,
                firefox_user_prefs={"dom.events.testing.asyncClipboard": True},
            )
            tab = browser.new_page()
        # Firefox does not tell its driver what a request held.
        tab.add_init_script(
            "{const send = fetch; fetch = (url, how) => (window.sent = how?.body, send(url, how))}"
        )
        yield tab


@pytest.fixture
def page(tab, client):
    """Has answered its example. It may neither raise an error nor ask another host for anything."""
    urls, errors = [], []
    handlers = {"request": lambda r: urls.append(r.url), "pageerror": lambda e: errors.append(e)}
    for event, handler in handlers.items():
        tab.on(event, handler)
    tab.goto(client.url)
    tab.wait_for_selector("#result")
    yield tab
    tab.evaluate("sessionStorage.clear()")
    for event, handler in handlers.items():
        tab.remove_listener(event, handler)
    assert errors == []
    assert all(url.startswith(client.url) for url in urls)


def paste(page, text):
    page.evaluate("text => navigator.clipboard.writeText(text)", text)
    page.focus("#passage")
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.press("ControlOrMeta+v")


def ask(page, passage, question):
    """The request that was sent, and its line."""
    paste(page, passage)
    page.fill("#question", question)
    with page.expect_response("**/marks*") as caught:
        page.keyboard.press("Enter")
    page.wait_for_selector("#result[aria-busy=false]", state="attached")
    return json.loads(page.evaluate("window.sent")), caught.value.json()


def before_the_mark(page):
    return page.locator("mark").evaluate("""mark => {
        const range = new Range();
        range.setStart(mark.parentNode, 0);
        range.setEndBefore(mark);
        return range.toString();
    }""")


def test_text_stays_text_and_marks_fall_on_their_words(page):
    pasted = f"{ANSWERABLE['passage']}\r\n\r\n{MARKUP}".replace("Vela", "Vela 😀😀")
    passage = pasted.replace("\r\n", "\n")
    request, line = ask(page, pasted, ANSWERABLE["question"])
    assert request["passage"] == page.text_content("#text") == passage
    assert page.text_content("mark") == page.text_content("#answer") == line["answer"] == "1884"
    assert before_the_mark(page) == passage[: line["start"]]
    assert page.locator("#text u").all_text_contents() == ["harbour"]
    assert "<b>tiny</b>" in page.text_content("#reader")

    _, line = ask(page, MARKUP, MARKUP)
    assert page.text_content("#asked") == MARKUP
    assert page.locator(".span").all_text_contents() == [a["answer"] for a in line["top_answers"]]
    page.get_by_label("common_words").check()
    assert page.locator("img, b").count() == 0


def test_runners_up_and_features_by_keyboard(page):
    _, line = ask(page, ANSWERABLE["passage"], ANSWERABLE["question"])
    for key in ("Tab", "Tab", "ArrowRight"):  # past Ask, to the features
        page.keyboard.press(key)
    assert page.locator("#text u").all_text_contents() == ["The", "harbour", "opened"]
    for key in ("Tab", "ArrowDown"):
        page.keyboard.press(key)
    second = line["top_answers"][1]
    assert page.text_content("mark") == second["answer"]
    assert before_the_mark(page) == ANSWERABLE["passage"][: second["start"]]
    page.get_by_label("shape").check()
    assert page.locator(".labelled small").all_text_contents()[:2] == ["Xxx", "xxxx"]
    assert page.text_content("#feature-note").startswith(line["marks"]["descriptions"]["shape"])
    with page.expect_response("**/marks*"):
        page.press("#passage", "Control+Enter")
    expect(page.get_by_label("shape")).to_be_checked()


def test_an_abstention_marks_nothing_until_a_guess_is_chosen(page):
    _, line = ask(page, UNANSWERABLE["passage"], UNANSWERABLE["question"])
    assert (page.text_content("#answer"), page.locator("mark").count()) == ("No answer found", 0)
    assert "abstains above 50.0%" in page.text_content("#confidence")
    page.locator("#candidates input").first.check()
    assert page.text_content("mark") == line["top_answers"][0]["answer"]


def test_an_error_replaces_the_result_and_loses_no_text(page):
    ask(page, "Ivo sold figs.", "Who? " * 500)
    expect(page.get_by_role("alert")).to_contain_text("The question has 2,499 characters")
    assert (page.is_visible("#result"), page.input_value("#passage")) == (False, "Ivo sold figs.")
    page.route("**/marks*", lambda route: route.abort(), times=1)
    page.click("#ask")
    expect(page.get_by_role("alert")).to_contain_text("still running")
    ask(page, "Ivo sold figs.", "Who?")
    assert (page.is_visible("#result"), page.is_visible("#error")) == (True, False)


def test_a_long_passage_is_read_whole_and_drawn_in_part(page):
    filler = "Uninterruptedly, thunderstorms 😀 continued.\r\n" * 600
    pasted = f"{filler}{ANSWERABLE['passage']} {filler}"
    request, line = ask(page, pasted, ANSWERABLE["question"])
    assert request["passage"] == pasted.replace("\r\n", "\n")
    assert max(len(page.input_value("#passage")), len(page.text_content("#text"))) < 5000
    page.locator("#candidates input").first.check()
    best = line["top_answers"][0]
    assert page.text_content("mark") == best["answer"]
    assert request["passage"][: best["start"]].endswith(before_the_mark(page).removeprefix("… "))
    place = page.text_content("#place")
    page.click("#later")
    assert page.text_content("#place") != place
    assert ask(page, "Ivo sold figs.", "Who?")[0]["passage"] == "Ivo sold figs."
    assert not page.is_visible("#parts")


def test_the_users_text_is_never_lost(page):
    page.evaluate("navigator.clipboard.writeText('Ivo sold figs.')")
    page.focus("#passage")
    page.keyboard.press("ControlOrMeta+v")  # over the example, which is not selected
    for key in ("Tab", "Space"):
        page.keyboard.press(key)
    page.fill("#question", "Who?")
    page.reload()
    expect(page.locator("#question")).to_have_value("Who?")
    assert page.input_value("#passage") == "Ivo sold figs."
    page.click("#clear")
    page.click("#ask")
    expect(page.get_by_role("alert")).to_contain_text("Paste a passage")
    expect(page.locator("#passage")).to_be_focused()
    page.click("#undo")
    assert page.input_value("#passage") == "Ivo sold figs."

    paste(page, "Long " * 11_000)
    page.evaluate("navigator.clipboard.writeText('Short')")
    page.keyboard.press("ControlOrMeta+v")
    assert page.input_value("#passage").startswith("Long Long")


def test_dropped_files_are_read_and_the_answer_names_its_source(page):
    files = {"a.txt": "😀 It rained.", "b.png": "\0", "c.md": f"Notes\n\n{ANSWERABLE['passage']}"}
    dropped = page.evaluate_handle(
        """files => {
            const transfer = new DataTransfer();
            for (const name in files) transfer.items.add(new File([files[name]], name));
            return transfer;
        }""",
        files,
    )
    page.dispatch_event("#passage", "drop", {"dataTransfer": dropped})
    expect(page.get_by_role("alert")).to_contain_text("Skipped b.png: not UTF-8")
    page.fill("#question", ANSWERABLE["question"])
    page.click("#ask")
    expect(page.locator("#source")).to_have_text("From c.md, line 3")
    assert page.text_content("mark") == "1884"


def test_a_hung_server_can_be_cancelled(page):
    page.route("**/marks*", lambda route: None, times=1)
    page.click("#ask")
    page.click("#cancel")
    expect(page.locator("#status")).to_have_text("Cancelled.")
    assert ask(page, "Ivo sold figs.", "Who?")[1]["id"] is None


def test_labelled_tokens_keep_their_order_and_emoji_stay_whole(page):
    ask(page, "Ivo said שלום עולם טוב and left 👩‍👩‍👧 🇳🇴🇸🇪", "Who said it?")
    page.get_by_label("shape").check()
    lefts = page.locator(".labelled").evaluate_all(
        "all => Object.fromEntries(all.map(x => [x.firstChild.data, x.offsetLeft]))"
    )
    assert (
        lefts["Ivo"] < lefts["said"] < lefts["טוב"] < lefts["עולם"] < lefts["שלום"] < lefts["and"]
    )
    assert {"👩‍👩‍👧", "🇳🇴", "🇸🇪"} <= lefts.keys()


def test_nothing_is_wider_than_a_phone_or_a_desktop(page):
    ask(page, f"{ANSWERABLE['passage']} {'w' * 300}", "w" * 300)
    page.get_by_label("common_words").check()
    for width in (320, 380, 1280):
        page.set_viewport_size({"width": width, "height": 720})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator("#text").evaluate("box => box.scrollWidth <= box.clientWidth")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["squad1", "squad2"])
def test_the_shipped_readers_answer_the_example(tab, name):
    with running(load_reader(name), name) as client:
        tab.goto(client.url)
        assert tab.text_content("mark") == "1874"
