"""The verdict on a live model does not speak of shipping."""

import pytest

import evalflow
from tests.project import CONFIG, project, stored

ALONE = CONFIG.replace("{champion: old, candidate: new}", "{live: new}").replace("    baseline: champion\n", "")
DAILY = 'schedule: "0 6 * * *"'


@pytest.mark.parametrize(
    ("text", "top", "purpose"),
    [
        (CONFIG, "", "release"),
        (ALONE, "", "release"),
        (ALONE, DAILY, "monitoring"),
        (CONFIG, DAILY, "monitoring"),
        (ALONE, f"{DAILY}\npurpose: release", "release"),
        (CONFIG, "purpose: monitoring", "monitoring"),
        (ALONE.replace("data.csv", "\"{{ yesterday and 'data' }}.csv\""), "", "monitoring"),
        (ALONE.replace("    target: y\n", "").replace("accuracy", "selection_rate"), "", "monitoring"),
    ],
)
def test_the_config_decides(text, top, purpose, tmp_path):
    assert evalflow.run(project(tmp_path, text, top=top)).purpose == purpose


@pytest.mark.parametrize(
    ("wrong", "sentence"), [(4, "No alarm for live: the gate passed."), (10, "Alarm for live: the gate failed")]
)
def test_no_output_speaks_of_shipping(wrong, sentence, tmp_path, webhook):
    top = f"{DAILY}\nnotify: {{url: '{webhook.url}', when: always}}"
    evalflow.run(project(tmp_path, ALONE, top=top, wrong=wrong), output=tmp_path / "out")
    texts = [(tmp_path / "out" / name).read_text(encoding="utf-8") for name in ("report.html", "report.md")]
    for text in (*texts, webhook.received[0]["message"]):
        assert (sentence in text, " ship" in text) == (True, False)
    assert stored(tmp_path / "out")["purpose"] == "monitoring"
