"""How long the page and a short question wait while `qafeatures serve` reads a long passage.

python scripts/measure_serving.py data/dev-v1.1.json [--model M] [--tokens N]
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.request import urlopen

from qafeatures.corpus import read_examples
from qafeatures.text.tokenizer import tokenize

PAUSE_SECONDS = 0.05


def seconds(url: str, request: dict[str, str] | None = None) -> float:
    body = json.dumps(request).encode() if request else None
    began = time.perf_counter()
    with urlopen(url, body) as response:
        response.read()
    return time.perf_counter() - began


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
            print(waits(url, short, long))
            status = Path(f"/proc/{server.pid}/status").read_text()
            print(f"peak memory: {int(status.partition('VmHWM:')[2].split()[0]) / 1024:.0f} MiB")
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
