import hashlib
import subprocess

import pytest

import evalflow
from evalflow.reports import render_html, render_markdown
from evalflow.reports.terminal import render_terminal
from tests.project import CONFIG, project

PLUGIN = b'from evalflow import metric\n\n@metric("binary")\ndef size(data):\n    return data.total()\n'


def with_candidate(form):
    return CONFIG.replace("candidate: new", f"candidate: {form}")


def test_models_plugins_and_purpose_are_in_every_report(tmp_path):
    (tmp_path / "model.pkl").write_bytes(b"never unpickled")
    (tmp_path / "mine.py").write_bytes(PLUGIN)
    top = "plugins: [mine.py]\nreport: {about: {Purpose: <b>Retention</b> offers, Owner: Risk}}"
    result = evalflow.run(
        project(tmp_path, with_candidate("{score: new, artifact: model.pkl, version: 1.10}"), top=top)
    )
    digests = [hashlib.sha256(each).hexdigest() for each in (b"never unpickled", PLUGIN)]
    for text in result.to_json(), render_html(result), render_markdown(result):
        assert all(each in text for each in (*digests, "1.10", "Purpose", "Retention"))
    assert "<b>Retention" not in render_html(result) + render_markdown(result)


def test_a_folder_is_hashed_as_the_docs_say(tmp_path):
    for name in "model/weights.bin", "model/tokenizer/vocab.txt":
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
    (model,) = evalflow.run(project(tmp_path, with_candidate("{score: new, artifact: model}"))).provenance.models
    by_hand = "sha256sum tokenizer/vocab.txt weights.bin | sha256sum"
    digest = subprocess.check_output(by_hand, shell=True, cwd=tmp_path / "model", text=True).split()[0]
    assert model.fingerprint == f"sha256-of-2-files:{digest}"


@pytest.mark.parametrize(("artifact", "cause"), [("absent.pkl", "absent.pkl"), ("'s3://models/m'", "as `version`")])
def test_an_artifact_that_cannot_be_hashed_is_an_error(tmp_path, artifact, cause):
    with pytest.raises(evalflow.ConfigError, match=cause):
        evalflow.run(project(tmp_path, with_candidate(f"{{score: new, artifact: {artifact}}}")))


def test_a_new_version_is_still_compared_with_the_pinned_run(tmp_path):
    def run(version, **options):
        text = with_candidate(f"{{score: new, version: {version}}}")
        gate = "{metric: accuracy, max_degradation: 0, against: pinned}"
        return evalflow.run(project(tmp_path, text, gate=gate, top="history: runs.db"), **options)

    assert run(1, new_baseline=True) and run(2)


def test_a_muted_finding_leaves_only_its_code(tmp_path):
    gate = "{metric: accuracy, min: 0.8, mode: lenient}"
    assert "[lenient_only]" in render_terminal(evalflow.run(project(tmp_path, gate=gate)))
    result = evalflow.run(project(tmp_path, gate=gate, top="report: {mute: [lenient_only]}"))
    for text in render_html(result), render_markdown(result), render_terminal(result):
        assert "guarded by lenient" not in text and "Muted by the config" in text


@pytest.mark.parametrize(
    ("codes", "ending"),
    [
        ("lenient_onyl", "'lenient_onyl', and no finding of this run has that code. Did you mean 'lenient_only'?"),
        ("lenient_only, fragile_interval", "'fragile_interval', and no finding of this run has that code."),
        ("lenient_only", None),
        ("fragile_interval, nothing_muted", None),
    ],
)
def test_a_code_that_mutes_nothing_is_named(tmp_path, codes, ending):
    gate = "{metric: accuracy, min: 0.8, mode: lenient}"
    result = evalflow.run(project(tmp_path, gate=gate, top=f"report: {{mute: [{codes}]}}"))
    notes = [each.message for each in result.evaluations[0].findings if each.code == "nothing_muted"]
    assert notes == ([f"`report.mute` lists {ending}"] if ending else [])
    assert ("[nothing_muted]" in render_terminal(result)) == bool(ending)
