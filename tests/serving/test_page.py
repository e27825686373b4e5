"""The page, in a browser, against a server on loopback. All the text is model-written."""

import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

import qafeatures
from qafeatures.corpus import limits, parse_request
from qafeatures.runtime.documents.index import Index
from qafeatures.runtime.extraction.document import Document
from qafeatures.serving import app, collection, lanes
from tests.adaptation.invented import TINY, market, typed_feature
from tests.serving.running import ANSWERABLE, UNANSWERABLE, running

MARKUP = "<img src=x onerror=\"document.title='ran'\"> &amp; 😀👩‍👩‍👧 𝒳"
HARBOUR, WHEN = ANSWERABLE["passage"], ANSWERABLE["question"]
FILLER = "Uninterruptedly, thunderstorms 😀 continued.\n"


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
        yield tab


@pytest.fixture
def page(tab, client):
    """Has answered its example. It may neither raise an error nor ask another host for anything."""
    urls, errors = [], []
    handlers = {"request": lambda r: urls.append(r.url), "pageerror": lambda e: errors.append(e)}
    handlers["dialog"] = lambda dialog: dialog.accept()
    for event, handler in handlers.items():
        tab.on(event, handler)
    tab.goto(client.url)
    tab.wait_for_selector("#result")
    yield tab
    tab.unroute_all(behavior="ignoreErrors")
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


def ask(page, question, passage=None):
    """The line that the server gave."""
    if passage is not None:
        paste(page, passage)
    page.fill("#question", question)
    with page.expect_response(lambda x: x.url.endswith("/answer") and x.status != 410) as caught:
        page.keyboard.press("Enter")
    page.wait_for_selector("#result[aria-busy=false]", state="attached")
    return caught.value.json()


def drop(page, files):
    """`files` maps names to texts, or to a number of zero bytes."""
    page.evaluate(
        """files => {
            const dataTransfer = new DataTransfer();
            for (const [name, content] of Object.entries(files)) {
                const part = typeof content === "number" ? new Uint8Array(content) : content;
                dataTransfer.items.add(new File([part], name, { lastModified: 1 }));
            }
            dispatchEvent(new DragEvent("drop", { dataTransfer }));
        }""",
        files,
    )


def drop_from_disk(page, paths):
    """A real drop, since a script cannot make one that holds a folder."""
    if page.context.browser.browser_type.name != "chromium":
        pytest.skip("needs Chromium's own protocol")
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": kind, "x": 99, "y": 99, "data": data})
    session.detach()


def hold(page, pattern):
    """The next such request waits in the list until the test lets it go on."""
    held = []
    page.route(pattern, lambda route: held.append(route), times=1)
    return held


def expect_listed(page, *names):
    expect(page.locator("#file-list bdi")).to_have_text(list(names))
    expect(page.locator("#file-list .waiting")).to_have_count(0)


def before_the_mark(page):
    return page.locator("mark").evaluate("""mark => {
        const range = new Range();
        range.setStart(mark.parentNode, 0);
        range.setEndBefore(mark);
        return range.toString();
    }""")


def test_text_stays_text_and_marks_fall_on_their_words(page):
    pasted = f"{HARBOUR}\r\n\r\n{MARKUP}".replace("Vela", "Vela 😀😀")
    passage = pasted.replace("\r\n", "\n")
    line = ask(page, WHEN, pasted)
    assert page.text_content("#text") == passage
    assert page.text_content("mark") == page.text_content("#answer") == line["answer"] == "1884"
    assert before_the_mark(page) == passage[: line["start"]]
    assert page.locator("#text u").all_text_contents() == ["harbour"]
    assert "<b>tiny</b>" in page.text_content("#reader")

    drop(page, {"<b>a.txt": MARKUP, "<img src=x>.png": 9})
    line = ask(page, MARKUP)
    assert page.text_content("#asked") == MARKUP
    assert page.locator(".span").all_text_contents() == [a["answer"] for a in line["top_answers"]]
    page.get_by_label("common_words").check()
    assert page.locator("img, b").count() == 0


