"""Times `qafeatures serve`: the page's questions on a long text, and how long other requests wait
while `POST /marks` reads one.

python scripts/measure_serving.py data/dev-v1.1.json [--model M] [--tokens N]
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path
from urllib.request import Request, urlopen

from qafeatures.corpus import read_examples
from qafeatures.text.tokenizer import tokenize

PAUSE_SECONDS = 0.05
PAGE_CHARACTERS = 1_200_000


def send(url: str, request: dict | None = None, key: str = "") -> dict | None:
    body = json.dumps(request).encode() if request else None
    with urlopen(Request(url, body, {"Collection-Key": key})) as response:
        content = response.read()
    return json.loads(content) if request else None


def seconds(url: str, request: dict[str, str] | None = None) -> float:
    began = time.perf_counter()
    send(url, request)
    return time.perf_counter() - began


def page_questions(url: str, text: str, questions: list[str]) -> str:
    """The page's requests: the text once, and then an answer and a part for each question."""
    times = [time.perf_counter()]
    key = send(f"{url}page/collection", {"text": text})["key"]
    for question in questions:
        part = send(f"{url}page/answer", {"question": question}, key)["top_answers"][0]["part"]
        send(f"{url}page/part", {"question": question, "part": part}, key)
        times.append(time.perf_counter())
    first, *later = (after - before for before, after in pairwise(times))
    median = statistics.median(later)
    return f"the page on {len(text):,} characters: first {first:.2f} s, later ones {median:.3f} s"


def waits(url: str, short: dict[str, str], long: dict[str, str]) -> str:
    with ThreadPoolExecutor() as pool:
        reading = pool.submit(seconds, f"{url}marks", long)

        def probe(path: str, request: dict[str, str] | None) -> str:
            times = []
            while not times or not reading.done():
                times.append(1000 * seconds(url + path, request))
                time.sleep(PAUSE_SECONDS)
            return f"median {statistics.median(times):.0f} ms, longest {max(times):.0f} ms"

        page, question = pool.map(probe, ["", "answer"], [None, short])
    return f"long passage: {reading.result():.1f} s\npage: {page}\nshort question: {question}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="its passages are joined into the long one")
    parser.add_argument("--model", default="squad1")
    parser.add_argument("--tokens", type=int, default=100_000)
    args = parser.parse_args()
    examples = read_examples(args.data)
    text = "\n\n".join(dict.fromkeys(example.passage for example in examples))
    short = {"passage": examples[0].passage, "question": examples[0].question}
    long = short | {"passage": text[: tokenize(text)[args.tokens - 1, 1]]}
    command = [sys.executable, "-m", "qafeatures", "serve", args.model, "--port=0", "--threads=1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split()[-1]
            idle = statistics.median(seconds(f"{url}answer", short) for _ in range(20))
            print(f"short question, idle: median {1000 * idle:.0f} ms")
            questions = [example.question for example in examples[:2000:100]]
            print(page_questions(url, text[:PAGE_CHARACTERS], questions))
            print(waits(url, short, long))
            status = Path(f"/proc/{server.pid}/status").read_text()
            print(f"peak memory: {int(status.partition('VmHWM:')[2].split()[0]) / 1024:.0f} MiB")
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
