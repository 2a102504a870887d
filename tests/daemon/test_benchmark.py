from concurrent.futures import ThreadPoolExecutor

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
