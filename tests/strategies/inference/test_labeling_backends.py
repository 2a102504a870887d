import numpy as np
import pytest

from crowdd import LocalProject
from crowdd.events import Answer, TaskAdd, TaskDecided, Verification, WorkerAdd
from crowdd.plugin import Change
from crowdd.strategies.inference import dawid_skene
from crowdd.strategies.inference.semi_supervised import SemiSupervisedLoss
from crowdd.strategies.inference.vote_matrix import VoteMatrix
from crowdd.strategies.labeling import DawidSkene, Hierarchical, MajorityVote, SemiSupervised
from tests.labeling_crowds import crowd, slope_by_differences
from tests.projects import only, votes

LEARNERS = [Hierarchical, DawidSkene, SemiSupervised]
every_backend = pytest.mark.parametrize("kind", [*LEARNERS, MajorityVote])


def project_of(kind, labels="abc"):
    return LocalProject({"labels": list(labels), "strategies": {"inference": kind.name}})


def textbook_em(world, iterations, verified=(), smoothing=0.01):
    """Dawid-Skene on the dense (tasks, workers, answers) array."""
    said = np.zeros((len(world.truth), len(world.accuracy), world.n_labels))
    said[world.votes.task, world.votes.worker, world.votes.label] = 1
    posterior = said.sum(axis=1) / said.sum(axis=(1, 2))[:, None]
    for _ in range(iterations):
        posterior[list(verified)] = np.eye(world.n_labels)[world.truth[list(verified)]]
        confusion = np.einsum("tk,twa->wka", posterior, said) + smoothing
        confusion /= confusion.sum(axis=2, keepdims=True)
        logits = np.einsum("twa,wka->tk", said, np.log(confusion))
        posterior = np.exp(logits - logits.max(axis=1, keepdims=True)) * (
            posterior.sum(axis=0) + smoothing
        )
        posterior /= posterior.sum(axis=1, keepdims=True)
    return posterior, confusion


@pytest.mark.parametrize("verified", [(), range(0, 900, 7)])
@pytest.mark.parametrize("large", [False, True])
def test_dawid_skene_equals_the_textbook_form(verified, large, monkeypatch):
    if large:
        monkeypatch.setattr(dawid_skene, "BLOCK_CELLS", 300)
        monkeypatch.setattr(dawid_skene, "SINGLE_PRECISION_VOTES", 0)
    world = crowd(tasks=900)
    belief = world.backend(DawidSkene, iterations=6, tolerance=0).fit(
        world.evidence(verified), None
    )
    posterior, confusion = textbook_em(world, 6, verified)
    assert belief.probabilities == pytest.approx(posterior, abs=1e-4 if large else 1e-9)
    assert belief.arrays["confusion"] == pytest.approx(confusion, abs=1e-4 if large else 1e-9)


def test_dawid_skene_survives_thousands_of_conflicting_votes_on_a_task():
    world = crowd(tasks=30, workers=4000, labels=5, overlap=4000, accuracy=(0.2, 0.4))
    belief = world.backend(DawidSkene, iterations=3, tolerance=0).fit(world.evidence(), None)
    assert belief.probabilities == pytest.approx(textbook_em(world, 3)[0], abs=1e-9)


def test_the_objective_of_em_never_falls():
    world = crowd(accuracy=(0.3, 0.7))
    table, objectives = VoteMatrix(world.evidence(), 3), []
    for iterations in range(1, 25):
        found = dawid_skene.expectation_maximization(table, iterations, 0.01, 0, clamp=False)
        joint = np.exp(table.logits(found.log_confusion, np.log(found.prior)))
        log_prior = 0.01 * (found.log_confusion.sum() + np.log(found.prior).sum())
        objectives.append(np.log(joint.sum(axis=0)).sum() + log_prior)
    assert table.n_pairs == 12 * 3  # so log_prior covers every cell
    assert (np.diff(objectives) > 0).all()


def test_the_gradient_of_the_semi_supervised_loss_matches_finite_differences():
    rng = np.random.default_rng(0)
    table = VoteMatrix(crowd(tasks=40, workers=5, overlap=3).evidence(range(10)), 3)
    loss = SemiSupervisedLoss(table, rng.dirichlet(np.ones(3), 40).T, balance=2, ridge=0.5)
    point = rng.normal(size=loss.size)
    assert loss(point)[1] == pytest.approx(slope_by_differences(loss, point), abs=1e-5)


