"""How a daemon is set up, as the supervisor hands it to each serving process."""

from msgspec import Struct

from crowdd.daemon.blame import Blame


class Config(Struct, frozen=True):
    url: str
    processes: int = 1
    hang_seconds: float = 5.0  # A strategy's call in a serving process may take this long.
    job_seconds: int = 600  # A background job may take this long.
    log_level: str = "info"
    log_format: str = "text"


class Assignment(Struct, frozen=True):
    """The last two fields name what ended earlier processes, by project and by plugin."""

    config: Config
    member: str
    supervisor_pid: int
    health_descriptor: int
    blames: dict[str, Blame]
    unloadable_plugins: dict[str, str]
