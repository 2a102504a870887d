"""The built-in file formats. They are a plugin like any other, and use only crowdd.formats."""

from crowdd import formats, plugin
from crowdd.files.formats.appen import Appen
from crowdd.files.formats.argilla import Argilla
from crowdd.files.formats.crowdd_answers import CrowddAnswers
from crowdd.files.formats.doccano import Doccano
from crowdd.files.formats.label_studio import LabelStudio
from crowdd.files.formats.label_studio_flat import LabelStudioFlat
from crowdd.files.formats.long_table import LongTable
from crowdd.files.formats.mechanical_turk import MechanicalTurk
from crowdd.files.formats.potato import Potato
from crowdd.files.formats.prodigy import Prodigy
from crowdd.files.formats.row_per_worker import RowPerWorker
from crowdd.files.formats.toloka import Toloka
from crowdd.files.formats.vote_counts import VoteCounts
from crowdd.files.formats.vote_lists import VoteLists
from crowdd.files.formats.wide_table import WideTable
from crowdd.files.formats.worker_slots import WorkerSlots
from crowdd.files.formats.zooniverse import Zooniverse


@plugin.hookimpl
def crowdd_file_formats() -> list[type[formats.FileFormat]]:
    return [
        # General formats are asked from the last to the first, which takes any table.
        LongTable,
        WideTable,
        RowPerWorker,
        WorkerSlots,
        VoteLists,
        VoteCounts,
        Appen,
        Argilla,
        CrowddAnswers,
        Doccano,
        LabelStudio,
        LabelStudioFlat,
        MechanicalTurk,
        Potato,
        Prodigy,
        Toloka,
        Zooniverse,
    ]
