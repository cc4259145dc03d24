import numpy as np
import pytest
from pydicom import Dataset

from models.inference.manifest import Versions
from node.domain.alerts import Alert
from node.records.films import Films
from node.records.listing import alert_lines
from node.web.accounts import Accounts, is_password_of
from storage.backup import restore
from storage.migrations import FORMATS, applied
from storage.store import Store
from tests.storage.make_format import KEY, PASSWORD, PIXELS, SAMPLES, VECTOR


@pytest.mark.parametrize("name", FORMATS)
def test_a_store_of_each_format_opens_whole(tmp_path, name):
    (tmp_path / "key").write_text(KEY)
    restore(SAMPLES / f"{name}.backup", tmp_path / "data", tmp_path / "key", lambda store: None)
    with Store(tmp_path / "data", tmp_path / "key") as store:
        films, (image,) = Films(store, Versions("sample")), store.images.of_patient("P1")
        film, (alert,), (delivery,) = films.current(image.id), alert_lines(films, None), store.outbox.due("pacs", 2)
        assert applied(store.db) == list(FORMATS)
        assert Dataset.from_json(film.header.filing).PatientName == "Müller^Jörg"
        assert np.array_equal(film.analysis.pixels, PIXELS)
        assert (film.analysis.pose.mirrored, film.analysis.crop.top) == (True, 0.1)
        assert (alert["state"], alert["films"][0]["findings"][0]["box"]) == ("open", [1, 2, 3, 4])
        assert [hit.image for hit in films.identity_index().nearest(VECTOR[None], 1)] == [image.id]
        assert (store.spool.read(image.spooled), store.results.content(delivery.result)) == (
            b"as received",
            b"the report",
        )
        assert (store.studies.named("A1")[0].state, store.trail.latest(1)[0]["user"]) == ("receiving", "kim")
        assert (film.analysis.marks[0].x, alert["films"][0]["cardiothoracic"]["ratio"]) == (3, 0.5)
        assert "No effusion." in store.reports.of_patient("P1")[0].content
        fault = store.stations.carried_by(image.id)
        assert (film.analysis.identity.age, alert["reason"]) == (pytest.approx(66), "It differs.")
        assert (store.questions.all()[0].labels, Alert.model_validate_json(fault.cause).sentence) == (1, "A line.")
        assert is_password_of(Accounts(store).get("kim"), PASSWORD)
