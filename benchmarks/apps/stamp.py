"""The trivial work that every scheduler is given. It shows that it ran, and when."""

import os
import time

COUNT = int(os.environ["BENCH_N"])


def stamp():
    with open(os.environ["BENCH_STAMP"], "a") as stamps:
        stamps.write(f"{time.time()}\n")