def test_balance_is_how_far_the_estimator_follows_the_truths():
    world = crowd(accuracy=(0.3, 0.7))
    evidence = world.evidence(range(100))

    def fitted(**options):
        return (
            world.backend(SemiSupervised, ridge=1e-3, **options).fit(evidence, None).probabilities
        )

    unsupervised = world.backend(DawidSkene).fit(world.evidence(), None).probabilities
    assert fitted(balance=0) == pytest.approx(unsupervised, abs=0.02)
    of_truth = [fitted(balance=b)[np.arange(100), world.truth[:100]] for b in (0, 1, 10)]
    assert (np.diff(np.log(of_truth).sum(axis=1)) > 1).all()


@pytest.mark.parametrize("kind", LEARNERS)
def test_learning_the_workers_beats_counting_votes(kind):
    world = crowd(tasks=1000, accuracy=(0.2, 0.9))
    counted, learned = (
        world.score(world.backend(each).fit(world.evidence(), None).probabilities)
        for each in (MajorityVote, kind)
    )
    assert learned > counted + 0.07


@every_backend
@pytest.mark.parametrize("verified", [(), range(40)])
def test_rescore_repeats_the_fit_for_unchanged_votes(kind, verified):
    world = crowd()
    backend, evidence = world.backend(kind), world.evidence(verified)
    belief = backend.fit(evidence, None)
    change = Change(np.arange(300), world.votes, world.votes.task)
    assert backend.rescore(belief, evidence, change) == pytest.approx(belief.probabilities)


@every_backend
def test_order_of_arrival_and_idle_names_change_nothing(kind):
    world = crowd(tasks=60)
    columns = (world.votes.task, world.votes.worker, world.votes.label)
    events = [Answer(f"t{t}", f"w{w}", "abc"[label]) for t, w, label in zip(*columns, strict=True)]
    events += [Verification(f"t{task}", "abc"[world.truth[task]]) for task in range(8)]
    shuffled = [*events, TaskAdd("idle"), WorkerAdd("idle"), Verification("gold only", "a")]
    np.random.default_rng(1).shuffle(shuffled)
    found = []
    for history in (events, shuffled):
        project = project_of(kind)
        project.send(history)
        results = project.results()
        found.append([results.probabilities[results.tasks.index(task)] for task in world.truths])
    assert np.array_equal(*found)


@every_backend
@pytest.mark.parametrize("tasks", [1, 2, 40])
def test_two_workers_who_always_disagree_leave_ties(kind, tasks):
    project = project_of(kind)
    for task in range(tasks):
        first, second = ("ab", "ba")[task % 2]
        project.send(votes(f"t{task}", ann=first, bob=second))
    assert project.results().tie.all()


@every_backend
@pytest.mark.parametrize(
    "answers",
    [
        votes("t", ann="b"),
        votes("t", ann="b", bob="b", cy="b"),
        [Answer(f"t{task}", "ann", "ab"[task % 2]) for task in range(9)],
        [
            Answer(f"t{task}", who, "abc"[(task > 19) + (task > 39)])
            for task in range(41)
            for who in "xyz"
        ],
    ],
    ids=["one vote", "one task", "one worker", "a label voted on one task"],
)
def test_undisputed_answers_stand(kind, answers):
    project = project_of(kind, "abcd")
    project.send(answers)
    results = project.results()
    rare = kind is SemiSupervised and len(answers) > 100  # its ridge outweighs a single task
    said = list({answer.task: answer.label for answer in answers}.values())
    assert results.label[: -1 if rare else None] == said[: -1 if rare else None]
    assert results.probabilities.sum(axis=1) == pytest.approx(1)


@every_backend
def test_a_newcomer_who_arrives_after_the_fit_is_heard_but_not_certain(kind):
    project = crowd().project(strategies={"inference": kind.name}, min_answers=1, max_answers=1)
    project.send()
    outputs = project.send(votes("new", zed="l2"))
    decided = next(each for each in only(TaskDecided, outputs) if each.task == "new")
    assert decided.label == "l2"
    assert 0.4 < decided.confidence < 0.85


@pytest.mark.parametrize("kind", [Hierarchical, DawidSkene])
@pytest.mark.parametrize(("tasks", "workers", "labels"), [(400, 600, 100), (2000, 37_000, 4)])
def test_many_labels_or_workers_keep_a_small_belief(kind, tasks, workers, labels, monkeypatch):
    monkeypatch.setattr(dawid_skene, "CONFUSION_CELLS", 1_000_000)
    world = crowd(tasks, workers, labels, overlap=40 if labels == 4 else 7, accuracy=(0.5, 0.9))
    belief = world.backend(kind).fit(world.evidence(), None)
    assert world.score(belief.probabilities) > 0.95
    cells = sum(array.size for array in belief.arrays.values())
    assert cells < 3 * len(world.votes) * labels
