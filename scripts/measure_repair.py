"""How long it takes to repair one wrong offset, as the passage grows.

python scripts/measure_repair.py
"""

import statistics
import time

from qafeatures.corpus.alignment import align

#: The answer stands in every sentence, and the accents keep the text off the path for plain ASCII.
SENTENCE = "The café by the mill was rebuilt in 1931, after a fire. "
ROUNDS = 5


def seconds_to_repair(passage: str) -> float:
    """The offset is three characters short of the last occurrence, which no counting explains."""
    start = passage.rindex("1931")
    began = time.process_time()
    span, repaired = align(passage, "1931", start - 3)
    spent = time.process_time() - began
    assert (span, repaired) == ((start, start + 4), True)
    return spent


def main() -> None:
    print("characters  seconds  microseconds a character")
    for size in (5_000, 53_000, 530_000):
        passage = SENTENCE * (size // len(SENTENCE))
        # A new passage each round, since the last few are remembered.
        seconds = statistics.median(seconds_to_repair(f"{passage}{n}") for n in range(ROUNDS))
        print(f"{size:>10,}  {seconds:7.3f}  {1e6 * seconds / size:.2f}")


if __name__ == "__main__":
    main()
