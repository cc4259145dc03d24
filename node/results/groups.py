"""The measurement groups that a report holds for one film."""

import zlib
from collections.abc import Iterator, Sequence
from typing import Any

import highdicom as hd
import numpy as np
from pydicom.sr.coding import Code
from pydicom.uid import generate_uid

from models.inference.manifest import Manifest
from node.dicom.files.selection import FILM_CLASSES
from node.domain.film import Header
from node.domain.result import CheckedFilm, Finding, Result
from node.results import wording

SCHEME = "99PRIORCHECK"
PERCENT = Code("%", "UCUM", "%")
COMMENT = Code("121106", "DCM", "Comment")
FINDING_TYPES = {
    "opacity": Code("112001", "DCM", "Opacity"),
    "effusion": Code("60046008", "SCT", "Pleural effusion"),
    "mass": Code("4147007", "SCT", "Mass"),
}
ZONES = {
    "upper": Code("281392002", "SCT", "Upper zone of lung"),
    "middle": Code("281393007", "SCT", "Middle zone of lung"),
    "lower": Code("281394001", "SCT", "Lower zone of lung"),
}
SIDES = {"right": Code("24028007", "SCT", "Right"), "left": Code("7771000", "SCT", "Left")}
CHANGE = Code("change", SCHEME, "Change since the prior")
CHANGES = {
    "new": Code("new", SCHEME, "New"),
    "larger": Code("15454001", "SCT", "Increase in size"),
    "stable": Code("260388006", "SCT", "No change"),
    "smaller": Code("19776001", "SCT", "Decrease in size"),
    "resolved": Code("resolved", SCHEME, "No longer detected"),
}
# highdicom looks each image's class up in the standard, where a maker's private one is not to be found.
STAND_IN_CLASS = FILM_CLASSES[0]


def groups_of(film: CheckedFilm, manifest: Manifest) -> list[Any]:
    networks = manifest.networks["identity"], manifest.networks["findings"]
    identity, findings = (hd.sr.AlgorithmIdentification(network.title, network.version) for network in networks)
    result = film.result
    requests = {kind: kind.row.request.capitalize() for kind in result.reasons}
    measured = _count("films", "Films seen", 1 + len(result.identity.priors))
    if result.identity.similarity is not None:
        measured = _code("similarity", "Similarity to priors"), round(100 * result.identity.similarity, 1), PERCENT
    verdict = _label(
        film,
        "Identity check",
        ". ".join([wording.identity_line(result.identity), *requests.values()]),
        [measured],
        place=(0, 0),
        algorithm=identity,
        codes=[
            (
                _code("identity", "Identity check"),
                _code(result.identity.verdict, wording.VERDICTS[result.identity.verdict]),
            ),
            *((_code("alert", "Alert"), _code(kind, request)) for kind, request in requests.items()),
        ],
        remarks=[
            *filter(None, [result.identity.reason]),
            *result.reasons.values(),
            *(_prior_line(prior, result) for prior in film.named_priors),
        ],
        priors=film.named_priors,
    )
    kinds = _count("kinds", "Kinds of region looked for", len(FINDING_TYPES))
    remarks = [*result.notes, wording.INTENDED_USE]
    scope = _label(film, "Scope", wording.NOT_ASSESSED, [kinds], (0, 0.84), findings, remarks)
    regions = (_region(finding, film.header, findings) for finding in result.findings)
    return [verdict, *regions, *_comparison(film, findings), *_whole_film(film, findings), scope]


def _comparison(film: CheckedFilm, algorithm: hd.sr.AlgorithmIdentification) -> Iterator[Any]:
    """What is no longer detected has no place on this film, so it stands in words, under its own tracking UID."""
    result = film.result
    if result.baseline and (result.findings or result.resolved):
        prior = [each for each in film.named_priors if each.sop_instance_uid == result.baseline.sop_instance_uid]
        counted = _count("regions", "Regions compared", len(result.findings) + len(result.resolved))
        words = wording.comparison_line(result)
        yield _label(film, "Interval change", words, [counted], (0, 0.06), algorithm, priors=prior)
    for index, finding in enumerate(result.resolved):
        name, words, uid = finding.label.capitalize(), wording.resolved_line(finding), finding.tracking_uid
        before = _percent("p-before", "Probability on the prior", finding.probability)
        place, codes = (0, min(0.46 + 0.06 * index, 0.64)), [(CHANGE, CHANGES["resolved"])]
        yield _label(film, name, words, [before], place, algorithm, codes=codes, tracking_uid=uid)


