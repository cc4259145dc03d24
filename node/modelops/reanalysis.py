"""Analyse a stored film again from its copy, once a network has changed. Its result, alerts and reviews stand."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from node.checks.identity import check_identity
from node.domain.film import Film
from node.records.films import Films, result_of
from node.records.records import Records

if TYPE_CHECKING:
    from models.inference.analyser import Analyser


def reanalyse(films: Films, analyser: "Callable[[], Analyser]", image_id: int) -> Film | None:
    """The film as the networks in use see it. They are asked for only if its stored analysis is by others."""
    film, store = films.load(image_id), films.store
    if film is None or (was := film.analysis.versions) == films.versions:
        return film
    assert not store.in_transaction, "the networks are too slow to hold the write lock"
    analysis = analyser().update(film.analysis)
    with store.transaction():
        # Meanwhile it may have been forgotten, withdrawn, sent again or updated by another thread.
        if (image := store.images.get(image_id)) and image.is_film and image.model == str(was):
            films.save_analysis(image_id, image.patient, analysis, was)
            if was.identity != analysis.versions.identity:
                store.scores.mark_stale(image_id)
    return replace(film, analysis=analysis)


def score_again(records: Records, image_id: int) -> None:
    """The site's threshold and its stations' drift are learned from past scores, which must be this model's."""
    with records.store.records_lock:
        image = records.store.images.get(image_id)
        if not image or not (result := result_of(image)) or not (film := records.reanalyse(image_id)):
            return
        priors = filter(None, map(records.reanalyse, result.compared))
        used = [prior for prior in priors if prior.header.sop_instance_uid in result.identity.priors]
        records.site.save_score(film, check_identity(film, used, records.site.context(film, image.arrival_order or 0)))