def test_features_and_runners_up_by_keyboard(page):
    line = ask(page, WHEN, HARBOUR)
    for key in ("Tab", "Tab", "Tab", "ArrowRight"):  # past Ask and the text, to the features
        page.keyboard.press(key)
    assert page.locator("#text u").all_text_contents() == ["The", "harbour", "opened"]
    for key in ("Tab", "ArrowDown"):
        page.keyboard.press(key)
    second = line["top_answers"][1]
    assert page.text_content("mark") == second["answer"]
    assert before_the_mark(page) == HARBOUR[: second["start"]]
    page.get_by_label("shape").check()
    assert page.locator(".labelled small").all_text_contents()[:2] == ["Xxx", "xxxx"]
    with page.expect_response("**/page/part"):
        page.press("#passage", "Control+Enter")
    expect(page.get_by_label("shape")).to_be_checked()


def test_each_feature_has_its_own_plain_description(page, reader, monkeypatch):
    monkeypatch.setattr(
        reader._inputs.features["shape"], "describe", lambda: "Uses `<b>` and ``x``."
    )
    ask(page, WHEN, HARBOUR)
    notes = []
    for chip in page.locator("#features input").all()[1:]:
        chip.check()
        notes.append(re.split("It is on for|Each token has", page.text_content("#feature-note"))[0])
    assert len(set(notes)) == len(notes) > 2 and "`" not in "".join(notes)
    page.get_by_label("shape").check()
    assert page.locator("#feature-note code").all_text_contents() == ["<b>", "x"]


def test_an_abstention_says_why_and_marks_nothing_until_a_guess_is_chosen(page):
    line = ask(page, UNANSWERABLE["question"], UNANSWERABLE["passage"])
    assert (page.text_content("#answer"), page.locator("mark").count()) == ("No answer found", 0)
    assert page.text_content("#confidence").startswith("The text does not seem to hold the answer.")
    page.locator("#candidates input").first.check()
    assert page.text_content("mark") == line["top_answers"][0]["answer"]


def test_an_error_replaces_the_result_and_loses_no_text(page):
    ask(page, "Who? " * 500, "Ivo sold figs.")
    expect(page.get_by_role("alert")).to_contain_text("The question has 2,499 characters")
    assert (page.is_visible("#result"), page.input_value("#passage")) == (False, "Ivo sold figs.")
    page.route("**/page/answer", lambda route: route.abort(), times=1)
    page.click("#ask")
    expect(page.get_by_role("alert")).to_contain_text("still running")
    ask(page, "Who?")
    assert (page.is_visible("#result"), page.is_visible("#error")) == (True, False)


def test_a_long_passage_is_drawn_in_parts_with_a_way_back_to_the_answer(page, reader):
    passage = f"{FILLER * 600}{HARBOUR} {FILLER * 600}"
    line = ask(page, WHEN, passage)
    (expected,) = reader.answer([parse_request(ANSWERABLE | {"passage": passage})], top_k=5)
    assert [x["start"] for x in line["top_answers"]] == [
        x["start"] for x in expected["top_answers"]
    ]
    assert max(len(page.input_value("#passage")), len(page.text_content("#text"))) < 5000
    page.locator("#candidates input").first.check()
    best = line["top_answers"][0]
    assert page.text_content("mark") == best["answer"]
    assert passage[: best["start"]].endswith(before_the_mark(page))
    assert not page.is_visible("#back")
    page.press("#earlier", "Enter")
    expect(page.locator("mark")).to_have_count(0)
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("mark")).to_have_text(best["answer"])
    expect(page.locator("#text")).to_be_focused()
    ask(page, "Who?", "Ivo sold figs.")
    assert (page.text_content("#text"), page.is_visible("#parts")) == ("Ivo sold figs.", False)


def test_the_users_text_is_never_lost(page):
    page.evaluate("navigator.clipboard.writeText('Ivo sold figs.')")
    page.focus("#passage")
    page.keyboard.press("ControlOrMeta+v")  # over the example, which is not selected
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


