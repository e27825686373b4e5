"""Three published sets of questions from outside Wikipedia, converted to SQuAD's layout.

A title stands for one document, and cross-validation keeps a document's questions together. The
authors' files repeat text under different headings, most of all the chats, so texts that share a
sentence get one title here. Otherwise a model would be tested on text that it was trained on.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from qafeatures.files import require_replaceable, write_outputs
from qafeatures.install.downloads import RemoteFile, fetch

Json = dict[str, Any]

#: A shorter sentence, such as a greeting or a heading, may stand in two texts by chance.
_SHORTEST_SHARED_SENTENCE = 40


class Text(NamedTuple):
    """A chat, a passage or a policy, with its questions as SQuAD's paragraphs hold them."""

    name: str
    paragraphs: list[Json]


@dataclass(frozen=True)
class Domain:
    """A published set of questions: where its files are, how to read them, and whose they are."""

    files: tuple[RemoteFile, ...]
    read: Callable[[Json], Iterable[Text]]
    credit: str
    licence: str


def _read_chats(published: Json) -> Iterator[Text]:
    """The questions that have an answer, on chats with one turn on each line."""
    for number, chat in enumerate(published["data"]["dialogues"], 1):
        # The authors join the same turns with spaces, so the answers' offsets still hold.
        turns = "\n".join(f"{turn['speaker']}: {turn['text']}".lower() for turn in chat["edus"])
        answerable = (question for question in chat["qas"] if not question["is_impossible"])
        yield Text(f"chat {number}", [_paragraph(turns, answerable)])


def _read_guidelines(published: Json) -> Iterator[Text]:
    """The file repeats a passage for each of its questions. Here each passage is one text."""
    questions: dict[str, list[Json]] = {}
    for entry in published["data"]:
        questions.setdefault(entry["paragraphs"]["context"], []).extend(entry["paragraphs"]["qas"])
    for number, (passage, asked) in enumerate(questions.items(), 1):
        yield Text(f"passage {number}", [_paragraph(passage, asked)])


def _read_policies(published: Json) -> Iterator[Text]:
    for policy in published["data"]:
        paragraphs = [_paragraph(each["context"], each["qas"]) for each in policy["paragraphs"]]
        yield Text(policy["title"], paragraphs)


def _paragraph(passage: str, questions: Iterable[Json]) -> Json:
    return {
        "context": passage,
        "qas": [
            {"id": str(each["id"]), "question": each["question"], "answers": each["answers"]}
            for each in questions
        ],
    }


def _on_github(repository: str, commit: str, path: str, sha256: str) -> RemoteFile:
    url = f"https://raw.githubusercontent.com/{repository}/{commit}/{quote(path)}"
    return RemoteFile(url, sha256)


_POLICYQA = "wasiahmad/PolicyQA", "775538bc6d932e9d0dd16975d4373659cf8964fe"

DOMAINS = {
    "chats": Domain(
        (
            _on_github(
                "HIT-SCIR/Molweni",
                "2eb681d7e610ee3fda4ab3b4cc364554bd17ee67",
                "MRC(withDiscourse)/test.json",
                "ffed7ab48c2d3edd9f8ac4274bd609e66d39ab101c9e450cfb43064dc915d9b3",
            ),
        ),
        _read_chats,
        "The answerable test questions of Molweni, by Li et al. (github.com/HIT-SCIR/Molweni)",
        "Apache-2.0",
    ),
    "guidelines": Domain(
        (
            _on_github(
                "mmahbub/cpgQA",
                "39632da20191680fdd36a15d010cde50d95581b0",
                "dataset/cpgQA-v1.0.json",
                "8cbd7732118ad2de18101281de90f15f94eac694b5577a59f4197aab17c1e806",
            ),
        ),
        _read_guidelines,
        "cpgQA, by Mahbub et al. (github.com/mmahbub/cpgQA)",
        "MIT",
    ),
    "policies": Domain(
        (
            _on_github(
                *_POLICYQA,
                "data/dev.json",
                "5ced8cbe6617c132999a57b3ab910fc242501357fc99cbc5a1802f0a1b9ce4bf",
            ),
            _on_github(
                *_POLICYQA,
                "data/test.json",
                "92929068b7dffa1843f81d661f23da86a64f4a35ffae59fa8d78878277ab9a7f",
            ),
        ),
        _read_policies,
        "The dev and test questions of PolicyQA, by Ahmad et al. (github.com/wasiahmad/PolicyQA)",
        "MIT",
    ),
}


def download_domain(name: str, folder: Path) -> Path:
    """Fetch one of `DOMAINS`, convert it, and return the path of `NAME.json` in `folder`.

    The authors' files are kept as they are under `originals/NAME`, and are not fetched again.
    """
    domain, target, originals = DOMAINS[name], folder / f"{name}.json", folder / "originals" / name
    require_replaceable([target], "download")
    texts: list[Text] = []
    for remote in domain.files:
        fetch(remote, originals)
        texts += domain.read(json.loads((originals / remote.name).read_bytes()))
    converted = {
        "credit": domain.credit,
        "licence": domain.licence,
        "converted_from": [remote.url for remote in domain.files],
        "version": "1.1",
        "data": _documents(texts),
    }
    write_outputs({target: json.dumps(converted) + "\n"}, "download")
    return target


def _documents(texts: Sequence[Text]) -> list[Json]:
    """SQuAD's articles. Texts that share a sentence, directly or through others, become one."""
    groups: list[tuple[list[int], set[str]]] = []
    for place, text in enumerate(texts):
        places, sentences = [place], _long_sentences(text)
        for group in [group for group in groups if group[1] & sentences]:
            groups.remove(group)
            places += group[0]
            sentences |= group[1]
        groups.append((sorted(places), sentences))
    return [
        {
            "title": " + ".join(texts[place].name for place in places),
            "paragraphs": [paragraph for place in places for paragraph in texts[place].paragraphs],
        }
        for places in sorted(places for places, _ in groups)
    ]


def _long_sentences(text: Text) -> set[str]:
    pieces = (re.split(r"\n|\.\s|\.$", paragraph["context"]) for paragraph in text.paragraphs)
    sentences = (sentence.strip() for split in pieces for sentence in split)
    return {sentence for sentence in sentences if len(sentence) >= _SHORTEST_SHARED_SENTENCE}
