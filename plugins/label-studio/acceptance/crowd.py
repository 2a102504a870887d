"""The scripted annotators, and the connector's rules played against them with no server."""

import random
from collections import Counter
from itertools import combinations
from statistics import fmean

from crowdd_label_studio.facts import Facts, Vote
from crowdd_label_studio.projects import DEFAULTS
from crowdd_label_studio.questions import Question
from crowdd_label_studio.verdicts import verdicts_of

from crowdd import LocalProject, events

QUESTION = Question("pet", "text", ("cat", "dog", "bird"))
ACCURACIES = (0.95, 0.9, 0.85, 0.8, 0.7, 0.6, 0.45)
TASKS = 100
FIXED_OVERLAP = 5
TURNS_PER_POLL = 2  # of each annotator


class Crowd:
    """Each annotator's answer to each task is fixed by the seed, whoever asks and when."""

    def __init__(self, seed):
        rng, labels = random.Random(seed), QUESTION.labels
        self.truths = rng.choices(labels, k=TASKS)
        self.answers = [
            [
                truth if rng.random() < accuracy else rng.choice([x for x in labels if x != truth])
                for accuracy in ACCURACIES
            ]
            for truth in self.truths
        ]

    def majority_accuracy(self):
        """Exactly, over every choice of five annotators and every way to break a tie."""
        shares = []
        for truth, answers in zip(self.truths, self.answers, strict=True):
            for chosen in combinations(answers, FIXED_OVERLAP):
                votes = Counter(chosen)
                leaders = [label for label, n in votes.items() if n == max(votes.values())]
                shares.append((truth in leaders) / len(leaders))
        return fmean(shares)


def simulate(seed):
    """The answers that the default settings buy, and the accuracy of the labels.

    As in Label Studio, no one chooses the annotator: each in turn gets the least certain task that
    has room and is new to them, by the verdicts of the last poll.
    """
    crowd, rng = Crowd(seed), random.Random(f"turns {seed}")
    project = LocalProject({**DEFAULTS, "labels": QUESTION.labels})
    facts = {str(task): Facts("", {}) for task in range(TASKS)}
    batch = [events.TaskAdd(task) for task in facts]
    while batch:
        project.send(batch, now=0.0)
        results = project.results()
        project.send(now=0.0)  # the daemon publishes what a refit decides
        verdicts = verdicts_of(QUESTION, results, project.settings, project.summary(), facts)
        room = {task: verdict.wanted for task, verdict in verdicts.items()}
        queue = sorted(room, key=lambda task: verdicts[task].confidence)
        turns = list(range(len(ACCURACIES))) * TURNS_PER_POLL
        rng.shuffle(turns)
        batch = []
        for worker in map(str, turns):
            if task := next((t for t in queue if room[t] and worker not in facts[t].votes), None):
                room[task] -= 1
                label = crowd.answers[int(task)][int(worker)]
                facts[task].votes[worker] = Vote(label, 0.0)
                batch.append(events.Answer(task, worker, label))
    right = [label == truth for label, truth in zip(results.label, crowd.truths, strict=True)]
    return int(results.answers.sum()), fmean(right)
