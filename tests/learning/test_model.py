"""The model that crowdd learns from content."""

import math
import sys
import types

import numpy as np
import pytest
from scipy import sparse

from crowdd import LocalProject, PluginError, Settings, SettingsError
from crowdd import events as e
from crowdd.engine.belief.models import content_model
from crowdd.engine.views import content as content_view
from crowdd.learning import embeddings, model, ridge
from crowdd.plugin import TaskContent


def content_of(features=None, texts=None):
    size = len(texts if features is None else features)
    return TaskContent(
        np.array([bool(text) for text in texts or [""] * size]),
        np.zeros(size, bool) if features is None else ~np.isnan(features[:, 0]),
        lambda tasks: [texts[task] for task in tasks],
        lambda tasks: features[tasks].astype(np.float32),
    )


def predict(content, labels, teachers=None, embedding_model=None):
    teachers = np.arange(len(labels) if teachers is None else teachers)
    return model.predict(content, teachers, np.eye(labels.max() + 1)[labels], embedding_model)


def reviews(rng, labels, words=(("bad", "cold", "rude"), ("good", "warm", "kind")), space=" "):
    filler = ["the", "soup", "was", "and", "we", "ate"]
    return [space.join([*rng.choice(filler, 4), rng.choice(words[label])]) for label in labels]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("group_size", [100, 8])
def test_a_held_out_score_is_that_of_a_fit_without_the_task(monkeypatch, form, group_size):
    monkeypatch.setattr(ridge, "GROUP_SIZE", group_size)
    rng = np.random.default_rng(0)
    rows, targets = rng.random((16, 5), np.float32), rng.random((16, 2), np.float32)
    n_groups = -(-16 // group_size)
    held_out = ridge.linear(form(rows), targets).held_out
    for task in range(16):
        scores = []
        for number in range(n_groups):
            group = [each for each in range(number, 16, n_groups) if each != task]
            normal = rows[group].T @ rows[group] + np.eye(5) / n_groups
            scores.append(rows[task] @ np.linalg.solve(normal, rows[group].T @ targets[group]))
        np.testing.assert_allclose(held_out[task], np.mean(scores, axis=0), atol=1e-4)


def test_a_radial_held_out_score_ignores_the_tasks_own_target():
    rng = np.random.default_rng(0)
    rows, targets = rng.random((30, 5), np.float32), rng.random((30, 2), np.float32)
    without_first = ridge.radial(rows[1:], targets[1:]).score(rows[:1])
    np.testing.assert_allclose(ridge.radial(rows, targets).held_out[:1], without_first, atol=1e-3)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("width", [2, 500])
def test_noise_cannot_predict_the_labels_that_it_was_taught(seed, width):
    rng = np.random.default_rng(seed)
    labels = rng.integers(2, size=300)
    probabilities = predict(content_of(rng.normal(size=(300, width))), labels)
    assert (probabilities.argmax(axis=1) == labels).mean() < 0.6
    assert probabilities.max(axis=1).mean() < 0.6


@pytest.mark.parametrize("group_size", [1_500, 100])
def test_a_curved_boundary_is_learned_whatever_the_units(monkeypatch, group_size):
    monkeypatch.setattr(ridge, "GROUP_SIZE", group_size)
    points = np.random.default_rng(0).normal(size=(600, 2))
    labels = (points[:, 0] * points[:, 1] > 0).astype(int)
    features = np.c_[points * [1e30, 1e-9], np.full(600, 7.1)]
    features[-1] = np.nan
    probabilities = predict(content_of(features), labels, teachers=300)
    is_right = probabilities[:-1].argmax(axis=1) == labels[:-1]
    assert min(is_right[:300].mean(), is_right[300:].mean()) > 0.85
    assert np.isnan(probabilities[-1]).all()


@pytest.mark.parametrize(
    "style", [{}, {"words": (("难吃", "很冷"), ("好吃", "热情")), "space": ""}], ids=["en", "zh"]
)
def test_text_is_learned_beside_tasks_that_have_only_features(style):
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=300)
    texts, features = reviews(rng, labels, **style), rng.normal(size=(300, 2)) + 4 * labels[:, None]
    texts[::2], features[1::2] = [""] * 150, np.nan
    probabilities = predict(content_of(features, texts), labels, teachers=200)
    assert (probabilities.argmax(axis=1) == labels).mean() > 0.95


