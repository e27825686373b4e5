"""The timed work of the reader's benchmark. Each job has a process of its own."""

import resource
import subprocess
import time
from collections.abc import Callable, Sequence

import qafeatures
from qafeatures.corpus import Example
from scripts.benchmarks.measuring import Figures, peak_gb
from scripts.benchmarks.samples import mean_f1

QUESTION, PASSAGE = "When did the bridge open?", "The bridge opened in 1914, after six years' work."

#: From questions and their passages to the answers.
Answering = Callable[[list[str], list[str]], list[str]]


def ours(name: str, threads: int) -> Answering:
    reader = qafeatures.load(name, threads)
    return lambda questions, passages: [each["answer"] for each in reader(questions, passages)]


def answer(load: Callable[[], Answering], examples: list[Example]) -> Figures:
    """Raw text to answers. The warm-up is on other text, so no passage has been seen before."""
    answering = load()
    answering([QUESTION], [PASSAGE])
    questions, passages = [e.question for e in examples], [e.passage for e in examples]
    start = time.perf_counter()
    answers = answering(questions, passages)
    figures = {"seconds": time.perf_counter() - start}
    if examples[0].answer_texts:
        figures["f1"] = mean_f1(answers, examples)
    return figures


def command(words: Sequence[str], given: str) -> Figures:
    """From a new process to its end, with `given` on standard input."""
    start = time.perf_counter()
    output_of(words, given)
    return {"seconds": time.perf_counter() - start, "gb": peak_gb(resource.RUSAGE_CHILDREN)}


def output_of(words: Sequence[str], given: str = "") -> str:
    done = subprocess.run(words, input=given, capture_output=True, encoding="utf-8", check=False)
    if done.returncode:
        raise SystemExit(f"error: {words[0]} failed:\n{done.stderr[-2000:]}")
    return done.stdout
