"""The entry point of a serving process, which the supervisor starts."""

import gc
import os
import signal
import sys


def main() -> None:
    # Imports make many objects and little garbage, so collecting among them only slows the start.
    gc.disable()
    import msgspec

    from crowdd.daemon import logs
    from crowdd.daemon.config import Assignment
    from crowdd.daemon.context import ProcessContext
    from crowdd.daemon.health import die_with_parent, map_health
    from crowdd.daemon.loop import ServingLoop
    from crowdd.registry import STRATEGY_PLUGINS, load_plugins
    from crowdd.store.connection import Server

    die_with_parent()
    if not (given := sys.stdin.buffer.read()):
        return  # The supervisor was killed as it started.
    assignment = msgspec.json.decode(given, type=Assignment)
    config = assignment.config
    logs.set_up(config.log_level, config.log_format)
    health = map_health(assignment.health_descriptor)
    # The daemon reads no files, and loading their formats would slow every restart.
    registry = load_plugins(
        STRATEGY_PLUGINS, unloadable=assignment.unloadable_plugins, on_load=health.show_loading
    )
    health.show_loading("")
    for failure in registry.failures:
        logs.warning("plugin not loaded", plugin=failure.origin.plugin, cause=failure.reason)
    context = ProcessContext(config, Server(config.url), registry, health)
    loop = ServingLoop(context, assignment.member, assignment.blames)
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, lambda *_: setattr(loop, "stopping", True))
    # A batch makes many short-lived objects and no cycles, so frequent collections only cost time.
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)
    gc.enable()
    while not loop.stopping and os.getppid() == assignment.supervisor_pid:
        loop.run_once()
    loop.close()


if __name__ == "__main__":
    main()
