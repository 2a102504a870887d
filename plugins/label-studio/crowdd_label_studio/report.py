"""What the connector says about a project: how it stands, and what crowdd would do and save."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence

from crowdd import LocalProject, Results, events
from crowdd_label_studio.projects import QuestionProject
from crowdd_label_studio.records import Project, Task
from crowdd_label_studio.steering import Plan, describe_change, settings_to_change
from crowdd_label_studio.terminal import counted
from crowdd_label_studio.verdicts import choices_for


def standing(project: QuestionProject) -> str:
    status = project.status
    line = (
        f"{project.name}: {counted(status.tasks, 'task')}, {counted(status.answers, 'answer')}; "
        f"{status.open:,} open, {status.decided:,} decided, {status.verified:,} verified, "
        f"{status.unresolved:,} unresolved"
    )
    if blanks := sum(len(facts.blanks) for facts in project.told.items.values()):
        line += f"; {counted(blanks, 'annotation')} without a valid choice"
    if waiting := status.verifications_requested:
        line += f"; {waiting:,} to verify"
    return line


def details(project: QuestionProject, email_of: Callable[[str], str]) -> Iterator[str]:
    """The lines under a project's standing."""
    for label in project.labels_without_choice():
        yield (
            f'  The label "{label}" merges several choices and is none itself, so predictions '
            "leave it out. Add it to the labeling config, or use `crowdd export`."
        )
    for each in project.benched:
        yield f"  Benched: {email_of(each.worker)} (worker {each.worker}). {each.evidence}"
    if project.benched:
        yield "  Label Studio still serves benched people: ask them to stop, or end their access."
    yield from _order(project)


def _order(project: QuestionProject) -> Iterator[str]:
    if (target := project.status.target) is None:
        return
    terms = f"at a risk of {_percent(target.risk)}, assuming that {target.assumption}"
    if proof := project.certificate:
        yield (
            f"  Certified: at least {_percent(proof.target)} of {counted(proof.tasks, 'label')} "
            f"are right, {terms}."
        )
        yield f"  SHA-256 {proof.digest}; `crowdd certificate {project.name}` has the evidence."
        return
    # Rounding up would claim more than is proved.
    proved = math.floor(target.proved * 1000 + 1e-9) / 1000
    line = f"  Target {_percent(target.accuracy)}, not certified: {proved:.1%} is proved, {terms}."
    if target.answers_to_finish is not None and target.checks_to_finish is not None:
        line += (
            f" About {counted(target.answers_to_finish, 'answer')} and "
            f"{counted(target.checks_to_finish, 'check')} are left."
        )
    yield line


def _percent(share: float) -> str:
    return f"{100 * share:.10g}%"


def would_do(project: Project, tasks: Mapping[int, Task], plan: Plan) -> Iterator[str]:
    closed = reopened = saved = 0
    for task_id, change in plan.overlaps.items():
        task = tasks[task_id]
        still_due = 0 if task.is_labeled else max(task.overlap - len(task.submitted), 0)
        if change.is_labeled and still_due:
            closed, saved = closed + 1, saved + still_due
        reopened += not change.is_labeled and not still_due
    yield "With --write, crowdd would now:"
    yield f"  close {counted(closed, 'task')} early, which saves {counted(saved, 'answer')}"
    yield f"  reopen {counted(reopened, 'task')} for another answer"
    yield f"  write {counted(len(plan.additions) + len(plan.corrections), 'prediction')}"
    for name in settings_to_change(project):
        yield f"  change {describe_change(project, name)}"


def hindsight(projects: Sequence[QuestionProject]) -> Iterator[str]:
    """Replay the answers so far, each task's in their order, and take only those asked for."""
    if any(project.settings.target_accuracy for project in projects):
        return  # A plan turns on checks that no one has made.
    histories = [
        {task: sorted(f.votes.items(), key=lambda v: v[1].time) for task, f in p.told.items.items()}
        for p in projects
    ]
    replays = [LocalProject(project.settings) for project in projects]
    for replay, project in zip(replays, projects, strict=True):
        guesses = (
            events.Prediction(task, model, label=guess.label, confidence=guess.confidence)
            for task, facts in project.told.items.items()
            for model, guess in facts.guesses.items()
        )
        replay.send(guesses, now=0.0)
    wanted = {task for history in histories for task in history}
    taken: set[tuple[str, str]] = set()
    given = dict.fromkeys(wanted, 0)
    while True:
        before = len(taken)
        for replay, history, project in zip(replays, histories, projects, strict=True):
            answers = [
                events.Answer(task, worker, **project.question.fields(vote.label))
                for task in sorted(wanted)
                for worker, vote in history.get(task, [])[given[task] : given[task] + 1]
            ]
            taken.update((answer.task, answer.worker) for answer in answers)
            replay.send(answers, now=0.0)
        if len(taken) == before:
            break
        for task in wanted:
            given[task] += 1
        results = [replay.results() for replay in replays]
        wanted = {t for r in results for t, s in zip(r.tasks, r.status, strict=True) if s == "open"}
    if not taken:
        return
    paid = len({(task, w) for history in histories for task, v in history.items() for w, _ in v})
    same = [each for pair in zip(projects, results, strict=True) for each in _same_labels(*pair)]
    line = f"Of the {counted(paid, 'answer')} so far, crowdd would have asked for {len(taken):,}"
    if len(taken) < paid:
        line += f" ({1 - len(taken) / paid:.0%} fewer)"
        if same:
            line += f", and given the same label in {sum(same):,} of {len(same):,} cases"
    yield line + (f". It would want more on {counted(len(wanted), 'task')}." if wanted else ".")


def _same_labels(project: QuestionProject, replayed: Results) -> list[bool]:
    """For each replayed task, whether its label is the one that all the answers gave."""
    if project.question.has_values:
        return []
    # A verdict holds Label Studio's choice, and a result the label's present name.
    choices = choices_for(project.question, project.settings)
    return [
        choices.get(label) == project.verdicts[task].label
        for task, label in zip(replayed.tasks, replayed.label, strict=True)
        if task in project.verdicts
    ]
