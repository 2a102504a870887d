import pytest

from crowdd import LocalProject, Settings, SettingsError

PETS = {"labels": ["cat", "dog"]}


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({**PETS, "target": 0.9}, "did you mean one of target_accuracy, target_risk"),
        ({**PETS, "max_answer": 3}, 'did you mean "max_answers"'),
        ({"features": {"eggs": {"cots": 1}}}, 'in features."eggs"; did you mean "cost"'),
        ({**PETS, "dispatch": "shove"}, "open, pull, push"),
        ({**PETS, "confidence": float("nan")}, "confidence"),
        ({**PETS, "min_answers": 4, "max_answers": 3}, "above max_answers"),
        ({**PETS, "confidence_by_label": {"dgo": 0.5}}, 'did you mean "dog"'),
        ({**PETS, "verification_budget": "lots"}, "a count or a share"),
        ({**PETS, "constraints": {"budget": 1}}, "concept"),
        ({"labels": ["cat", "cat"]}, "twice"),
        ({"labels": [str(n) for n in range(1_001)]}, "2 to 1,000 labels"),
        ({"features": {"eggs": {"prior": [0.5, 0.2, 0.1]}}}, "sum to 1"),
        (
            {"features": ["a"], "constraints": {"rows": [{"weights": {"b": 1}, "at_most": 1}]}},
            '"b"',
        ),
        (
            {"features": ["a"], "expert_types": {"x": {"prior": 1, "responses": [[1, 0, 0]]}}},
            "3 rows",
        ),
        ({**PETS, "strategies": {"inference": "david-skene"}}, 'did you mean "dawid-skene"'),
        ({**PETS, "strategies": {"inference": "exact"}}, "does not serve labeling"),
        (
            {**PETS, "strategies": {"verification_selector": {"mesure": 1}}},
            'did you mean "measure"',
        ),
        ({"features": ["a"], "strategies": {"feature_selector": "exact-evpi"}}, "use exact"),
    ],
)
def test_wrong_settings_are_refused_with_the_cause(values, message):
    with pytest.raises(SettingsError, match=message):
        LocalProject(values)


@pytest.mark.parametrize(
    "change", [{"labels": ["dog", "cat"]}, {"kind": "concept", "labels": None, "features": ["a"]}]
)
def test_a_change_that_would_orphan_answers_is_refused(change):
    project = LocalProject(PETS)
    with pytest.raises(SettingsError):
        project.configure(change)
    assert project.settings == Settings.from_dict(PETS)


def test_a_default_bound_gives_way_to_the_one_that_is_set():
    assert Settings.from_dict({**PETS, "max_answers": 1}).stopping.min_answers == 1
    assert Settings.from_dict({**PETS, "min_answers": 20}).stopping.max_answers == 20


def test_options_adjust_a_strategy_and_a_new_name_drops_them():
    settings = Settings.from_dict({**PETS, "strategies": {"inference": "dawid-skene"}})
    settings = settings.changed({"strategies": {"inference": {"iterations": 3}}})
    assert settings.strategy("inference") == ("dawid-skene", {"iterations": 3})
    assert settings.changed({"strategies": {"inference": "x"}}).strategy("inference") == ("x", {})


@pytest.mark.parametrize("values", [PETS, {"features": ["eggs"], "dont_care": False}])
def test_the_settings_in_force_can_be_given_back(values):
    in_force = Settings.from_dict(values).in_force()
    assert Settings.from_dict(in_force).in_force() == in_force


def test_toml_as_windows_saves_it(tmp_path):
    path = tmp_path / "project.toml"
    path.write_bytes('\ufefflabels = ["é", 1]\r\n'.encode())
    assert Settings.from_toml(path).labels == ("é", "1")
    path.write_text("labels = []", encoding="utf-16")
    with pytest.raises(SettingsError, match="UTF-8"):
        Settings.from_toml(path)


@pytest.mark.parametrize("change", [{"dont_care": False}, {"confidenc": None}])
def test_a_live_concept_refuses_to_drop_dont_care_or_reset_an_unknown_key(change):
    with pytest.raises(SettingsError, match=r"cannot be turned off|did you mean"):
        LocalProject({"features": ["a"]}).configure(change)
