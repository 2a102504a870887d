import json
import re
import sys
from concurrent.futures import ThreadPoolExecutor

from benchmarks import daemon_comparison
from benchmarks.daemon import Bench
from tests.servers import wait_until


def test_a_backlog_is_done_when_the_cursor_has_passed_its_last_entry(redis_server, tmp_path):
    raw, bench = redis_server.client, Bench(redis_server, tmp_path)
    raw.hset("crowdd:{p}:meta", "cursor", "9-0")
    timing = ThreadPoolExecutor().submit(bench.backlog, {"p": [b"[]"]})
    wait_until(lambda: raw.exists("crowdd:{p}:in"))
    assert not timing.done()
    raw.hset("crowdd:{p}:meta", "cursor", raw.xadd("crowdd:{p}:in", {"json": "[]"}))
    assert timing.result(timeout=10) > 0


def test_a_comparison_alternates_the_sides_and_divides_their_medians(monkeypatch):
    seconds, order = {sys.executable: [3, 9, 2], "old": [2, 1, 7]}, []

    def measure(folder, python, *arguments):
        assert not (folder / "crowdd").exists()
        if "--part=large" not in arguments:
            return python
        order.append(python == "old")
        return json.dumps({"ingest": seconds[python].pop()})

    monkeypatch.setattr(daemon_comparison, "output_of", measure)
    row = daemon_comparison.compare("old", ["large"], 1_000, rounds=3).splitlines()[-1]
    assert order == [True, False, False, True, True, False]
    assert re.search(r"3 \(2 to 9\) +2 \(1 to 7\) +1\.5", row)
