import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.datasets.labelled import Labelled, UnreadableFilm
from models.datasets.splits import held_out, some_patients, with_splits
from models.errors import ModelError
from models.imaging.geometry import Pose
from models.imaging.pixels import to_png
from node.modelops import rsna
from node.modelops.screening import screen
from node.modelops.site_films import SUSPECTED, StoredFilms
from node.modelops.sources import open_dataset, readable, unseen
from node.records import importing
from storage.alerts import AlertState
from tests.support.films import ANN, BETH, LATERAL, ONE_BOX, chest, film, labelled, pixels, save
from tests.support.site import invoke, lines
from tests.support.training import boxed_by_nih, full_size, histories, ids_in, nih_folder, picture_folder


def opened(folder):
    return open_dataset(folder, None, lambda items, _: items)


@given(st.lists(st.tuples(st.integers(0, 60), st.booleans()), min_size=1), st.integers(1, 30))
def test_no_patient_is_on_two_sides_however_the_archive_grows(visits, most):
    films = with_splits([Labelled(film=str(n), patient=f"P{who}" * known) for n, (who, known) in enumerate(visits)])
    assert with_splits([row.model_copy(update={"split": ""}) for row in films[:most]]) == films[:most]
    sides = [[row for row in films if row.split == "train"], *held_out(films)]
    assert sum(len({row.owner for row in side}) for side in sides) == len({row.owner for row in films})
    assert sum(map(len, sides)) == len(films)
    assert len(some_patients(films, most)) < most + 8


def test_a_patient_in_two_given_splits_is_refused():
    with pytest.raises(ModelError, match="'train' and 'dev'"):
        with_splits([Labelled(film="a", patient="P", split="train"), Labelled(film="b", patient="P", split="dev")])


def test_a_folder_of_dicom_gives_one_film_of_each_study_in_date_order(tmp_path):
    patient, born = next(ids_in("train")), {"PatientBirthDate": "19600101"}
    later = film(ANN[1], patient, on=30, **born)
    files = {
        "a": later,
        "b": film(ANN[0], patient, on=1, **born),
        "lateral": film(LATERAL, patient, on=30, StudyInstanceUID=later.StudyInstanceUID, ViewPosition="LL", **born),
        "namesake": film(BETH[0], patient, on=3, PatientBirthDate="19710101"),
        "nobody": film(BETH[1], "UNKNOWN"),
        "blank": film(np.zeros((300, 300), np.uint8), next(ids_in("dev"))),
    }
    for name, dataset in files.items():
        save(dataset, tmp_path / "deep" / name)
    (tmp_path / "notes.txt").write_text("not DICOM")
    with opened(tmp_path) as data:
        first, second = data.split("train")
        assert [(row.film, row.order, row.sex) for row in (first, second)] == [("deep/b", 0, "F"), ("deep/a", 1, "F")]
        assert (second.day - first.day).days == 29
        assert np.corrcoef(data.pixels(first).ravel(), pixels(ANN[0]).ravel())[0, 1] > 0.99
        assert readable(data, data.films) == [first, second]
    counts = {line["use"]: line["follow_ups"] for line in lines(invoke("models", "data", tmp_path, "--json"))}
    assert counts == {"train": 1, "calibrate": 0, "compare": 0}


def test_a_folder_with_nothing_to_read_is_refused(tmp_path):
    with pytest.raises(ModelError, match="no DICOM radiograph with a patient ID"):
        invoke("models", "data", tmp_path)


def test_the_store_leaves_out_misfiles_but_holds_out_those_only_suspected(records, film_of):
    patient, ids = next(ids_in("dev")), []
    for day, name in enumerate((ANN[0], ANN[1], BETH[0])):
        seen = film_of(film(name, patient, day))
        ids.append(importing.enter(records, seen.header, seen.analysis))
        importing.check(records, ids[-1])

    def held():
        data = StoredFilms(records.films)
        data.films = with_splits(data.films)
        return data, [int(row.film) for rows in unseen(data) for row in rows]

    data, kept = held()
    assert (data.oddities, kept) == ({str(ids[2]): SUSPECTED}, ids)
    assert np.array_equal(data.pixels(data.films[2]), seen.analysis.pixels)
    records.review(1, AlertState.CONFIRMED, "kim", None)
    assert held()[1] == ids[:2]
    records.store.images.delete(ids[0])
    with pytest.raises(UnreadableFilm):
        data.pixels(data.films[0])


