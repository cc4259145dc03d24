"""Similar cases beside ImageNet DenseNet-201, on the labelled set. It needs the train extra, and DenseNet's weights.

DenseNet is given the same pixels as our networks: trimmed, and with any mirroring undone.
"""

from collections import defaultdict

import numpy as np

from models.calibration.figures import Share
from models.calibration.parameters import Calibration
from models.datasets.alterations import altered_copy
from models.inference.analyser import Analyser
from models.inference.manifest import Manifest
from models.inference.networks import Networks
from models.retrieval.features import Candidates, Features
from models.retrieval.fit import USUAL, Collection, findings_of
from models.retrieval.precision import Precisions, count_rerankers, count_searches, halvings
from models.retrieval.rerank import Reranker
from node.cli.output import progress, table
from node.modelops.samples import as_film
from tests.benchmarks.densenet import DenseNet
from tests.support.films import labelled

TRIPLETS, QUERIES_A_SPLIT, PEER = 2000, 400, "DenseNet-201"
OTHER, FOLLOW_UP, FIRST = (
    "Beats another patient's film",
    "Beats the patient's other film",
    "Beats all other patients' films",
)


def vectors_of(features, densenet):
    analysis = features.analysis
    ours = {
        "semantic": analysis.detections.semantic,
        "visual": analysis.visual.vector,
        "both": analysis.retrieval_vector,
    }
    return ours | {PEER: densenet.vector(analysis.pixels)}


def copies_found(store, vectors, copies, reranker):
    """The other film of a triplet is drawn from the query's hospital. A copy that the node skips has lost."""
    random, outcomes = np.random.default_rng(0), defaultdict(lambda: defaultdict(list))
    matrices = {way: np.stack([each[way] for each in vectors]) for way in vectors[0]}
    splits = np.array([row.split for row in store.rows])
    drawn = np.bincount(np.resize(random.permutation(list(copies)), TRIPLETS))
    for query, (copy, copy_vectors) in copies.items():
        places, own = np.arange(len(splits)), store.owners == store.owners[query]
        siblings = places[own & (places != query)]
        rivals = {
            OTHER: random.choice(places[~own & (splits == splits[query])], drawn[query]),
            FOLLOW_UP: random.choice(siblings, 1) if len(siblings) else siblings,
        }
        beaten = {
            way: matrix @ matrix[query] < (copy_vectors[way] @ matrix[query] if copy else -np.inf)
            for way, matrix in matrices.items()
        }
        # As if the copy had been filed under a new patient. It beats whatever the search did not offer.
        others = np.union1d(store.nearest(query, store.retrieval_vectors), np.concatenate(list(rivals.values())))
        beaten["ranker"] = np.full(len(places), bool(copy))
        if copy:
            offered = [*(store.features[each] for each in others), copy]
            scores = reranker.scores(Candidates(store.features[query], offered, np.full(len(offered), np.nan)))
            beaten["ranker"][others] = scores[:-1] < scores[-1]
        for way, wins in beaten.items():
            for figure, films in rivals.items():
                outcomes[way][figure] += wins[films].tolist()
            outcomes[way][FIRST].append(wins[~own].all())
    return outcomes


def said(share):
    return "{}/{} {:.2%} ({:.1%} to {:.1%})".format(share.count, share.total, share.value, *share.interval())


def main():
    manifest, densenet, data = Manifest.load(), DenseNet(), labelled()
    analyser = Analyser(Networks(manifest), Calibration.load(manifest).gate)
    films, vectors, copies = {}, {}, {}
    for row in progress([row for row in data.films if row.split != "train" and row.full_size], "Analysing films"):
        if film := as_film(analyser, row, pixels := data.pixels(row)):
            films[row] = Features(film.analysis)
            vectors[row] = vectors_of(films[row], densenet)
            if sum(each.split == row.split for each in films) <= QUERIES_A_SPLIT:
                copy = as_film(analyser, row, altered_copy(pixels, row.random("copy")))
                features = copy and Features(copy.analysis)
                copies[len(films) - 1] = features, features and vectors_of(features, densenet)

    skipped = sum(copy is None for copy, _ in copies.values())
    print(f"{len(copies)} distinct queries among {len(films):,} films; {skipped} of their copies were skipped.")
    outcomes = copies_found(Collection(films), list(vectors.values()), copies, Reranker.load(manifest))
    columns = OTHER, FOLLOW_UP, FIRST
    table(
        ["The copy", *columns],
        [(way, *(said(Share.of(each[name])) for name in columns)) for way, each in outcomes.items()],
    )

    judged = {row: each for row, each in films.items() if row.split == "dev" and findings_of(row) is not None}
    found = Precisions()
    for fitted, store in halvings(judged, USUAL):
        count_searches(found, store, {PEER: {row: each[PEER] for row, each in vectors.items()}})
        count_rerankers(found, fitted, store, {})
    chance, peer, rows = found.estimate("chance"), found.estimate(PEER, "chance"), []
    for way in (PEER, "semantic", "visual", "both", "ranker"):
        precision, lift = found.estimate(way), found.estimate(way, "chance")
        lifted = f"{lift.value:.1%} ({lift.low:.1%} to {lift.high:.1%})"
        rows.append((way, f"{precision.value:.1%}", lifted, f"{lift.value / peer.value:.2f}x"))
    print(f"\n{chance.queries} queries with a finding, among {len(judged)} films. Chance is {chance.value:.1%}.")
    table(["", "Precision at 5", "Lift over chance", f"Against {PEER}'s lift"], rows)


if __name__ == "__main__":
    main()
