"""Flags that the experiments of crowdd simulate share."""

from pathlib import Path

import click

PLOT_FORMATS = ("png", "svg", "pdf")


def in_a_folder(path: Path | None) -> Path | None:
    """Checked first, so that minutes of runs are not lost to a typing mistake."""
    if path and not path.parent.is_dir():
        raise click.UsageError(f"{path}: the folder does not exist")
    return path


def _plot_file(ctx: click.Context, param: click.Parameter, path: Path | None) -> Path | None:
    if path and path.suffix[1:].lower() not in PLOT_FORMATS:
        raise click.BadParameter(f"the name must end in .{', .'.join(PLOT_FORMATS)}")
    return in_a_folder(path)


plot_option = click.option(
    "--plot",
    type=click.Path(dir_okay=False, path_type=Path),
    callback=_plot_file,
    help="Draw the results into this .png, .svg or .pdf file.",
)
