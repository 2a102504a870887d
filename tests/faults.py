"""Feed numbered events to several daemons while things break, then count what went wrong."""

import contextlib
import json
import random
import signal
import socket
import subprocess
import threading
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from crowdd import Client, StoreError
from crowdd.registry import installed
from crowdd.store.connection import REDIS_ERRORS, Server
from crowdd.store.log import ProjectLog
from crowdd.store.members import DEAD_AFTER_SECONDS
from tests.fault_orders import Orders, Web
from tests.servers import Daemon, RedisProcess, free_port, wait_until

DURABLE = ("--appendonly", "yes", "--appendfsync", "always", "--save", "")
# Each task closes at its second answer, and nothing can reopen it.
SETTINGS = {
    "labels": ["cat", "dog"],
    "max_answers": 2,
    "announce_finish": False,
    "lease_seconds": 10**6,
    "strategies": {"inference": "majority-vote"},
}


class ReplyDropper:
    """A loopback proxy that can let a commit reach Redis, and hang up before the reply."""

    def __init__(self, port, marks=(b"EVAL", b"inputs")):
        self._port, self._marks, self.to_drop, self.dropped = port, marks, 0, 0
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"redis://127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near = self._listener.accept()[0]
                try:
                    far = socket.create_connection(("127.0.0.1", self._port))
                except OSError:
                    near.close()
                    continue
                doomed = threading.Event()
                for source, sink in ((near, far), (far, near)):
                    pump = (source, sink, doomed, source is far)
                    threading.Thread(target=self._pump, args=pump, daemon=True).start()

    def _pump(self, source, sink, doomed, is_reply):
        with contextlib.suppress(OSError), source:
            source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 16):
                if is_reply and doomed.is_set() and not data.startswith(b"-NOSCRIPT"):
                    self.dropped += 1
                    break
                if self.to_drop and not is_reply and all(mark in data for mark in self._marks):
                    self.to_drop -= 1
                    doomed.set()
                sink.sendall(data)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)


class Standalone:
    faults = ("kill", "freeze", "drop_reply", "kill_redis")

    def __init__(self, folder, stack):
        self._redis = stack.enter_context(RedisProcess(folder, *DURABLE))
        self.proxy = stack.enter_context(contextlib.closing(ReplyDropper(self._redis.port)))
        self.url, self.daemon_url = self._redis.url, self.proxy.url

    def drop_reply(self):
        self.proxy.to_drop += 1

    def kill_redis(self):
        self._redis.kill()
        self._redis.start()


class BehindSentinel:
    faults = ("fail_over", "kill")

    def __init__(self, folder, stack):
        flags = (*DURABLE, "--repl-diskless-sync-delay", "0")
        self._nodes = [stack.enter_context(RedisProcess(folder / n, *flags)) for n in "ab"]
        self._follow()
        config = folder / "sentinel.conf"
        config.write_text(
            f"sentinel monitor main 127.0.0.1 {self._nodes[0].port} 1\n"
            "sentinel down-after-milliseconds main 1000\nsentinel failover-timeout main 3000\n"
        )
        self._sentinel = stack.enter_context(RedisProcess(folder, "--sentinel", config=config))
        self.url = self.daemon_url = f"redis+sentinel://127.0.0.1:{self._sentinel.port}/main"

    def fail_over(self):
        primary, replica = self._nodes
        wait_until(self._replica_is_known, what="Sentinel to see the replica")
        # The replica has what the platform sent. The daemons' latest commits may be lost.
        offset = primary.client.info("replication")["master_repl_offset"]
        wait_until(lambda: replica.client.info("replication")["slave_repl_offset"] >= offset)
        primary.kill()
        where = self._sentinel.client.sentinel_masters
        wait_until(lambda: where()["main"]["port"] == replica.port, what="the failover")
        self._nodes.reverse()
        primary.start()
        self._follow()

    def _follow(self):
        primary, replica = self._nodes
        replica.client.execute_command("REPLICAOF", "127.0.0.1", primary.port)
        wait_until(lambda: replica.client.info("replication").get("master_link_status") == "up")

    def _replica_is_known(self):
        replicas = self._sentinel.client.sentinel_slaves("main")
        return any(r["flags"] == "slave" and r["master-link-status"] == "ok" for r in replicas)


