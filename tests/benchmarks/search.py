"""Search among a million stored films, beside exact numpy. `python -m tests.benchmarks.search [FILMS]`

The vectors are synthetic. A patient is drawn from a Gaussian and has three films on average, which scatter round them.
Identity vectors have the covariance of the shipped calibration's real films, and a patient's agree at 0.65, as real
ones do. Likenesses fall off over their dimensions as real ones do: the semantic part fast, the visual part slowly.
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from models.calibration.parameters import Calibration
from models.inference.analyser import Analyser
from models.inference.analysis import SEMANTIC_SHARE
from models.inference.manifest import SHIPPED, Manifest
from models.inference.networks import Networks
from models.numeric import unit
from node.modelops.registry import load_model
from node.records.films import Films
from node.records.importing import enter
from node.records.records import Records
from node.records.site_context import SEARCHED
from storage.store import Store
from storage.vectors import PAGE, STORED, VectorIndex
from tests.support.films import as_film, chest, film
from tests.support.site import run

QUERIES, SAME_PATIENT = 100, 0.65
SETTINGS = 'data_dir = "data"\nkey_file = "key"\npacs = {host = "127.0.0.1", port = 4242, ae_title = "PACS"}\n'
VERSIONS = {
    "identity_vectors": Manifest.load().versions.identity,
    "retrieval_vectors": Manifest.load().versions.retrieval,
}
TITLES = {"identity_vectors": "Identity", "retrieval_vectors": "Retrieval"}


def identities(random, patients):
    population = Calibration.load(Manifest.load()).population
    spreads, axes = np.linalg.eigh(population.covariance)
    return unit(_films(random, patients, len(spreads)) @ (axes * spreads.clip(0) ** 0.5).T + population.mean)


def retrieval_vectors(random, patients):
    semantic, visual = 0.7 ** np.arange(128) + 3e-4, 1 / (3 + np.arange(64))
    shown = _films(random, patients, 128) * np.sqrt(0.34 * semantic / semantic.sum()) + 0.81 * np.eye(128)[-1]
    looks = _films(random, patients, 64) * np.sqrt(visual)
    return np.hstack([SEMANTIC_SHARE**0.5 * unit(shown), (1 - SEMANTIC_SHARE) ** 0.5 * unit(looks)])


def _films(random, patients, length):
    people = random.standard_normal((patients.max() + 1, length), np.float32)[patients]
    return SAME_PATIENT**0.5 * people + (1 - SAME_PATIENT) ** 0.5 * random.standard_normal(people.shape, np.float32)


def opened(folder):
    return Store(folder / "data", folder / "key")


def fill(folder, films):
    """For each table: queries that were held back from it, the images nearest to each, and exact numpy's time."""
    random, model, exact = np.random.default_rng(1), Manifest.load().version, {}
    patients = random.integers(PAGE // 3, size=PAGE)
    with opened(folder) as store:
        store.db.execute(
            """WITH RECURSIVE each(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM each WHERE id < ?)
            INSERT INTO images (id, uid, sop_class_uid, study, origin, source, received_at, status, model)
            SELECT id, id, '', id, 'audited', '', 0, 'analysed', ? FROM each""",
            *(films, model),
        )
        store.db.execute("INSERT INTO analyses SELECT id, x'' FROM images")
        for table, draw in (("identity_vectors", identities), ("retrieval_vectors", retrieval_vectors)):
            matrix = np.concatenate([draw(random, patients).astype(np.float32) for _ in range(films // PAGE + 1)])
            queries, matrix = matrix[:QUERIES], matrix[QUERIES : QUERIES + films]
            for start in range(0, films, PAGE):
                rows = [
                    (row + 1, VERSIONS[table], "patient {}-{}".format(*_patient(patients, row)), vector.tobytes())
                    for row, vector in enumerate(matrix[start : start + PAGE].astype(STORED), start)
                ]
                with store.transaction():
                    store.db.utils.conn.executemany(f"INSERT INTO {table} VALUES (NULL, ?, ?, ?, ?)", rows)
            exact[table] = queries.copy(), *timed(lambda query, matrix=matrix: nearest(matrix, query), queries)
            del matrix, queries
    return exact


def _patient(patients, row):
    page, place = divmod(row + QUERIES, PAGE)
    return page, patients[place]


def nearest(matrix, query):
    scores = matrix @ query
    best = np.argpartition(-scores, SEARCHED)[:SEARCHED]
    return (best[np.argsort(-scores[best])] + 1).tolist()


def timed(search, queries):
    """Each query's images, and the median seconds of the processor that one took."""
    found, seconds = [], []
    for query in queries:
        started = time.process_time()
        found.append(search(query))
        seconds.append(time.process_time() - started)
    return found, float(np.median(seconds))


def measure(folder, exact):
    with opened(folder) as store:
        indexes = {table: VectorIndex(store.db, VERSIONS[table], table) for table in exact}
        for table, (queries, wanted, peer) in exact.items():

            def search(query, index=indexes[table]):
                return [hit.image for hit in index.nearest(query[None], SEARCHED)]

            first, second = (timed(search, queries[:1])[1] for _ in range(2))
            found, ours = timed(search, queries)
            recalls = [
                np.mean([len({*one[:top]} & {*other[:top]}) / top for one, other in zip(found, wanted, strict=True)])
                for top in (10, SEARCHED)
            ]
            print(
                f"{TITLES[table]}: ours {ours * 1e3:.1f} ms, exact numpy {peer * 1e3:.1f} ms, {peer / ours:.1f}x. "
                f"Recall {recalls[0]:.4f} at 10, {recalls[1]:.4f} at {SEARCHED}. "
                f"First search, which reads the store, {first:.1f} s; second, which sketches it, {second:.1f} s.",
                flush=True,
            )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"Peak memory of a process that holds both indexes: {peak / 1e9:.2f} GB", flush=True)


def command(folder):
    """`priorcheck similar` from cold. One real film is the query, and stands in for the pixels of its candidates."""
    manifest, calibration = load_model(SHIPPED)
    query = as_film(Analyser(Networks(manifest), calibration.gate), film(chest()))
    with opened(folder) as store, store.transaction():
        for hit in store.vector_index("retrieval_vectors", manifest.versions.retrieval).nearest(
            query.analysis.retrieval_vector[None], 200
        ):
            store.images.save_analysis(hit.image, manifest.version, query.analysis.to_bytes())
        enter(Records(Films(store, manifest.versions), calibration), query.header, query.analysis)
    (folder / "priorcheck.toml").write_text(SETTINGS)
    started, spent = time.monotonic(), resource.getrusage(resource.RUSAGE_CHILDREN)
    run("similar", query.header.study_instance_uid, cwd=folder, check=True)
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(spent[:2])
    print(f"`priorcheck similar` from cold: {seconds:.1f} s, and {time.monotonic() - started:.1f} s by the clock")


def apart(work, *arguments):
    """In a process of its own, so that its memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000
    with tempfile.TemporaryDirectory() as scratch:
        print(f"{count:,} films, {QUERIES} queries; times are the processor's, over all threads.", flush=True)
        apart(measure, Path(scratch), apart(fill, Path(scratch), count))
        command(Path(scratch))
