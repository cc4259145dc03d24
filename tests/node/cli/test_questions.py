"""The question is whether a film shows a ring, which is painted onto real films."""

import itertools
from dataclasses import replace

import cv2
import numpy as np
import pytest

from models.errors import ModelError
from models.imaging.pixels import to_png
from models.inference.manifest import Versions
from models.inference.picture import Picture
from node.dicom.files.header import read_header
from node.modelops.opening import open_records
from node.records import importing
from node.support.errors import NodeError
from storage.store import Store
from tests.support.devices import devices
from tests.support.films import chest, film, pixels

COUNT = 24
PLAIN = [row["film"] for row in devices("test") if row["answer"] == "no"]


def centre(number):
    return 100 + 37 * number % 180, 100 + 53 * number % 120


def ringed(number):
    image = (
        cv2.circle(pixels(PLAIN[number]).copy(), centre(number), 11, 255, 5) if number % 2 else pixels(PLAIN[number])
    )
    return film(image, f"P{number}", number, AccessionNumber=f"A{number}", PatientSex=None, PatientAge=None)


def region(number):
    x, y = centre(number)
    return f"{x - 16},{y - 16},{x + 16},{y + 16}" if number % 2 else ",,,"


def yes_or_no(number):
    return "yes" if number % 2 else "no"


@pytest.fixture
def stocked(site, film_of):
    """The films borrow one film's outputs, with features that show the ring, so that no network need run."""
    outputs, random = film_of(film(chest())).analysis, np.random.default_rng(0)
    with Store(site.config.data_dir, site.config.key_path) as store:
        records, _ = open_records(site.config, store)
        for number in range(COUNT):
            dataset = ringed(number)
            features, vector = random.normal(size=768) + number % 2, random.normal(size=256)
            person = replace(outputs.identity, features=features, vector=vector / np.linalg.norm(vector))
            picture = Picture.of(dataset.pixel_array)
            analysis = replace(outputs, png=to_png(picture.pixels), crop=picture.crop, identity=person)
            importing.enter(records, read_header(dataset), analysis)
    return site


def fit(site, rows, heading="study,answer", encoding="utf-8"):
    (path := site.folder / "labels.csv").write_text("\n".join([heading, *rows]), encoding)
    return site.cli("questions", "fit", "ring", path)


def fit_studies(site, numbers=range(COUNT)):
    return fit(site, (f"A{number},{yes_or_no(number)}" for number in numbers))


def fit_regions(site, count=COUNT):
    return fit(site, (f"A{n},{yes_or_no(n)},{region(n)}" for n in range(count)), "study,answer,left,top,right,bottom")


def test_studies_teach_a_question_that_answers_for_other_patients(stocked):
    assert "Fitted ring on 18 labels" in fit_studies(stocked, range(18))
    (listed,) = stocked.json("questions", "list")
    assert (listed["name"], listed["labels"], listed["input"], listed["auc"]) == ("ring", 18, "features", 1)
    found = {line["patient_id"]: line["answer"] for line in stocked.json("questions", "ask", "ring", "--limit", 6)}
    assert found == {f"P{number}": yes_or_no(number) for number in range(18, COUNT)}
    stocked.cli("questions", "remove", "ring")
    assert stocked.json("questions", "list") == []
    with pytest.raises(NodeError, match="there is no question 'ring'"):
        stocked.cli("questions", "remove", "ring")


def test_a_running_node_takes_up_a_question_of_regions_and_says_where(stocked):
    stocked.start()
    fit_regions(stocked)
    stocked.forward(without := ringed(COUNT), shown := ringed(COUNT + 1))
    assert stocked.line(without)["answers"]["ring"]["answer"] == "no"
    answer = stocked.line(shown)["answers"]["ring"]
    assert answer["answer"] == "yes"
    assert np.reshape(answer["box"], (2, 2)).mean(axis=0) == pytest.approx(centre(COUNT + 1), abs=8)
    assert "ring: yes" in stocked.cli("show", shown.StudyInstanceUID)
    assert "ring: yes." in [each.value for each in stocked.results(shown)[-1].iterall() if each.keyword == "TextValue"]


def test_a_spreadsheets_file_with_a_repeat_and_an_unknown_study_gives_the_same_head(stocked):
    plain = fit_studies(stocked)
    rows = (f" A{number} ;{'TRUE' if number % 2 else 'No'};x\r" for number in itertools.chain(range(COUNT), (3, 99)))
    assert fit(stocked, rows, "Study;Answer;Remark\r", "utf-8-sig") == plain


def test_labels_that_teach_nothing_are_refused_and_the_old_head_stays(stocked):
    fit_studies(stocked, range(20))
    with pytest.raises(ModelError, match="no head is surely better than chance"):
        fit(stocked, (f"A{number},{yes_or_no(number // 2)}" for number in range(COUNT)))
    assert stocked.json("questions", "list")[0]["labels"] == 20


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ([], "yes of 0 patients and no of 0"),
        (["A1,maybe"], "line 2 .* answer is 'maybe'"),
        (["A1,yes", "A1,no"], "both yes and no of 'A1'"),
        (["A1,yes,10,10,50,50", "A3,yes"], "'A3' has none"),
        (["A1,yes,10,10,50"], "is not a box"),
        (["A1,yes,0.1,0.1,0.5,0.5"], "in pixels of the image, which has 384 x 384"),
        (["A1,yes,10,10,900,50"], "is not a box"),
        (["A1,yes"] * 1001, "more than 1,000 rows"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(stocked, rows, words):
    with pytest.raises((NodeError, ModelError), match=words):
        fit(stocked, rows, "study,answer,left,top,right,bottom")


def test_a_forgotten_patient_leaves_the_head(stocked):
    fit_studies(stocked, range(16))
    stocked.cli("forget", "P1", "--yes")
    (listed,) = stocked.json("questions", "list")
    assert (listed["labels"], listed["auc"]) == (15, None)
    assert "yes of 7 patients" in listed["unanswered"]


def test_a_new_model_analyses_the_labelled_films_again_without_holding_up_a_check(stocked, networks):
    fit_regions(stocked)
    with Store(stocked.config.data_dir, stocked.config.key_path) as store:
        first, second, *_ = store.images.ids()
        records, manifest = open_records(stocked.config, store, networks=networks)
        earlier = replace(records.films.load(first).analysis, versions=Versions("an", "earlier", "one"))
        records.films.save_analysis(first, store.images.get(first).patient, earlier)
        assert (records.questions.fit_heads(wait=False), records.questions.answers(records.films.load(second))) == (
            {},
            {},
        )
        assert [records.questions.prepare() for _ in range(2)] == [True, False]
        assert store.images.get(first).model == manifest.version
        assert records.questions.answers(records.films.load(second))["ring"].answer == "yes"