class Cluster:
    faults = ("kill_node", "kill")

    def __init__(self, folder, stack):
        flags = (*DURABLE, "--cluster-enabled", "yes")
        self.nodes = [
            stack.enter_context(RedisProcess(folder / n, *flags, port=port_with_bus()))
            for n in "abc"
        ]
        for number, node in enumerate(self.nodes):
            node.client.execute_command(
                "CLUSTER", "ADDSLOTS", *range(16384)[number * 5462 :][:5462]
            )
            node.client.execute_command("CLUSTER", "MEET", "127.0.0.1", self.nodes[0].port)
        self._wait_until_whole()
        self.url = self.daemon_url = self.nodes[0].url

    def kill_node(self):
        self.nodes.append(node := self.nodes.pop(0))
        node.kill()
        node.start()
        self._wait_until_whole()

    def _wait_until_whole(self):
        for node in self.nodes:
            state = node.client.execute_command
            wait_until(
                lambda state=state: b"state:ok" in state("CLUSTER", "INFO"), what="the cluster"
            )


def port_with_bus():
    """A cluster node also listens 10,000 ports higher."""
    while True:
        with contextlib.suppress(OSError, OverflowError):
            socket.create_server(("127.0.0.1", (port := free_port()) + 10_000)).close()
            return port


@dataclass
class Damage:
    lost: int = 0
    applied_twice: int = 0
    out_of_order: int = 0
    outputs_repeated: int = 0
    outputs_missing: int = 0
    refused: int = 0
    unfinished: int = 0  # Orders that ended without a certificate.


def nth_event(number):
    """Two answers for each task, and now and then a request from a new worker."""
    if number % 21 == 20:
        return {"type": "worker.ready", "worker": f"r{number}"}
    answer = number - number // 21
    return {"type": "answer", "task": f"t{answer // 2}", "worker": f"w{answer % 7}", "label": "dog"}


