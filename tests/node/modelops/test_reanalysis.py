from dataclasses import replace

from node.modelops.reanalysis import reanalyse
from node.records.films import Films
from node.records.records import Records
from tests.support.made_up import Archive, shot


def test_new_findings_weights_leave_identity_vectors_and_scores_in_use(records, store, calibration):
    Archive(records).add(shot("Ann", 0, "A"), shot("Ann", 1, "A", 1), shot("Beth", 0, "B"))
    versions, updated = records.films.versions._replace(findings="new"), []

    class NewFindings:
        def update(self, old):
            updated.append(old.png)
            return replace(old, versions=versions)

    films = Films(store, versions)
    vectors = store.db.rows("SELECT * FROM identity_vectors")
    assert (films.current(1), films.load(1).analysis.versions, updated) == (None, records.films.versions, [])
    archive = Archive(Records(films, calibration, reanalyse=lambda image: reanalyse(films, NewFindings, image)))
    header, misfiled = shot("Ann", 2, "B", 9)
    archive.add((header, replace(misfiled, versions=versions)))

    # The owner is found among films that have not been analysed again; only the prior had to be.
    assert archive.lines()[0]["likely_patient"]["patient_id"] == "A"
    assert (updated, store.images.not_of_model(str(versions))) == ([films.load(3).analysis.png], [2, 1])
    assert store.db.rows("SELECT * FROM identity_vectors")[:3] == vectors
    assert sorted(hit.image for hit in films.retrieval_index().latest(9)) == [3, 4]
