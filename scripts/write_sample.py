"""Write the sample's train.json, dev.json and test.json. Every run gives the same bytes."""

import argparse
import json
import random
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

from sample.events import Story
from sample.inventory import Inventory
from sample.passages import Passage
from sample.questions import Question, answerable, unanswerable
from sample.topics import TOPICS, Topic

SIZES = {"train": 3000, "dev": 300, "test": 300}
SHORTEST, LONGEST = 25, 70
ONE_SENTENCE_SHARE = 0.2


def write_passage(draw: Inventory, topic: Topic) -> Passage:
    tense = draw.rng.choices(["past", "present", "future"], [88, 8, 4])[0]
    passage, events = Passage(draw, topic, tense), Story(draw, topic, tense).events()
    one_sentence = draw.chance(ONE_SENTENCE_SHARE)
    length = 1 if one_sentence else draw.rng.randint(SHORTEST, 45)
    while passage.length < length or not passage.events:
        if not one_sentence and draw.chance(0.16):
            passage.aside()
        else:
            passage.tell(*[next(events) for _ in range(1 + draw.chance(0.35))])
    return passage if passage.length <= LONGEST else write_passage(draw, topic)


def ask(passage: Passage) -> list[Question]:
    number = 3 if len(passage.events) > 1 else 2
    impossible = [unanswerable(passage)] if passage.draw.chance(0.1 * number) else []
    questions = answerable(passage, number - len(impossible)) + impossible
    passage.draw.rng.shuffle(questions)
    return questions


def squad_entry(identifier: str, question: Question, text: str) -> dict[str, Any]:
    spans = [question.answer] if question.answer else []
    return {
        "id": identifier,
        "question": question.text,
        "answers": [{"text": text[start:end], "answer_start": start} for start, end in spans],
        "is_impossible": not spans,
    }


def documents(split: str) -> Iterator[tuple[str, list[dict[str, Any]]]]:
    """Yield (title, paragraphs) until the split has its number of questions."""
    draw = Inventory(random.Random(split), held_out=split != "train")
    asked = 0
    for index in count():
        topic, paragraphs = TOPICS[index % len(TOPICS)], []
        for _ in range(draw.rng.randint(4, 6)):
            passage, entries = write_passage(draw, topic), []
            for question in ask(passage)[: SIZES[split] - asked]:
                asked += 1
                entries.append(squad_entry(f"{split}-{asked}", question, passage.text))
            if entries:
                paragraphs.append({"context": passage.text, "qas": entries})
        if not paragraphs:
            return
        yield f"{topic.name} ({split} {index // len(TOPICS) + 1})", paragraphs


def as_json(split: str) -> str:
    """One passage a line, so that the file is small and its diffs can be read."""
    blocks = [
        f'{{"title":{json.dumps(title)},"paragraphs":[\n'
        + ",\n".join(json.dumps(paragraph, separators=(",", ":")) for paragraph in paragraphs)
        + "]}"
        for title, paragraphs in documents(split)
    ]
    return '{"version":"v2.0","data":[\n' + ",\n".join(blocks) + "]}\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    default = Path(__file__).parents[1] / "sample_data"
    parser.add_argument("folder", nargs="?", type=Path, default=default)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    for split in SIZES:
        (folder / f"{split}.json").write_text(as_json(split), encoding="utf-8")


if __name__ == "__main__":
    main()
