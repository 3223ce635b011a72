"""What must hold for the words of every diagnosis, tried on all the watches that were recorded."""

import json
import re
import tarfile

import pytest

from e2e.replayed_tests.tape import RECORDINGS
from iostrata_spec.diagnosis.bundle import MANIFEST, Watched
from iostrata_spec.diagnosis.diagnosing import diagnose
from iostrata_spec.diagnosis.printing import as_text
from iostrata_spec.tails import DIRECTIONS
from iostrata_spec.wording import duration


@pytest.fixture(scope="module")
def diagnoses():
    found = {}
    for folder in ("deep_stack", "diagnosis", "scorecard", "other_kernels", "striped_traffic"):
        for file in sorted((RECORDINGS / folder).glob("*.tar.xz")):
            with tarfile.open(file) as tar:
                for member in (own for own in tar if own.name.endswith(f"/{MANIFEST}")):
                    for watch in Watched.model_validate(json.load(tar.extractfile(member))["source"]).watches:
                        found[file.name, member.name] = diagnose(watch.recording)
    assert len(found) > 70
    return found


def test_a_sentence_gives_a_layer_the_time_that_the_table_does(diagnoses):
    checked = 0
    for name, diagnosis in diagnoses.items():
        layers, top = {layer.device: layer for layer in diagnosis.layers}, diagnosis.layers[0]
        for finding in (own for own in diagnosis.findings if own.code == "where-time-goes"):
            direction = "read" if "read_await_us" in finding.figures else "write"
            at_top = next((own for layer in diagnosis.layers if (own := layer.figures(direction)).await_us), None)
            said = re.search(
                r"take (.+?s)\. (.+) of that is spent in ([^ ,]+?)( or beneath it| \(.*\))?\.", finding.text
            )
            if not said or len(top.on) > 1:
                continue
            assert said[1] == duration(at_top.await_us), name
            # A member that serves only some of the requests has only that part of its time in the mean request.
            if said[2] != "All" and (own := layers[said[3]].figures(direction)).iops > 0.9 * at_top.iops:
                assert said[2] == duration(own.await_us if said[4] == " or beneath it" else own.own_us), name
                checked += 1
    assert checked > 15


def test_no_moment_of_a_light_load_gives_time_to_a_linear_volume(diagnoses):
    kinds = [
        layer.kind
        for diagnosis in diagnoses.values()
        for direction in DIRECTIONS
        for moment in diagnosis.over_time[direction]
        for step in moment.steps
        if moment.iops < 200 and not step.includes_beneath
        for layer in diagnosis.layers
        if layer.id == step.layer
    ]
    assert ("delay" in kinds, "linear_lv" in kinds) == (True, False)


def test_each_cause_has_a_command_with_its_undo_or_words_with_a_way_back(diagnoses):
    causes = [cause for diagnosis in diagnoses.values() for cause in diagnosis.causes[:1]]
    assert len({cause.code for cause in causes}) > 20
    for cause in causes:
        if cause.remedy:
            assert all((cause.remedy.risk, cause.remedy.undo, "Nothing was changed" in cause.remedy.command)), cause
        # A hang is mended, and a path or a server that is back needs no way back.
        elif cause.code != "stalled":
            assert re.search(r"\bback\b|undo|lift|until they are deleted", cause.advice), cause
        assert cause.remedy or re.sub(r"This explains .*? waiting\.", "", cause.advice), cause


def test_each_reason_stands_once(diagnoses):
    checked = 0
    for name, diagnosis in diagnoses.items():
        moments = [moment.text for direction in DIRECTIONS for moment in diagnosis.over_time[direction]]
        page = " ".join([*as_text(diagnosis).split(), *moments])
        busy = (own for layer in diagnosis.layers for own in (layer.read, layer.write) if own.iops)
        for reason in {own.why_unknown for own in busy if own.why_unknown}:
            assert len(re.findall(rf"(since|:) {re.escape(reason)}\.", page)) == 1, (name, reason)
            checked += 1
    assert checked > 30
