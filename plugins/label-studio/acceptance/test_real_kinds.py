"""Every kind of control against a real Label Studio: steered, written back, and exported."""

import json

from click.testing import CliRunner

from crowdd.cli.main import cli

from .test_real_server import crowdd, make_site

__all__ = ["crowdd", "make_site"]  # fixtures

CONFIG = """<View>
<Text name="text" value="$text"/><Text name="other" value="$text"/>
<Image name="photo" value="$text"/>
<Choices name="multi" toName="text" choice="multiple">
<Choice value="a, b"/><Choice value="c"/></Choices>
<Rating name="rating" toName="text"/>
<Number name="number" toName="text"/>
<TextArea name="typed" toName="text" required="true"/>
<Labels name="spans" toName="text"><Label value="WORD"/></Labels>
<RectangleLabels name="boxes" toName="photo"><Label value="cat"/></RectangleLabels>
<Pairwise name="better" toName="text,other"/>
</View>"""
BOX = {"x": 10, "y": 20, "width": 30, "height": 40}
SPAN = {"start": 0, "end": 4}
# For each control: its kind, its region, and the value that this means.
ANSWERS = {
    "multi": ("multi", "text", "choices", {"choices": ["a, b"]}, ["a, b"]),
    "rating": ("rating", "text", "rating", {"rating": 4}, 4),
    "number": ("number", "text", "number", {"number": 12.5}, 12.5),
    "typed": ("text", "text", "textarea", {"text": ["It rained."]}, "It rained."),
    "spans": ("spans", "text", "labels", SPAN | {"labels": ["WORD"]}, [SPAN | {"label": "WORD"}]),
    "boxes": (
        "boxes",
        "photo",
        "rectanglelabels",
        BOX | {"rotation": 0, "rectanglelabels": ["cat"]},
        [BOX | {"label": "cat"}],
    ),
    "better": (None, "text", "pairwise", {"selected": "left"}, None),
}
RESULT = [
    {"from_name": name, "to_name": target, "type": control, "value": region}
    for name, (_, target, control, region, _) in ANSWERS.items()
]


def test_every_kind(make_site, owner, annotators, tmp_path):
    site = make_site({}, 2, label_config=CONFIG, maximum_annotations=3)
    agreed, untouched = site.task_ids
    for user in annotators[:5]:
        user.call("POST", f"tasks/{agreed}/annotations/", {"result": RESULT, "lead_time": 9})
    (settings := tmp_path / "settings.toml").write_text("max_answers = 5")
    assert "rejected" not in site.run("sync", "--once", "--write", "--config", settings)

    tasks = site.tasks()
    [consensus] = tasks[agreed]["predictions"]
    assert [each for each in RESULT if each not in consensus["result"]] == []
    assert (tasks[agreed]["is_labeled"], tasks[untouched]["is_labeled"]) == (True, False)

    for form in ("JSON", "JSON_MIN", "CSV"):
        export = tmp_path / f"export.{form[:4].lower()}"
        reply = owner.http.get(f"/api/projects/{site.id}/export", params={"exportType": form})
        export.write_bytes(reply.content)
        for name, (kind, *_, value) in list(ANSWERS.items())[:-1]:
            flags = ["--kind", kind, "--question", name, "--json"]
            flags += ["--labels", "1,2,3,4,5"] * (kind == "rating")
            found = CliRunner().invoke(cli, ["aggregate", str(export), *flags])
            assert found.exit_code == 0, found.output
            assert json.loads(found.stdout)["tasks"][str(agreed)]["value"] == value, (form, name)