def _whole_film(film: CheckedFilm, algorithm: hd.sr.AlgorithmIdentification) -> Iterator[Any]:
    heart, chances = film.result.heart, film.result.probabilities
    if heart:
        words, codes = (f"Heart: {heart.trend}", [(CHANGE, CHANGES[heart.trend])]) if heart.trend else ("Heart", [])
        ratio = _percent("ctr", "Cardiothoracic ratio", heart.ratio)
        earlier = [f"Cardiothoracic ratio {at.ratio:.0%} on the film {wording.dated(at.date)}." for at in heart.earlier]
        yield _label(film, "Heart", words, [ratio], (0.5, 0), algorithm, earlier, codes)
    if chances:
        measured = [
            _percent(f"p-{label}"[:16], f"{label.replace('_', ' ').capitalize()}, probability", chance)
            for label, chance in chances.items()
        ]
        yield _label(film, "Whole film", "Whole film", measured, (0, 0.7), algorithm)
    if answers := film.result.answers:
        # A code's value has 16 characters, which a question's name may outrun.
        asked = [
            _percent(f"q-{zlib.crc32(name.encode()):08x}", f"{name}, probability", each.probability)
            for name, each in answers.items()
        ]
        said = [f"{name}: {each.answer}." for name, each in answers.items()]
        yield _label(film, "Site questions", "Site questions", asked, (0.5, 0.7), algorithm, remarks=said)


def _label(
    film: CheckedFilm,
    name: str,
    comment: str,
    measured: Sequence[tuple[Code, float, Code]],
    place: tuple[float, float],
    algorithm: hd.sr.AlgorithmIdentification,
    remarks: Sequence[str] = (),
    codes: Sequence[tuple[Code, Code]] = (),
    priors: Sequence[Header] = (),
    tracking_uid: str | None = None,
) -> Any:
    """Words at the film's edge. OHIF shows nothing at all if one group lacks a number tied to a place."""
    point = np.multiply([place], (film.header.columns, film.header.rows)).round() + 1
    anchor = hd.sr.CoordinatesForMeasurement("POINT", point, _source(film.header))
    group = hd.sr.MeasurementsAndQualitativeEvaluations(
        tracking_identifier=hd.sr.TrackingIdentifier(tracking_uid or generate_uid(None), name),
        algorithm_id=algorithm,
        measurements=[hd.sr.Measurement(*each, referenced_coordinates=[anchor]) for each in measured],
        qualitative_evaluations=[hd.sr.QualitativeEvaluation(*pair) for pair in codes],
        source_images=[
            hd.sr.SourceImageForMeasurementGroup(STAND_IN_CLASS, header.sop_instance_uid)
            for header in (film.header, *priors)
        ],
    )
    for concept, text in [(COMMENT, comment), *((_code("remark", "Remark"), remark) for remark in remarks)]:
        group[0].ContentSequence.append(hd.sr.TextContentItem(concept, text, relationship_type="CONTAINS"))
    return group


def _region(finding: Finding, header: Header, algorithm: hd.sr.AlgorithmIdentification) -> Any:
    left, top, right, bottom = finding.box
    # With the usual five points, OHIF covers the image with a prompt that does nothing.
    outline = [(left, top), ((left + right) // 2, top), (right, top), (right, bottom), (left, bottom), (left, top)]
    # OHIF labels a region with its numbers and never with its type or side, so the number's name says them.
    words = wording.finding_line(finding)
    value = f"p-{finding.label}-{(finding.side or 'x')[0]}{finding.zone[0]}{(finding.change or '')[:2]}"
    name = _code(value, f"{words}, probability")
    return hd.sr.PlanarROIMeasurementsAndQualitativeEvaluations(
        tracking_identifier=hd.sr.TrackingIdentifier(finding.tracking_uid, finding.label.capitalize()),
        referenced_region=hd.sr.ImageRegion("POLYLINE", np.array(outline, float), _source(header)),
        finding_type=FINDING_TYPES[finding.label],
        finding_sites=[hd.sr.FindingSite(ZONES[finding.zone], laterality=SIDES.get(finding.side or ""))],
        algorithm_id=algorithm,
        measurements=[hd.sr.Measurement(name, round(100 * finding.probability), PERCENT)],
        qualitative_evaluations=[hd.sr.QualitativeEvaluation(CHANGE, CHANGES[finding.change])]
        if finding.change
        else None,
    )


def _prior_line(prior: Header, result: Result) -> str:
    when = wording.dated(prior.acquired)
    return f"Similarity to the film {when}: {result.identity.priors[prior.sop_instance_uid]:.0%}."


def _percent(value: str, meaning: str, share: float) -> tuple[Code, float, Code]:
    return _code(value, meaning), round(100 * share), PERCENT


def _count(things: str, meaning: str, count: int) -> tuple[Code, float, Code]:
    """Never 0, which OHIF leaves blank, nor of the unit 1, which it prints like a value."""
    return _code(things, meaning), count, Code(f"{{{things}}}", "UCUM", things)


def _code(value: str, meaning: str) -> Code:
    return Code(str(value), SCHEME, meaning)


def _source(header: Header) -> hd.sr.SourceImageForRegion:
    return hd.sr.SourceImageForRegion(STAND_IN_CLASS, header.sop_instance_uid)
