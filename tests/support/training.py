"""Small archives of real films, laid out as each source is."""

import csv
import itertools

import cv2

from models.datasets.labelled import by_patient
from models.datasets.splits import split_of
from models.imaging.pixels import to_png
from tests.support.films import film, labelled, save

# Adults of the dev split, whom the shipped networks have not seen, each with three films in one view.
PATIENTS = 47, 54, 105, 109, 151, 268, 447, 490, 1373, 1568, 1613, 2271, 3847, 4187


def histories(each=3):
    wanted = {f"nih{number:08}" for number in PATIENTS}
    return [history[:each] for history in by_patient(labelled().split("dev")) if history[0].patient in wanted]


def ids_in(split):
    """Patient IDs whose lot is that split."""
    return (name for number in itertools.count() if split_of(name := f"ID-{number:04}") == split)


def as_dicom(row, patient, on, **attributes):
    facts = {"PatientSex": row.sex, "PatientAge": f"{int(row.age):03}Y", "ViewPosition": row.view}
    return film(row.film, patient, on, **facts | attributes)


def dicom_folder(folder, records):
    for patient, history in records.items():
        for visit, row in enumerate(history):
            save(as_dicom(row, patient, 100 * visit), folder / patient / f"{visit}.dcm")
    return folder


def picture_folder(folder, rows, columns=("film", "patient", "order", "split")):
    folder.mkdir(parents=True)
    with (folder / "films.csv").open("w", newline="") as table:
        csv.writer(table).writerows([columns, *([getattr(row, name) for name in columns] for row in rows)])
    for row in rows:
        (folder / f"{row.film}.png").write_bytes(to_png(labelled().pixels(row)))
    return folder


def full_size(row):
    return cv2.resize(labelled().pixels(row), (1024, 1024))


def nih_folder(folder, rows):
    """With the publisher's unquoted headings, and one film in the table whose image was not downloaded."""
    (images := folder / "images_001" / "images").mkdir(parents=True)
    entries = [
        "Image Index,Finding Labels,Follow-up #,Patient ID,Patient Age,Patient Gender,View Position,"
        "OriginalImage[Width,Height],OriginalImagePixelSpacing[x,y],",
        "00099999_000.png,No Finding,0,99999,414,M,PA,2500,2048,0.168,0.168,",
    ]
    boxes = ["Image Index,Finding Label,Bbox [x,y,w,h],,,"]
    for row in rows:
        name = f"{row.film}.png"
        (images / name).write_bytes(to_png(full_size(row)))
        facts = name, row.labels, row.order, int(row.film[:8]), int(row.age), row.sex, row.view
        entries.append(",".join(map(str, facts)) + ",2500,2048,0.168,0.168,")
        boxes += [
            f"{name},{box.label},"
            + "".join(f"{1024 * edge}," for edge in (box.x0, box.y0, box.x1 - box.x0, box.y1 - box.y0))
            for box in labelled().drawn.get(row.film, ())
            if box.set == "nih"
        ]
    (folder / "Data_Entry_2017.csv").write_text("\n".join(entries) + "\n")
    (folder / "BBox_List_2017.csv").write_text("\n".join(boxes) + "\n")
    return folder


def boxed_by_nih(count):
    rows = [row for row in labelled().split("train") if row.boxed_by == "nih" and split_of(row.patient) == "train"]
    return [history[0] for history in by_patient(rows)[:count]]


def curve(run):
    with (run / "curve.csv").open() as table:
        return [{name: float(cell or "nan") for name, cell in row.items()} for row in csv.DictReader(table)]
