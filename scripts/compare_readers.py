"""Score readers beside DistilBERT and tinyroberta on several kinds of text, and print Markdown.

qafeatures download squad1 chats guidelines policies
python -m scripts.compare_readers [READER ...] [--questions 500]

Every reader answers the same sample of each file's answerable questions, and never abstains. They
take turns in one process, on one thread, and are timed in processor time from raw text to answers.
So the ratios of their times hold on a busy machine too.
"""

import argparse
import random
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from more_itertools import chunked

import qafeatures
from qafeatures.corpus import Example, read_examples
from qafeatures.corpus.splitting import SMITH_DEV_ARTICLES
from qafeatures.runtime.reader import Reader
from qafeatures.runtime.spans.lines import Line
from scripts.benchmarks.peers import PEERS, Peer, exported_peer
from scripts.score_readers import confidence_figures

FILES = ("dev-v1.1", "guidelines", "chats", "policies")
#: The questions that a reader answers in one turn.
_TURN = 20

Answering = Callable[[Sequence[Example]], list[Line]]


def readers_lines(reader: Reader, examples: Sequence[Example]) -> list[Line]:
    return list(reader.answer(examples, threshold=1))


def peers_lines(peer: Peer, examples: Sequence[Example]) -> list[Line]:
    return [{"id": e.id, "answer": peer.scored_answer(e.question, e.passage)[1]} for e in examples]


def table(title: str, asked: Sequence[Example], readers: Mapping[str, Answering]) -> Iterator[str]:
    lines: dict[str, list[Line]] = {name: [] for name in readers}
    seconds = dict.fromkeys(readers, 0.0)
    for turn in chunked(asked, _TURN):
        for name, answer in readers.items():
            start = time.process_time()
            lines[name] += answer(turn)
            seconds[name] += time.process_time() - start
    yield f"| {title} | F1 | ms each | Times as fast as DistilBERT | Calibration error |"
    yield "|---|--:|--:|--:|--:|"
    for name in readers:
        scores, each = qafeatures.score(asked, lines[name]), 1000 * seconds[name] / len(asked)
        calibrated = lines[name][0].get("confidence") is not None
        error = f"{confidence_figures(scores)[0]:.3f}" if calibrated else ""
        lead = seconds["DistilBERT"] / seconds[name]
        yield f"| {name} | {scores.f1:.1f} | {each:.1f} | {lead:.1f} | {error} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("readers", nargs="*", default=("squad1-plus", "squad2-plus", "squad1"))
    parser.add_argument("--data", type=Path, default=Path("data"), help="where the files are")
    parser.add_argument("--files", nargs="+", default=FILES, help="their names, without .json")
    parser.add_argument("--questions", type=int, default=500, help="drawn from each file")
    args = parser.parse_args()
    readers = {name: partial(readers_lines, qafeatures.load(name, 1)) for name in args.readers}
    readers |= {name: partial(peers_lines, Peer(exported_peer(name), 1)) for name in PEERS}
    for file in args.files:
        examples = read_examples(args.data / f"{file}.json")
        usable = [e for e in examples if e.answer_texts and e.document not in SMITH_DEV_ARTICLES]
        asked = random.Random(0).sample(usable, min(args.questions, len(usable)))
        print(*table(f"{len(asked):,} of {file}", asked, readers), "", sep="\n", flush=True)


if __name__ == "__main__":
    main()
