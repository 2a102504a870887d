"""Sizes past which crowdd refuses. docs/operations.md states them."""

ENTRY_BYTES = 8 * 2**20
EVENTS_PER_ENTRY = 50_000
NESTING = 16  # lists and objects inside one another, in one event
NAME_LENGTH = 1_024  # characters in an id, a task, a worker or a label
ITEM_NAME_LENGTH = 300  # in a pairwise project, where a comparison's name holds three names
QUERIES_PER_REQUEST = 1_000
PRICE = 1_000_000_000
TASK_DATA_BYTES = 4_096  # as compact JSON

LABELS = 1_000
FEATURES = 10_000
EXPERT_TYPES = 100
TASKS = 5_000_000
WORKERS = 1_000_000
ANSWERS = 50_000_000
CELLS = 100_000_000  # tasks x labels: the size of a belief
MODELS = 100
PREDICTED_PROBABILITIES = 50_000_000  # the labels that all predictions name, zeros aside

TEXT_LENGTH = 100_000  # characters in a task's text
VECTOR_LENGTH = 8_192  # numbers in a task's features
CONTENT_BYTES = 2 * 2**30  # all the text and features that a project has taken
VALUES_BYTES = 64 * 2**20  # all the distinct values of a project, as msgpack

KEPT_REJECTS = 1_000
KEPT_REJECT_BYTES = 64 * 2**10
REMEMBERED_REQUESTS = 10_000  # ids of worker.ready; the ids of facts are kept for good
UNREAD_OUTPUTS = 10_000  # past this, expired queries are not offered again
