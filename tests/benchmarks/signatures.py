"""Times the extractor on distinct answers of 200 to 400 characters.

python tests/benchmarks/signatures.py [EMBEDDER]
"""

import sys
import time
from pathlib import Path
from random import Random

from dedrift.config import Config
from dedrift.project.extractor import build_extractor
from dedrift.study.agent import simulate


def cycles(count):
    rng = Random(0)
    history = list(simulate(count, start=0))
    answered = [record for cycle in history for record in cycle if "output" in record]
    texts = [record["output"]["text"] for record in answered]
    prose = [text for text in texts if len(text) > 60]
    for record in answered:
        record["output"] = {"text": " ".join(rng.choices(prose, k=7))[: rng.randint(200, 400)]}
    return history


def main(model="hash"):
    started = time.process_time()
    extractor = build_extractor(Config(embeddings={"model": model}), Path())
    extractor.frame(cycles(1)[0][:14])
    print(f"start: {time.process_time() - started:.2f} CPU s")
    for count in (1, 10, 100) if model == "hash" else (1, 10):
        history = cycles(count)
        started = time.process_time()
        for cycle in history:
            extractor.frame(cycle)
        spent, records = time.process_time() - started, sum(map(len, history))
        print(f"{records:,} records: {spent:.3f} CPU s, {spent / records * 1e6:,.0f} µs each")


if __name__ == "__main__":
    main(*sys.argv[1:])
