"""The app's server, and a thread in it that sends messages to its worker and prints what it holds.

A browser would be too slow to send as many. The arguments are the runs and the port.
"""

import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil

from tests.conftest import eventually
from ui import server, session

AT_ONCE = 4  # conversations
TURNS = 5  # in each
SAMPLES = 10


def converse(number: int) -> None:
    worker = session.shared()
    conversation = worker.home.commands().new_conversation()
    for turn in range(TURNS):
        worker.send(conversation, f"Question {turn} of conversation {number}")
        eventually(lambda: not worker.job(conversation), 60)
    statuses = [run.status for run in worker.home.store.runs(conversation)]
    assert statuses == ["answered"] * TURNS, statuses


def drive(runs: int) -> None:
    eventually(lambda: session.shared().home.store.runs(limit=1), 120)  # The tab is there.
    process, began = psutil.Process(), time.monotonic()
    files = process.num_handles if psutil.WINDOWS else process.num_fds
    batch = max(runs // SAMPLES // TURNS, 1)
    for first in range(0, batch * SAMPLES, batch):
        with ThreadPoolExecutor(AT_ONCE) as pool:
            list(pool.map(converse, range(first, first + batch)))
        held = process.memory_info().rss / 1e6, process.num_threads(), files()
        print("sample", (first + batch) * TURNS, time.monotonic() - began, *held, flush=True)


if __name__ == "__main__":
    runs, port = map(int, sys.argv[1:])
    session.shared()  # Made here, so that the two threads cannot each make one.
    threading.Thread(target=drive, args=[runs], daemon=True).start()
    server.serve(port=port)
