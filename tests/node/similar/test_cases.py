from dataclasses import replace

import pytest

from models.datasets.alterations import crop, reencode, rewindow
from models.imaging.geometry import Pose
from models.retrieval.rerank import Reranker
from node.records import admission
from node.records.forgetting import forget
from node.records.importing import enter
from node.similar import cases
from node.similar.cases import UNRANKED, CaseFinder
from node.support.errors import NodeError
from tests.support.films import ANN, BETH, CARL, ONE_BOX, TWO_BOXES, film, labelled, pixels

FILED = {"ANN": ANN[:3], "BETH": BETH[:2], "CARL": CARL[:2], "ONE": [ONE_BOX], "TWO": [TWO_BOXES]}


@pytest.fixture
def filed(records, film_of):
    def file(image, patient, on=0):
        made = film_of(film(image, patient, on))
        return records.films.load(enter(records, made.header, made.analysis))

    return file


@pytest.fixture
def films(filed):
    return {name: filed(name, patient, on) for patient, names in FILED.items() for on, name in enumerate(names)}


@pytest.fixture
def finder(records, manifest, calibration, films):
    return CaseFinder(records.films, manifest, calibration)


def patients(found):
    return [case.film.header.patient_id for case in found.cases]


def test_each_other_patient_comes_once_and_the_patient_only_when_asked(finder, films):
    assert sorted(patients(finder.similar(films[ANN[0]], 9))) == ["BETH", "CARL", "ONE", "TWO"]
    assert patients(finder.similar(films[ANN[0]], 9, own=True)).count("ANN") == 2
    assert len(finder.similar(films[ANN[0]], 2).cases) == 2


def test_the_vote_counts_a_finding_once_for_each_case(finder, films):
    found = finder.similar(films[ONE_BOX], 9)
    assert (patients(found)[0], len(found.cases[0].findings), found.note) == ("TWO", 2, None)
    assert found.vote["opacity"] == sum("opacity" in case.labels for case in found.cases) >= 1
    assert finder.similar(films[ONE_BOX], 1).vote["opacity"] == 1


@pytest.mark.parametrize("thorough", [False, True])
def test_an_altered_copy_comes_first(finder, films, filed, thorough):
    random, altered = labelled().films[0].random(), pixels(BETH[0])
    for step in (crop, rewindow, reencode):
        altered = step(altered, random)
    assert patients(finder.similar(filed(altered, "COPY"), thorough=thorough))[0] == "BETH"


def test_a_region_is_in_pixels_of_the_image_as_it_is_stored(finder, films, film_of, calibration):
    turned = film_of(film(Pose(turns=1).apply(pixels(ONE_BOX)), "ONE"))
    upright, lying = (
        finder.similar(each, 9, region=cases.seen_on(each, calibration)[0][0].box) for each in (films[ONE_BOX], turned)
    )
    assert turned.analysis.pose == Pose(turns=1)
    assert patients(upright) == patients(lying)
    for region in ((0, 0, 9999, 10), (20, 20, 20, 40), (30, 30, 10, 10)):
        with pytest.raises(NodeError, match="is not a box within this image"):
            finder.similar(turned, region=region)


def test_films_that_have_gone_are_not_offered(finder, films, records, store):
    finder.similar(films[ANN[0]])
    forget(records.films, "BETH", None, 1)
    finder.similar(films[ANN[0]])
    admission.withdraw(records, store.images.get(films[ONE_BOX].id), "withdrawn")
    store.images.delete(films[TWO_BOXES].id)
    assert patients(finder.similar(films[ANN[0]])) == ["CARL"]
    assert store.db.value("SELECT count(*) FROM retrieval_vectors") == 5


def test_a_refiled_film_counts_as_its_new_patient(finder, films, records, store):
    finder.similar(films[ANN[0]])
    moved = films[ONE_BOX]
    admission.refile(records, store.images.get(moved.id), moved.header.model_copy(update={"patient_id": "ANN"}))
    assert sorted(patients(finder.similar(films[ANN[0]]))) == ["BETH", "CARL", "TWO"]


def test_the_search_widens_past_a_patient_with_many_films(finder, films, filed, monkeypatch):
    monkeypatch.setattr(cases, "CANDIDATES", 1)
    for day in range(8):
        filed(ANN[0], "ANN", 10 + day)
    assert len(finder.similar(films[ANN[0]], 1).cases) == 1


def test_a_ranker_for_other_networks_is_never_used(records, manifest, calibration, films):
    retrained = manifest.networks["findings"].model_copy(update={"sha256": "0" * 64})
    other = manifest.model_copy(update={"networks": manifest.networks | {"findings": retrained}})
    assert Reranker.load(other) is None
    found = CaseFinder(records.films, other, calibration).similar(films[ANN[0]], region=(9, 9, 99, 99))
    assert (len(found.cases), found.note) == (4, UNRANKED)


def test_undated_films_are_ranked_too(finder, films):
    undated = replace(films[ANN[0]], header=films[ANN[0]].header.model_copy(update={"acquired": None}))
    assert patients(finder.similar(undated, 1, own=True)) == ["ANN"]