def test_typed_text_outlasts_two_drops_and_a_reload(page):
    page.fill("#passage", "Ivo sold figs.")
    drop(page, {"a.txt": "It rained."})
    drop(page, {"b.txt": HARBOUR})
    expect_listed(page, "a.txt", "b.txt")
    page.click("#undo")
    expect_listed(page, "a.txt")
    page.click("#undo")
    assert page.is_visible("#passage") and page.input_value("#passage") == "Ivo sold figs."
    for _ in range(2):
        page.keyboard.press("Enter")  # the focus has moved to Redo
    expect_listed(page, "a.txt", "b.txt")
    page.reload()
    assert ask(page, WHEN)["source"] == "b.txt"
    page.click("#clear")
    assert page.is_visible("#passage") and page.input_value("#passage") == "Ivo sold figs."


def test_files_are_listed_added_to_and_removed(page):
    drop(page, {"a.txt": "😀 It rained.", "b.png": 9})
    expect_listed(page, "a.txt", "b.png")
    drop(page, {"a.txt": "😀 It rained.", "c.md": f"Notes\n\n{HARBOUR}"})
    drop(page, {"a.txt": "Another file of the same name."})
    expect_listed(page, "a.txt", "b.png", "c.md", "a (2).txt")
    ask(page, WHEN)
    assert (page.text_content("#source"), page.text_content("mark")) == (
        "From c.md, line 3",
        "1884",
    )
    assert page.text_content("#file-list small >> nth=0") == "12 characters"
    assert page.text_content(".skipped small").startswith("Skipped: not ")
    assert page.text_content("#warning").startswith("Skipped b.png: not ")
    page.get_by_label("Remove c.md").press("Enter")
    expect_listed(page, "a.txt", "b.png", "a (2).txt")
    expect(page.get_by_label("Remove a (2).txt")).to_be_focused()
    assert "c.md" not in {each["source"] for each in ask(page, WHEN)["top_answers"]}


