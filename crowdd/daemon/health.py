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
_PR_SET_PDEATHSIG = 1


class SharedHealth(ctypes.Structure):
    _fields_ = (
        ("passes", ctypes.c_uint64),  # moves as long as the process works
        ("calls", ctypes.c_uint64),  # counts calls to strategies
        ("in_call", ctypes.c_bool),
        ("preparing", ctypes.c_bool),
        ("redis_up", ctypes.c_bool),
        ("redis_full", ctypes.c_bool),
        ("projects", ctypes.c_uint32),
        ("project", ctypes.c_char * 65),
        ("head", ctypes.c_char * 33),
        ("strategy", ctypes.c_char * 201),
        *((name, ctypes.c_double) for name in COUNTERS),
    )


def map_health(descriptor: int) -> SharedHealth:
    return SharedHealth.from_buffer(mmap.mmap(descriptor, ctypes.sizeof(SharedHealth)))


def die_with_parent() -> None:
    """On Linux, do not outlive a parent that is killed, even in the middle of a hang."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