def test_there_is_no_model_from_few_answers_or_from_content_that_never_varies():
    labels = np.arange(40) % 2
    assert predict(content_of(labels[:, None] * 1.0), labels, model.LEAST_TEACHERS - 1) is None
    assert predict(content_of(np.ones((40, 3)), ["!"] + [" "] * 39), labels) is None


@pytest.fixture
def embedded(monkeypatch, tmp_path):
    """The texts that a stand-in for sentence-transformers was asked to embed."""
    monkeypatch.setenv("CROWDD_CACHE_DIR", str(tmp_path))
    seen = []

    class SentenceTransformer:
        def __init__(self, name, trust_remote_code):
            assert not trust_remote_code
            if name != "lengths":
                raise OSError("no such model")

        def encode(self, texts, show_progress_bar):
            seen.extend(texts)
            return np.array([[len(text)] for text in texts])

    library = types.SimpleNamespace(SentenceTransformer=SentenceTransformer)
    monkeypatch.setitem(sys.modules, "sentence_transformers", library)
    logging = types.SimpleNamespace(disable_progress_bar=lambda: None)
    monkeypatch.setitem(sys.modules, "transformers", types.SimpleNamespace(logging=logging))
    return seen


def test_embeddings_are_learned_from_and_each_text_is_embedded_once(embedded):
    labels, texts = np.arange(60) // 30, ["x" * (n + 1) for n in range(60)]
    for _ in range(2):
        probabilities = predict(content_of(texts=texts), labels, embedding_model="lengths")
        assert (probabilities.argmax(axis=1) == labels).mean() > 0.9
    assert sorted(embedded) == texts


def test_a_refit_that_has_no_time_to_embed_uses_words_and_the_next_goes_on(embedded, monkeypatch):
    labels = np.arange(60) // 30
    texts = [f"{('cat', 'dog')[label]} {'x' * n}" for n, label in enumerate(labels)]
    content = content_of(texts=texts)
    monkeypatch.setattr(embeddings, "TEXTS_PER_WRITE", 20)
    monkeypatch.setattr(embeddings, "_deadline", math.inf)
    monkeypatch.setattr(embeddings, "time", types.SimpleNamespace(monotonic=lambda: len(embedded)))
    embeddings.stop_after(40)
    hurried = predict(content, labels, embedding_model="lengths")
    assert len(embedded) == 40
    assert hurried == pytest.approx(predict(content, labels))
    embeddings.stop_after(40)
    assert predict(content, labels, embedding_model="lengths") != pytest.approx(hurried)
    assert sorted(embedded) == sorted(texts)


def test_an_embedding_model_that_cannot_be_had_says_why(embedded, monkeypatch):
    content, labels = content_of(texts=["text"] * 40), np.arange(40) % 2
    with pytest.raises(PluginError, match=r'embedding_model "typo" failed: .*no such model'):
        predict(content, labels, embedding_model="typo")
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(PluginError, match=r"pip install .*\[embeddings\]"):
        predict(content, labels, embedding_model="lengths")


def test_settings_that_need_the_missing_extra_are_refused_with_its_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(SettingsError, match=r"pip install .*\[embeddings\]"):
        LocalProject({"labels": [0, 1], "embedding_model": "any"})


def reviewed_project(settings, order=1):
    """The first half of the reviews have two answers, and the rest none."""
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=200)
    sent = [e.TaskAdd(f"t{n}", text=text) for n, text in enumerate(reviews(rng, labels))]
    sent += [e.Answer(f"t{n}", worker, str(labels[n])) for n in range(100) for worker in "ab"]
    project = LocalProject(settings)
    project.send(sent[::order])
    results = project.results()
    label_of = dict(zip(results.tasks, results.label, strict=True))
    return project, np.mean([label_of[f"t{n}"] == str(labels[n]) for n in range(100, 200)])


@pytest.mark.parametrize("order", [1, -1])
def test_a_project_labels_unanswered_tasks_from_their_text(order):
    assert reviewed_project({"labels": [0, 1]}, order)[1] > 0.95


def test_a_project_from_an_earlier_release_does_not_begin_to_learn():
    assert reviewed_project(Settings.from_stored({"labels": [0, 1]}))[1] < 0.65


def test_without_the_extra_text_is_kept_and_status_says_how_to_install_it(monkeypatch):
    for module in (content_model, content_view):
        monkeypatch.setattr(module, "can_read_text", lambda: False)
    project, accuracy = reviewed_project({"labels": [0, 1]})
    [warning] = content_view.content_warnings(project.summary().content)
    assert accuracy < 0.65
    assert "pip install" in warning
    assert "[text]" in warning
