import pytest
from PIL import Image
from typer.testing import CliRunner

from models.errors import ModelError
from models.imaging.pixels import to_png
from node.cli import app
from node.modelops.opening import open_records
from node.records.importing import check, enter
from node.support.errors import NodeError
from storage.store import Store
from tests.support.films import ANN, BETH, CARL, LATERAL, ONE_BOX, TWO_BOXES, film, pixels, save

STATION = r"_$\frac$"


@pytest.fixture
def datasets(site, film_of):
    """In the site's store. Ann's last film is really Carl's."""
    names = {ANN[0]: "ANN", ANN[1]: "ANN", BETH[0]: "BETH", ONE_BOX: "ONE", TWO_BOXES: "TWO", CARL[0]: "ANN"}
    made = {
        name: film(name, patient, on, StationName=STATION if patient == "ANN" else None)
        for on, (name, patient) in enumerate(names.items())
    }
    with Store(site.config.data_dir, site.config.key_path) as store:
        records, _ = open_records(site.config, store)
        for each in map(film_of, made.values()):
            check(records, enter(records, each.header, each.analysis))
    return made


def refusal(site, *arguments):
    result = CliRunner().invoke(app, ["--config", *map(str, (site.file, *arguments))])
    assert result.exit_code
    return str(result.exception) if isinstance(result.exception, NodeError | ModelError) else result.output


def test_a_study_gets_its_cases_and_their_vote_and_the_trail_names_each(site, datasets):
    study = datasets[ONE_BOX].StudyInstanceUID
    found = site.json("similar", study, "--count", 2)
    assert [(line["rank"], line["query"]) for line in found] == [(n, datasets[ONE_BOX].SOPInstanceUID) for n in (1, 2)]
    assert (found[0]["patient_id"], found[0]["labels"][0]) == ("TWO", "opacity")
    seen = [line["patient"] for line in site.json("trail") if "similar" in line["action"]]
    assert sorted(seen) == sorted(["ONE", *(line["patient_id"] for line in found)])
    assert "Vote: opacity 1 of 1" in site.cli("similar", study, "--count", 1, "--region", "[40, 90, 170, 300]")


def test_a_file_is_compared_and_not_stored(site, datasets, tmp_path):
    found = site.json("similar", save(film(BETH[0], ""), tmp_path / "a.dcm"))
    assert (found[0]["patient_id"], found[0]["similarity"]) == ("BETH", 1)
    assert site.json("status")[0]["films"] == len(datasets)


def test_bad_queries_are_refused_in_words(site, datasets, tmp_path):
    study = datasets[ONE_BOX].StudyInstanceUID
    for name in ("1.2.3", "", "x" * 5000):
        assert "neither a file nor" in refusal(site, "similar", name)
    assert "is skipped" in refusal(site, "similar", save(film(LATERAL), tmp_path / "lateral.dcm"))
    for region in ("1,2,3", "0.1,0.1,0.5,0.5", "-5,0,9,9", ""):
        assert "four whole numbers" in refusal(site, "similar", study, "--region", region)
    assert "not a box within" in refusal(site, "similar", study, "--region", "0,0,5000,5000")


@pytest.mark.parametrize(
    ("colour", "patient", "group"),
    [("finding", "TWO", "opacity"), ("station", "ANN", STATION), ("alert", "ANN", "wrong patient")],
)
def test_the_map_is_coloured(site, datasets, tmp_path, colour, patient, group):
    points = site.json("map", "--colour", colour, "--out", tmp_path / "map.png")
    assert len({(point["x"], point["y"]) for point in points}) == len(datasets)
    assert next(point for point in points if point["patient_id"] == patient)[colour] == group
    assert next(point for point in points if point["patient_id"] == "BETH")[colour] is None
    with Image.open(tmp_path / "map.png") as picture:
        assert (0xD5, 0x5E, 0x00) in {each for _, each in picture.convert("RGB").getcolors(10**6)}


def test_a_map_needs_films_and_a_place_to_go(site, tmp_path):
    assert "the store has 0" in refusal(site, "map", "--out", tmp_path / "map.png")
    for out in (tmp_path / "map.dcm", tmp_path / "missing/map.png"):
        assert "--out is" in refusal(site, "map", "--out", out)


def test_a_ranker_is_fitted_only_on_enough_labelled_patients_of_dev(site, tmp_path):
    (tmp_path / "set").mkdir()
    for name in "abc":
        (tmp_path / f"set/{name}.png").write_bytes(to_png(pixels(ANN[0])))
    (tmp_path / "set/films.csv").write_text("film,split,labels\na,dev,Mass\nb,dev,\nc,train,Mass\n")
    assert "and there are 1." in refusal(site, "models", "train", "similar", tmp_path / "set")
