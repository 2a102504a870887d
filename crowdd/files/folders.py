"""The files that a user's paths stand for, and each one's name as a worker."""

from collections.abc import Collection, Sequence
from pathlib import Path

from crowdd.errors import InputError, one_of
from crowdd.files.fields import GOLD
from crowdd.files.text import column_key, counted

_SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".xlsx", ".parquet")
_NO_ANSWERS = (*GOLD, "goldlabels", "goldstandard", "consensus", "majority", "readme", "license")


def files_in(
    paths: Sequence[Path], notices: list[str], other_inputs: Collection[Path] = ()
) -> list[Path]:
    """Each file, and the tables in each folder apart from the command's other inputs."""
    files: dict[Path, Path] = {}
    others = {each.resolve() for each in other_inputs}
    for path in paths:
        found = [path]
        if path.is_dir():
            inside = [each for each in _visible_files(path) if each.resolve() not in others]
            found = [each for each in inside if _may_hold_answers(each)]
            if not found:
                raise InputError(f"{path} holds no file that ends in {one_of(_SUFFIXES)}")
            if skipped := sorted(str(each.relative_to(path)) for each in {*inside} - {*found}):
                notices.append(
                    f"Did not read {counted(len(skipped), 'file')} in {path}: {one_of(skipped, 8)}."
                    " To read one, name it too."
                )
        for each in found:
            if each.resolve() in files:
                raise InputError(f"{each} is given twice")
            files[each.resolve()] = each
    return list(files.values())


def _visible_files(folder: Path) -> list[Path]:
    """Excel keeps a lock file that begins with ~$ beside a workbook that is open."""
    return [
        each
        for each in sorted(folder.rglob("*"))
        if each.is_file()
        and not any(part.startswith((".", "~$", "__")) for part in each.relative_to(folder).parts)
    ]


def _may_hold_answers(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES and column_key(path.stem) not in _NO_ANSWERS


def owners(files: Sequence[Path]) -> list[str]:
    """The shortest names that tell the files apart: ana for ana.csv, or for ana/export.csv."""
    stems = [each.stem for each in files]
    folders = [each.resolve().parent.name for each in files]
    both = [f"{folder}/{stem}" for folder, stem in zip(folders, stems, strict=True)]
    for names in (stems, folders, both):
        if len(set(names)) == len(files):
            return names
    return list(map(str, files))
