"""Memory that a serving process shares with its supervisor, which reads it even during a hang."""

import ctypes
import mmap
import signal
import sys

COUNTERS = {
    "events": "Events accepted",
    "rejected": "Events rejected",
    "outputs": "Outputs published",
    "commits": "Commits made",
    "conflicts": "Times that another daemon had changed a project first",
    "refits": "Full refits adopted between steps",
    "snapshots": "Snapshots written",
    "redis_errors": "Redis commands that failed",
    "busy_seconds": "Time spent on projects",
}
NAME_BYTES = 200
_PR_SET_PDEATHSIG = 1


class SharedHealth(ctypes.Structure):
    _fields_ = (
        ("passes", ctypes.c_uint64),  # It grows as long as the process works.
        ("calls", ctypes.c_uint64),  # It grows with each call into a plugin.
        ("in_call", ctypes.c_bool),
        ("preparing", ctypes.c_bool),
        ("redis_up", ctypes.c_bool),
        ("redis_full", ctypes.c_bool),
        ("blames_stored", ctypes.c_bool),
        # These name what the process is working on, and are empty between such work.
        ("plugin", ctypes.c_char * (NAME_BYTES + 1)),
        ("project", ctypes.c_char * 65),
        ("head", ctypes.c_char * 33),
        # These name the last strategy that was called, and the last that is not built in.
        ("strategy", ctypes.c_char * (NAME_BYTES + 1)),
        ("suspect_strategy", ctypes.c_char * (NAME_BYTES + 1)),
        ("suspect_project", ctypes.c_char * 65),
        # The rest outlives a process.
        ("projects", ctypes.c_uint32),
        *((name, ctypes.c_double) for name in COUNTERS),
    )

    def show_loading(self, plugin: str) -> None:
        """Name the plugin that is being imported, or with "" say that none is."""
        self.plugin, self.in_call = plugin.encode()[:NAME_BYTES], bool(plugin)
        self.calls += 1

    def clear_activity(self) -> None:
        """Forget what a dead process was doing, and keep its counts."""
        ctypes.memset(ctypes.addressof(self), 0, SharedHealth.projects.offset)


def map_health(descriptor: int = -1) -> SharedHealth:
    """Map a file, or by default new memory that forked processes will share."""
    return SharedHealth.from_buffer(mmap.mmap(descriptor, ctypes.sizeof(SharedHealth)))


def describe_exit(status: int) -> str:
    """The end of a sentence about code whose process has died."""
    signal_name = f" ({signal.strsignal(-status)})" if status < 0 else ""
    return f"ended its process with status {status}{signal_name}"


def release_free_memory() -> None:
    """Give the system what the heap no longer uses. Only glibc needs telling, and can be told."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def die_with_parent() -> None:
    """On Linux, do not outlive a parent that is killed, even in the middle of a hang."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
