from statistics import fmean

from .crowd import FIXED_OVERLAP, TASKS, Crowd, simulate

SEEDS = range(200)


def test_defaults_match_a_fixed_overlap_on_at_most_70_percent_of_its_answers():
    answers, accuracies = zip(*map(simulate, SEEDS), strict=True)
    share, accuracy = fmean(answers) / (FIXED_OVERLAP * TASKS), fmean(accuracies)
    majority = fmean(Crowd(seed).majority_accuracy() for seed in SEEDS)
    print(f"\n{share:.1%} of the answers; accuracy {accuracy:.3f}, majority vote {majority:.3f}")
    assert share <= 0.7
    assert accuracy >= majority