def test_screening_finds_a_misfile_a_lateral_a_turned_film_and_a_damaged_one(tmp_path, networks, calibration):
    rows = [Labelled(film=name, patient="ann") for name in (*ANN[:4], BETH[0], LATERAL)]
    folder = picture_folder(tmp_path / "set", [*rows, Labelled(film=BETH[1], patient="beth")])
    (folder / f"{ANN[3]}.png").write_bytes(to_png(Pose(turns=2).apply(pixels(ANN[3]))))
    (folder / f"{BETH[1]}.png").write_bytes(b"cut off")
    with opened(folder) as data:
        assert screen(data, data.films, networks, calibration, lambda rows, _: rows) == {
            BETH[0]: SUSPECTED,
            LATERAL: "not a frontal chest",
            ANN[3]: "turned, mirrored or inverted",
            BETH[1]: "unreadable",
        }


def test_the_nih_download_is_read_with_its_test_list(tmp_path):
    rows = boxed_by_nih(3)
    nih_folder(tmp_path, rows)
    (tmp_path / "test_list.txt").write_text(f"{rows[0].film}.png\n")
    with opened(tmp_path) as data:
        assert [row.split for row in data.films] == ["test", "train", "train"]
        facts = {"patient", "order", "sex", "age", "view", "labels"}
        assert [row.model_dump(include=facts) for row in data.films] == [row.model_dump(include=facts) for row in rows]
        assert data.drawn[data.films[1].film][0].box == pytest.approx(labelled().drawn[rows[1].film][0].box)
        assert np.array_equal(data.pixels(data.films[0]), full_size(rows[0]))


def test_the_rsna_download_is_read_by_nih_patient(tmp_path):
    rows = {f"id-{n}": row for n, row in enumerate([*histories(2)[0], Labelled(film=ONE_BOX)])}
    for name, row in rows.items():
        save(film(full_size(row), name), tmp_path / rsna.IMAGES / f"{name}.dcm")
    (tmp_path / rsna.BOXES).write_text(
        "patientId,x,y,width,height,Target\nid-0,,,,,0\nid-1,,,,,0\nid-2,256.0,512.0,128.0,256.0,1\nid-2,0,0,64,64,1\n"
    )
    (tmp_path / rsna.CLASSES).write_text(
        "patientId,class\nid-0,Normal\nid-1,No Lung Opacity / Not Normal\nid-2,Lung Opacity\nid-2,Lung Opacity\n"
    )
    with pytest.raises(ModelError, match="both learned from and judged"):
        invoke("models", "data", tmp_path)
    origins = [{"subset_img_id": name, "img_id": f"{row.film}.png", "subset_group": 1} for name, row in rows.items()]
    (tmp_path / rsna.MAPPING).write_text(json.dumps(origins))
    with opened(tmp_path) as data:
        assert [row.patient for row in data.films] == ["nih00000047", "nih00000047", "nih00007908"]
        assert data.opacities["id-2"][0] == (0.25, 0.5, 0.375, 0.75)
        assert np.array_equal(data.pixels(data.films[2]), full_size(rows["id-2"]))


@pytest.mark.parametrize(
    "table",
    [
        "film,patient,split,sex\na/1.png,007,train,F\n",
        "\ufeffFilm; Patient; Split; Sex\r\n\r\na/1.png; 007 ;Train;f\r\n;;;\r\n",
        'sex\tfilm\tnote\tpatient\tsplit\nF\t"a/1.png"\t"two\nlines"\t007\ttrain',
    ],
)
def test_a_table_is_read_as_spreadsheets_save_it(tmp_path, table):
    for folder, image in (("a", chest()), ("b", ~chest())):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "1.png").write_bytes(to_png(image))
    (tmp_path / "films.csv").write_bytes(table.encode())
    with opened(tmp_path) as data:
        assert data.films == [Labelled(film="a/1.png", patient="007", split="train", sex="F")]
        assert np.array_equal(data.pixels(data.films[0]), chest())
        with pytest.raises(ModelError, match="several files"):
            data.pixels(Labelled(film="1.png"))
