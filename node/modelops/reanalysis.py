"""Analyse a stored film again from its copy, once the model has changed. Its result, alerts and reviews stand."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from models.inference.analysis import Analysis
from models.inference.gate import Gate
from models.inference.outputs import IdentityOutput
from models.inference.picture import Picture
from node.checks.identity import check_identity
from node.records.films import result_of
from node.records.records import Records

if TYPE_CHECKING:
    from models.inference.analyser import Analyser
    from models.inference.networks import Networks


class OpenGate(Gate):
    """A film that was let in stays a prior, whatever a later gate would say."""

    def refusal(self, identity: IdentityOutput) -> None:
        return None


class Renewal:
    """The networks are asked for only when a film needs them, which most commands never see."""

    def __init__(self, records: Records, networks: Callable[[], "Networks"]) -> None:
        self._records, self._networks = records, networks

    def __call__(self, image_id: int, content: bytes) -> Analysis:
        old, store = Analysis.from_bytes(content), self._records.store
        # The copy is lossless, so this is the very picture that the first model was given.
        (analysis,) = self._analyser.analyse([Picture(old.pose.apply(old.pixels), old.crop, old.marks)])
        assert isinstance(analysis, Analysis)
        with store.transaction():
            # Meanwhile it may have been forgotten, withdrawn, sent again or renewed by another thread.
            if (image := store.images.get(image_id)) and store.images.analysis(image_id) == content:
                store.images.renew(image_id, self._records.films.model, analysis.to_bytes())
                self._records.site.save(image_id, image.patient, analysis)
        return analysis

    @cached_property
    def _analyser(self) -> "Analyser":
        from models.inference.analyser import Analyser

        return Analyser(self._networks(), OpenGate(**vars(self._records.calibration.gate)))


def score_again(records: Records, image_id: int) -> None:
    """The site's threshold and its stations' drift are learned from past scores, which must be this model's."""
    films, store = records.films, records.store
    with store.records_lock:
        image = store.images.get(image_id)
        if not image or not (result := result_of(image)) or not (film := films.film(image)):
            return
        priors = [prior for each in result.compared if (prior := films.film(each))]
        priors = [prior for prior in priors if prior.header.sop_instance_uid in result.identity.priors]
        identity = check_identity(film, priors, records.site.context(film, image.rank or 0))
        if identity.score is None or identity.similarity is None:
            store.scores.delete(image_id)
        else:
            store.scores.save(
                image_id, film.header.station, identity.score, identity.impostor_score, identity.similarity
            )
