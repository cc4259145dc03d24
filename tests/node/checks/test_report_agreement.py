from datetime import date, datetime

import pytest

from node.checks.report_agreement import check_agreement, sure_enough
from node.domain.alerts import AlertKind
from node.domain.film import Header
from node.domain.result import CheckedFilm, Finding, Heart, Identity, Result
from node.reports.parser import parse
from node.reports.report import Report
from node.reports.vocabulary import load_vocabulary

HEADER = Header(sop_instance_uid="1", patient_id="P1", sex="F", age=64, acquired=datetime(2024, 1, 1))


def box(side="right", probability=0.9, label="opacity", change=None):
    return Finding(label=label, probability=probability, box=(0, 0, 9, 9), side=side, zone="lower", change=change)


def seen(*findings, has_priors=False, **more):
    result = Result(identity=Identity(verdict="match", priors={"0": 0.7}), findings=findings, **more)
    prior = HEADER.model_copy(
        update={"sop_instance_uid": "0", "study_instance_uid": "0", "acquired": datetime(2023, 1, 1)}
    )
    return CheckedFilm(1, HEADER, result, [prior] * has_priors)


def compare(text, *films, **report):
    return check_agreement(Report(text=text, **report), parse(text, load_vocabulary()), films, sure_enough(0.01))


def kinds(text, *films, **report):
    return [each.kind for each in compare(text, *films, **report).disagreements]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The lungs are clear.", ["denied"]),
        ("No right lung consolidation.", ["denied"]),
        ("No acute cardiopulmonary disease.", ["omitted"]),
        ("Cardiomegaly. The left lung is clear.", ["omitted"]),
        ("Left lower lobe consolidation.", ["side"]),
        ("Findings: Left basal opacity. Impression: Pneumonia.", ["side"]),
        ("Findings: Right basal opacity. Impression: Left lower lobe pneumonia.", ["sections"]),
        ("Right basal opacity.", []),
        ("Basal consolidation.", []),
        ("Bibasilar atelectasis. No consolidation.", []),
        ("Possible right effusion.", []),
        ("Left effusion. Pulmonary edema.", []),
        ("No new consolidation.", []),
        ("No interval change.", []),
        ("Findings: Right opacity and left effusion. Impression: Left effusion.", []),
        ("Findings: Left opacity.\nAddendum: this should read right.", []),
        ("Kein Infiltrat, kein Erguss.", []),
        ("", []),
    ],
)
def test_a_confident_opacity_on_the_right_is_set_against_the_report(text, expected):
    assert kinds(text, seen(box())) == expected


def test_a_faint_box_can_show_a_wrong_side_but_not_an_oversight():
    faint = seen(box(probability=0.55))
    assert [kinds(text, faint) for text in ("Clear lungs.", "Left opacity.", "Left granuloma.")] == [[], ["side"], []]
    assert kinds("Left opacity.", seen(box("left"), box(probability=0.55))) == []
    assert kinds("Left opacity.", seen(box(None))) == []


def test_a_finding_must_be_on_every_film_and_a_doubted_film_does_not_count():
    misfiled = seen(box(), alerts=[AlertKind.WRONG_PATIENT.alert("anatomy")])
    assert kinds("Clear lungs.", seen(box()), seen(box())) == ["denied"]
    assert kinds("Clear lungs.", seen(box()), seen()) == []
    assert kinds("Clear lungs.", misfiled, sex="M") == []


def test_an_addendum_that_comes_alone_leaves_nothing_out():
    assert kinds("Addendum: the result was telephoned to the ward, and is normal.", seen(box()), addendum=True) == []


def test_a_large_heart_needs_both_the_network_and_the_ratio():
    def heart(chance, ratio):
        return seen(probabilities={"cardiomegaly": chance}, heart=ratio and Heart(ratio=ratio))

    films = heart(0.9, 0.6), heart(0.9, 0.5), heart(0.9, None), heart(0.3, 0.6)
    assert [kinds("Normal heart size.", film) for film in films] == [["denied"], [], [], []]


@pytest.mark.parametrize(
    ("text", "film", "expected"),
    [
        ("The right opacity is unchanged.", seen(box(change="larger")), ["unchanged"]),
        ("No interval change.", seen(box(change="new")), ["unchanged"]),
        ("Stable right opacity.", seen(resolved=[box()]), ["unchanged"]),
        ("No new opacity.", seen(box(change="new")), ["omitted"]),
        ("The right opacity is unchanged.", seen(box(change="stable")), []),
        ("Stable right effusion. Right opacity.", seen(box(change="new")), []),
        ("Increased right opacity, worse than before. No other change.", seen(box(change="larger")), []),
        ("No priors. Clear lungs.", seen(has_priors=True), ["no_priors"]),
        ("No priors. Clear lungs.", seen(), []),
        ("History: 64-year-old man.\nFindings: Clear lungs.", seen(), ["sex"]),
        ("History: 31-year-old woman.\nFindings: Clear lungs.", seen(), ["age"]),
        ("History: 62-year-old woman.\nFindings: Clear lungs.", seen(), []),
    ],
)
def test_change_priors_sex_and_age(text, film, expected):
    assert kinds(text, film) == expected


def test_the_message_may_give_the_wrong_person_too():
    assert kinds("Clear lungs.", seen(), sex="M", birth_date=date(1990, 1, 1)) == ["sex", "age"]
    assert kinds("Clear lungs.", seen(), sex="F", birth_date=date(1959, 6, 1)) == []


def test_the_sentence_in_dispute_is_marked():
    assert compare("Normal heart. No\nopacity. Fine.", seen(box())).pieces() == [
        ("Normal heart. ", False),
        ("No\nopacity.", True),
        (" Fine.", False),
    ]


def test_dismissals_past_the_budget_raise_the_threshold():
    assert sure_enough(0.001) > sure_enough(0.01) > sure_enough(0.05)
    assert sure_enough(0.01, [0.8] * 10, 1000) == sure_enough(0.01)
    assert 0.8 < sure_enough(0.01, [0.8] * 6 + [0.9] * 5, 1000) < 0.81
