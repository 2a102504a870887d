"""Results on standard output, notices on standard error."""

import click


def say(text: str) -> None:
    click.echo(_visible(text))


def notice(text: str) -> None:
    click.echo(_visible(text), err=True)


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


def _visible(text: str) -> str:
    """Titles and labels are other people's text, and must not drive the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