def test_dropped_files_and_folders_give_what_ask_gives(page, reader, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {f"notes/{n}.txt": HARBOUR.replace("1884", str(1700 + n)) for n in range(18)}
    files |= {"notes/old/vela.md": f"{FILLER * 80}\n{HARBOUR}", "notes/old/photo.png": "\0"}
    files |= {"notes/.git/harbour": HARBOUR, "quay.txt": HARBOUR.replace("1884", "1901")}
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    visible = sorted(name for name in files if ".git" not in name)
    drop_from_disk(page, [tmp_path / "notes", tmp_path / "quay.txt"])
    expect_listed(page, *visible)
    for question in (WHEN, "Who built the wall at the quay?"):
        line = ask(page, question)
        expected = reader.answer_from(question, [Path("notes"), Path("quay.txt")], top_k=5)
        for each in line["top_answers"]:
            del each["part"]
        assert line.items() >= expected.items()
    page.click("#clear")
    page.set_input_files("#folder", tmp_path / "notes")
    expect_listed(page, *visible[:-1])


def test_a_question_may_name_its_file_and_a_runner_up_has_its_own_source(page):
    drop(page, {"globex.txt": HARBOUR.replace("1884", "1901"), "acme.txt": HARBOUR})
    line = ask(page, WHEN.replace("the harbour", "the Acme harbour"))
    headline = ["1884", "From acme.txt, line 1"]
    assert page.locator("#answer, #source").all_text_contents() == headline
    rank = [each["source"] for each in line["top_answers"]].index("globex.txt")
    assert page.locator(".from").nth(rank).text_content() == "globex.txt, line 1"
    page.locator("#candidates input").nth(rank).check()
    expect(page.locator("#text-heading")).to_have_text("globex.txt begins here")
    assert page.text_content("mark") == line["top_answers"][rank]["answer"]
    assert page.locator("#answer, #source").all_text_contents() == headline


def test_pages_are_marked_and_an_unread_one_is_named(page, monkeypatch):
    text = f"It rained. {HARBOUR}"
    document = Document(text, "page", (11, 11, text.index("1884") + 5), "page 2 has no text")
    monkeypatch.setattr(app, "read_document", lambda name, file: document)
    drop(page, {"a.pdf": "%PDF"})
    ask(page, WHEN)
    assert page.text_content("#source") == "From a.pdf, page 3"
    assert page.text_content("#text-heading") == "a.pdf begins here, on page 1"
    marks = page.locator(".page-mark").evaluate_all("all => all.map(x => x.ariaLabel)")
    assert (marks, page.text_content("#text")) == (["Page 3", "Page 4"], text)
    assert page.text_content("#warning") == "Could not read all of a.pdf: page 2 has no text."
    assert page.text_content(".incomplete small") == "4 pages, but page 2 has no text"


def test_a_question_waits_for_the_files_that_are_opening(page):
    held = hold(page, "**/page/file*")
    drop(page, {"a.txt": "It rained.", "b.txt": HARBOUR})
    expect(page.locator(".waiting")).to_have_count(2)
    page.fill("#question", WHEN)
    page.click("#ask")
    expect(page.locator("#status")).to_have_text("Waiting for the files to open…")
    held[0].continue_()
    expect(page.locator("#source")).to_have_text("From b.txt, line 1")
    expect_listed(page, "a.txt", "b.txt")


def test_a_file_that_hangs_can_be_removed_and_brought_back(page):
    hold(page, "**/page/file*")
    drop(page, {"a.txt": "It rained.", "b.txt": HARBOUR})
    page.get_by_label("Remove a.txt").click()
    expect_listed(page, "b.txt")
    page.click("#undo")
    expect_listed(page, "a.txt", "b.txt")
    assert page.text_content("#passage-note") == "2 files will be searched."


def test_what_is_over_a_limit_is_never_called_searchable(page):
    drop(page, {"film.txt": lanes.MAX_BODY_BYTES + 1})
    expect(page.locator(".skipped small")).to_contain_text("over the page's limit of 32 MB")
    assert page.text_content("#passage-note") == "No file will be searched, and 1 skipped."
    page.click("#ask")
    expect(page.get_by_role("alert")).to_have_text("None of the files has text to search.")
    page.click("#clear")

    # The server is spared the work: each file comes back as 16 MB of text.
    page.evaluate("""() => {
        const send = fetch;
        const reply = { json: () => ({ text: "a".repeat(16e6), unit: "page", breaks: [] }) };
        window.fetch = (url, how) => (url.startsWith("page/file") ? reply : send(url, how));
    }""")
    drop(page, {"a.gz": 1, "b.gz": 1})
    expect(page.locator(".skipped")).to_contain_text("b.gzSkipped: no room")
    page.get_by_label("Remove a.gz").click()
    assert page.text_content("#passage-note") == "1 file will be searched."
    page.click("#clear")

    paste(page, "a" * (limits.MAX_PASSAGE_CHARACTERS + 1))
    expect(page.locator("#passage-note")).to_contain_text("over the limit of 2,000,000")
    drop(page, dict.fromkeys(map(str, range(collection.MAX_FILES + 1)), 1))
    expect(page.get_by_role("alert")).to_contain_text("up to 10,000 files")


def test_a_second_question_sends_and_indexes_nothing_again(page, monkeypatch):
    indexed, add = [], Index.add_file
    monkeypatch.setattr(Index, "add_file", lambda *x: indexed.append(x[1]) or add(*x))
    drop(page, {"book.txt": f"{FILLER * 200}\n{HARBOUR}"})
    first = ask(page, WHEN)
    monkeypatch.setattr(lanes, "MAX_BODY_BYTES", 200)
    assert (ask(page, WHEN), indexed) == (first, ["book.txt"])


def test_the_page_sends_its_files_again_if_the_server_has_dropped_them(page, client):
    drop(page, {"a.txt": HARBOUR})
    with page.expect_request("**/page/answer") as caught:
        first = ask(page, WHEN)
    key = {"Collection-Key": caught.value.headers["collection-key"]}
    client.post(None, "/page/collection", key, "DELETE")
    with page.expect_request("**/page/part") as caught:
        assert ask(page, WHEN) == first
    with page.expect_response("**/page/collection"):
        page.click("#clear")
    key = {"Collection-Key": caught.value.headers["collection-key"]}
    assert client.post({"question": WHEN}, "/page/answer", key)[0] == 410


def test_a_runner_up_is_called_one_and_leads_back_to_the_answer(page):
    line = ask(page, WHEN, HARBOUR)
    assert not page.is_visible("#runner-up")
    page.locator("#candidates input").nth(1).check()
    expect(page.locator("mark")).to_have_text(line["top_answers"][1]["answer"])
    page.click("#show-answer")
    expect(page.locator("mark")).to_have_text(line["answer"])
    assert not page.is_visible("#runner-up")


def test_an_answer_fades_when_its_text_changes_and_goes_with_it(page):
    def is_faded():
        faint = page.locator("#findings").evaluate("x => getComputedStyle(x).opacity < 0.5")
        assert faint == page.is_visible("#stale")
        return faint

    ask(page, WHEN, HARBOUR)
    assert not is_faded()
    drop(page, {"a.txt": "It rained."})
    expect_listed(page, "a.txt")
    assert is_faded()
    page.click("#undo")
    assert not is_faded()
    held = hold(page, "**/page/answer")
    with page.expect_request("**/page/answer"):
        page.click("#ask")
    page.press("#passage", "x")  # while the server reads
    held[0].continue_()
    page.wait_for_selector("#result[aria-busy=false]")
    assert is_faded()
    page.click("#clear")
    assert not page.is_visible("#result")


def test_asking_does_not_depend_on_the_readers_name(page):
    page.route("**/reader", lambda route: route.abort(), times=1)
    page.reload()
    assert ask(page, WHEN, HARBOUR)["answer"] == page.text_content("#answer") == "1884"
    expect(page.locator("#reader")).to_contain_text("tiny")


def test_a_hung_server_can_be_cancelled(page):
    hold(page, "**/page/answer")
    page.click("#ask")
    page.click("#cancel")
    expect(page.locator("#status")).to_have_text("Cancelled.")
    assert ask(page, WHEN, HARBOUR)["answer"] == "1884"


def test_labelled_tokens_keep_their_order_and_emoji_stay_whole(page):
    ask(page, "Who said it?", "Ivo said שלום עולם טוב and left 👩‍👩‍👧 🇳🇴🇸🇪")
    page.get_by_label("shape").check()
    lefts = page.locator(".labelled").evaluate_all(
        "all => Object.fromEntries(all.map(x => [x.firstChild.data, x.offsetLeft]))"
    )
    assert (
        lefts["Ivo"] < lefts["said"] < lefts["טוב"] < lefts["עולם"] < lefts["שלום"] < lefts["and"]
    )
    assert {"👩‍👩‍👧", "🇳🇴", "🇸🇪"} <= lefts.keys()


def test_nothing_is_wider_than_a_phone_or_a_desktop(page):
    drop(page, {f"{'w' * 200}.txt": f"{HARBOUR} {'w' * 300}", "a.txt": "It rained.", "b.png": 9})
    ask(page, "w" * 300)
    page.get_by_label("common_words").check()
    for width in (320, 390, 1280):
        page.set_viewport_size({"width": width, "height": 720})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator("#text").evaluate("box => box.scrollWidth <= box.clientWidth")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["squad1", "squad2"])
def test_the_shipped_readers_answer_the_example(tab, name):
    with running(qafeatures.load(name), name) as client:
        tab.goto(client.url)
        assert tab.text_content("mark") == "1874"


def test_the_page_shows_which_features_moved_an_answer(tab):
    reader = qafeatures.adapt(market(), TINY, [typed_feature()], method="correct").reader
    row = market(1, seed=1)[0]
    with running(reader) as client:
        tab.goto(client.url)
        tab.wait_for_selector("#result")
        ask(tab, row["question"], row["context"])
        expect(tab.locator("#answer")).to_have_text(row["answers"][0])
        expect(tab.locator("#uncorrected")).to_contain_text("Without its correction the reader")
        expect(tab.locator("#moves li").first).to_contain_text("seller: ")
        tab.evaluate("sessionStorage.clear()")
