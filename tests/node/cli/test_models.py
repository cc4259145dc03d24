import csv
from dataclasses import replace

import numpy as np
import pytest

from models.calibration.parameters import Calibration
from models.datasets.labelled import LabelledSet
from models.errors import ModelError
from models.imaging.pixels import to_png
from models.numeric import unit
from node.modelops import fit
from node.modelops.site_fit import fit_site
from node.records import importing
from storage.alerts import AlertState
from tests.support.films import ANN, BETH, CARL, LATERAL, ONE_BOX, chest, film, labelled
from tests.support.site import invoke, lines


def small_set(folder, rows):
    folder.mkdir()
    with (folder / "films.csv").open("w", newline="") as table:
        writer = csv.DictWriter(table, list(type(rows[0]).model_fields))
        writer.writeheader()
        writer.writerows(row.model_dump() for row in rows)
    for row in rows:
        (folder / f"{row.film}.png").write_bytes(to_png(labelled().pixels(row)))
    (folder / "odd.csv").write_text(f"film,oddity\n{LATERAL},lateral\n")
    boxes = [(row.film, "Lung Opacity", *box) for row in rows for box in labelled().opacities[row.film]]
    (folder / "boxes.csv").write_text(
        "film,label,x0,y0,x1,y1\n" + "".join(",".join(map(str, box)) + "\n" for box in boxes)
    )
    return folder


def test_evaluate_prints_each_figure_with_its_interval_and_plots(tmp_path):
    names = {*ANN[:2], *BETH[:2], CARL[0], ONE_BOX, LATERAL}
    folder = small_set(
        tmp_path / "set", [row.model_copy(update={"split": ""}) for row in labelled().films if row.film in names]
    )
    found = lines(invoke("models", "evaluate", folder, "--rounds", 1, "--out", tmp_path, "--json"))
    counts = {(line["figure"], line["group"]): (line["count"], line["total"]) for line in found}
    assert counts["Frontal films skipped", "all"] == (0, 6)
    assert counts["Follow-ups called a match", "F"] == (2, 2)
    assert counts["Altered copies found", "all"] == (6, 6)
    for figure in ("Laterals skipped", "Misfiles caught", "Opacity boxes that match a radiologist's"):
        assert counts[figure, "all"] == (1, 1)
    assert all(line["interval"][0] <= line["value"] <= line["interval"][1] for line in found)
    assert (tmp_path / "all.png").stat().st_size > 10_000


def test_evaluate_refuses_the_films_that_the_networks_learned_from(tmp_path):
    with pytest.raises(ModelError, match="flatter"):
        invoke("models", "evaluate", small_set(tmp_path / "set", labelled().split("train")[:1]), "--out", tmp_path)


def test_a_calibration_can_be_fitted_from_a_labelled_set_and_loaded(tmp_path, manifest, networks, monkeypatch):
    monkeypatch.setattr(fit, "FEWEST_FOLLOW_UPS", 10)
    monkeypatch.setattr("models.calibration.fit_gate.COPIES_OF_LATERALS", 8)
    patients = {"nih00000054", "nih00000109", "nih00000447", "nih00014224", "nih00016220", "nih00019639", "nih00012298"}
    rows = [row for row in labelled().films if (row.patient in patients and row.order < 13) or row.film == LATERAL]
    rows += [row for row in labelled().films if row.split == "dev" and row.px == 1024 and row.age > 30][:6]
    folder = small_set(tmp_path / "set", list(dict.fromkeys([*rows, *labelled().split("train")[:100]])))
    told = []
    fit.fit_calibration(networks, LabelledSet(folder), lambda rows, _: rows, told.append).save(tmp_path)
    thresholds = Calibration.load(manifest.model_copy(update={"folder": tmp_path})).thresholds
    assert (
        dict(zip(thresholds.identity.evidence, thresholds.identity.regression.weights, strict=False))["similarity"] < 0
    )
    assert 0.2 < thresholds.copies.agreement < 0.9
    assert [line.split(":")[0] for line in told] == [
        "Log loss when filling by mean",
        "Log loss when filling by autoencoder",
    ]


def test_a_site_is_fitted_on_its_own_films_and_reviews(site, film_of):
    """Simulated vectors: at this site one person's films are far less alike than the shipped fit expects."""
    random, seen = np.random.default_rng(0), film_of(film(chest()))
    records = site.start().node.records
    values, axes = np.linalg.eigh(records.calibration.population.covariance)

    def draw():
        return axes @ (np.sqrt(values.clip(0)) * random.normal(size=256))

    with pytest.raises(ModelError, match="the store holds 0 adult follow-ups"):
        site.cli("models", "calibrate")
    with site.store.records_lock:
        for patient in range(130):
            person = draw()
            for visit in range(5):
                vector = unit((-person if patient + visit == 133 else person) + 1.6 * draw()).astype(np.float32)
                analysis = replace(
                    seen.analysis,
                    png=to_png(random.integers(256, size=(8, 8), dtype=np.uint8)),
                    identity=replace(seen.analysis.identity, vector=vector),
                )
                uids = {"sop_instance_uid": f"1.{patient}.{visit}", "study_instance_uid": f"2.{patient}.{visit}"}
                header = seen.header.model_copy(update={"patient_id": f"P{patient}", "acquired": None, **uids})
                importing.check(records, importing.enter(records, header, analysis))
    with pytest.raises(ModelError, match="still open"):
        fit_site(records)
    while alerts := site.json("alerts", "list"):
        alert = alerts[0]
        truly = alert["sop_instance_uid"] == "1.129.4"
        records.review(alert["number"], AlertState.CONFIRMED if truly else AlertState.DISMISSED, "kim", None)

    fitted = fit_site(records)
    assert (fitted.confirmed, fitted.dismissed > 0, fitted.loss_after < fitted.loss_before) == (1, True, True)
    assert "the new calibration" in site.cli("models", "calibrate")
    site.stop()
    assert site.start().node.records.calibration.thresholds.identity == fitted.identity
    assert "the model's own calibration" in site.cli("models", "calibrate", "--reset")


def test_list_names_the_shipped_networks(manifest):
    assert "-".join(line["version"] for line in lines(invoke("models", "list", "--json"))) == manifest.version