def fault_run(
    deployment,
    folder,
    *,
    daemons,
    projects,
    events,
    faults,
    seed,
    kinds=None,
    env=None,
    orders=0,
    progress=None,
):
    """Returns the damage, and counts of the faults and of what went on meanwhile.

    With orders, so many are under way at any time beside the plain projects.
    """
    rng, folder, names = random.Random(seed), Path(folder), [f"p{n}" for n in range(projects)]
    with contextlib.ExitStack() as stack:
        site = deployment(folder, stack)
        client = stack.enter_context(Client(site.url))
        server = stack.enter_context(contextlib.closing(Server(site.url)))
        for name in names:
            client.create(name, SETTINGS)
        crew = [
            stack.enter_context(Daemon(site.daemon_url, folder / f"daemon{n}.log", env=env))
            for n in range(daemons)
        ]
        web = platform = None
        if orders:
            web = stack.enter_context(Web(server, site.daemon_url, folder / "web.log"))
            platform = Orders(client, server, web, orders, seed, stack)
        kinds = kinds or (*site.faults, *["kill_web"] * bool(orders))
        plan = [kinds[n % len(kinds)] for n in range(faults)]
        rng.shuffle(plan)
        per_project, thaws = events // projects, {}
        for number, fault in enumerate(plan):
            share = range(per_project * number // faults, per_project * (number + 1) // faults)
            half = len(share) // 2
            _send(server, names, share[:half])
            # Strike while some daemon is at work, not while all are still starting.
            wait_until(lambda: _thaw(thaws) or _any_idle(client, rng.choices(names, k=3)), 120)
            if fault == "kill_web":
                wait_until(lambda: _thaw(thaws) or web.is_up(), what="the web process")
            if fault == "drop_reply":
                site.drop_reply()
            _send(server, names, share[half:])
            if platform:
                platform.play()
            if progress:
                progress(number)
            time.sleep(rng.uniform(0, 0.01 if fault == "kill_web" else 0.05))
            daemon = rng.choice(crew)
            if fault == "kill":
                daemon.kill()
                daemon.start()
            elif fault == "kill_web":
                web.kill()
                web.start()
            elif fault == "freeze":
                daemon.signal(signal.SIGSTOP)
                thaws[daemon] = time.monotonic() + DEAD_AFTER_SECONDS + rng.uniform(1, 2)
            elif fault != "drop_reply":
                getattr(site, fault)()
        wait_until(lambda: _thaw(thaws) or not thaws)
        if platform:
            _finish(platform)
        for name in [*names, *(order.name for order in (platform.all if platform else ()))]:
            wait_until(lambda name=name: _any_idle(client, [name]), 180, f"{name} to catch up")
        for daemon in crew:
            with contextlib.suppress(subprocess.TimeoutExpired):
                daemon.stop()
        damage, counts = _damage(server, names, per_project), Counter(plan)
        counts["replies dropped"] = site.proxy.dropped if "drop_reply" in kinds else 0
        if platform:
            platform.count_damage(damage)
            counts += platform.counts
        return damage, counts


def _finish(platform):
    """An order that is still under way after this counts as unfinished."""
    deadline = time.monotonic() + 180
    while not platform.play(start_more=False) and time.monotonic() < deadline:
        time.sleep(0.05)


def _thaw(thaws):
    for daemon in [daemon for daemon, at in thaws.items() if at <= time.monotonic()]:
        daemon.signal(signal.SIGCONT)
        del thaws[daemon]


def _any_idle(client, names):
    with contextlib.suppress(StoreError):
        return any(client.status(name).lag == 0 for name in names)


def _reachable(server, key):
    with contextlib.suppress(*REDIS_ERRORS):
        return server.client.xlen(key) >= 0


def _send(server, names, numbers):
    """Without ids, so that nothing but the commit keeps an event from counting twice."""
    payloads = [json.dumps(nth_event(number)) for number in numbers]
    for name in names:
        key = f"crowdd:{{{name}}}:in"
        wait_until(lambda key=key: _reachable(server, key), what="Redis")
        pipeline = server.client.pipeline(transaction=False)
        for payload in payloads:
            pipeline.xadd(key, {"json": payload})
        pipeline.execute()


def _damage(server, names, per_project):
    events = [nth_event(number) for number in range(per_project)]
    sent = [(e["task"], e["worker"]) for e in events if e["type"] == "answer"]
    due = Counter(
        [task for task, _ in sent[1::2]] + [e["worker"] for e in events if "task" not in e]
    )
    damage = Damage()
    for name in names:
        ledger = ProjectLog(server, name).load(installed()).ledger
        pairs = zip(ledger.answers.task.values, ledger.answers.worker.values, strict=True)
        held = [(ledger.tasks.names[task], ledger.workers.names[worker]) for task, worker in pairs]
        damage.lost += len(set(sent) - set(held))
        damage.applied_twice += len(held) - len(set(held))
        damage.out_of_order += held != sent
        outputs = [
            json.loads(f[b"json"]) for _, f in server.client.xrange(f"crowdd:{{{name}}}:out")
        ]
        got = Counter(
            output["task" if output["type"] == "task.decided" else "worker"]
            for output in outputs
            if output["type"] in ("task.decided", "query", "no_work")
        )
        same_id = len(outputs) - len({output["id"] for output in outputs})
        damage.outputs_repeated += max((got - due).total(), same_id)
        damage.outputs_missing += (due - got).total()
    return damage
