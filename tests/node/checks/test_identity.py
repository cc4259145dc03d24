from dataclasses import replace

import numpy as np
import pytest

from node.checks.film import check_film
from tests.support.films import ANN, BETH, CARL, chest, film, retaken


def kinds(result):
    return [alert.kind for alert in result.alerts]


@pytest.fixture
def check(film_of, context):
    def run(subject, *priors, **changes):
        return check_film(film_of(subject), [film_of(prior) for prior in priors], replace(context, **changes))

    return run


def test_the_same_person_matches_with_a_similarity_to_each_prior(check):
    priors = [film(ANN[0]), film(ANN[1], on=5)]
    result = check(film(ANN[2], on=9), *priors)
    assert (result.identity.verdict, kinds(result)) == ("match", [])
    assert list(result.identity.priors) == [prior.SOPInstanceUID for prior in priors]
    assert min(result.identity.priors.values()) > 0.5
    assert result.identity.misfile_probability < 0.001


@pytest.mark.parametrize("other", [BETH[0], CARL[0]])
def test_another_person_is_a_mismatch_and_one_alert(check, other):
    result = check(film(other, on=9), film(ANN[0]))
    assert (result.identity.verdict, kinds(result)) == ("mismatch", ["wrong_patient"])


def test_no_prior_is_not_the_same_as_a_pacs_that_could_not_be_asked(check):
    assert check(film(chest())).identity.verdict == "no_prior"
    identity = check(film(chest()), priors_missing=True).identity
    assert (identity.verdict, identity.reason) == ("inconclusive", "The PACS could not be asked for priors.")


def test_unsure_is_inconclusive_and_no_alert(check):
    result = check(film(BETH[0], on=9), film(ANN[0]), threshold=100)
    assert (result.identity.verdict, kinds(result)) == ("inconclusive", [])


@pytest.mark.parametrize(
    ("fact", "one", "other"),
    [
        ("issuer", {"IssuerOfPatientID": "A"}, {"IssuerOfPatientID": "B"}),
        ("birth date", {"PatientBirthDate": "19600305"}, {"PatientBirthDate": "19600503"}),
    ],
)
def test_one_id_for_two_people_is_inconclusive_with_the_reason(check, fact, one, other):
    result = check(film(retaken(1), on=9, **one), film(chest(), **other))
    assert (result.identity.verdict, result.identity.priors, kinds(result)) == ("inconclusive", {}, [])
    assert fact in result.identity.reason


def test_a_placeholder_birth_date_is_no_conflict(check):
    result = check(film(retaken(1), on=9, PatientBirthDate="19600305"), film(chest(), PatientBirthDate="19000101"))
    assert result.identity.verdict == "match"


def test_an_issuer_on_one_side_only_can_match_but_never_accuse(check):
    assert check(film(ANN[1], on=9, IssuerOfPatientID="A"), film(ANN[0])).identity.verdict == "match"
    assert check(film(BETH[0], on=9, IssuerOfPatientID="A"), film(ANN[0])).identity.verdict == "inconclusive"


def test_a_child_gets_no_verdict_and_no_findings(check):
    assert check(film(chest())).findings
    result = check(film(retaken(1), on=9, PatientAge="017Y"), film(chest()))
    assert (result.identity.verdict, result.findings) == ("inconclusive", ())
    assert check(film(retaken(1), on=9), film(chest(), PatientAge="012Y")).identity.verdict == "inconclusive"


@pytest.mark.parametrize("missing", ["PatientSex", "PatientAge", "ViewPosition"])
def test_a_missing_fact_is_no_conflict(check, missing):
    result = check(film(ANN[1], on=None, **{missing: None}), film(ANN[0], on=None, **{missing: None}))
    assert (result.identity.verdict, kinds(result)) == ("match", [])


def test_a_filled_value_never_speaks_against_a_film(calibration):
    filler = calibration.thresholds.identity.imputer
    evidence = np.random.default_rng(0).normal(filler.mean, np.multiply(filler.scale, 3), (500, len(filler.mean)))
    evidence[:, filler.optional] = np.nan
    assert filler(evidence)[:, filler.optional].max() <= 0


def test_a_match_to_another_patient_never_alerts_alone(check, film_of):
    twin = film_of(film(ANN[2], "TWIN"))
    assert kinds(check(film(ANN[1], on=9), nearest_other=twin)) == []
    assert kinds(check(film(ANN[1], on=9), film(ANN[0]), nearest_other=twin)) == []


@pytest.mark.parametrize("header", [{"PatientSex": "M"}, {"PatientAge": "025Y"}])
def test_with_a_header_that_does_not_fit_it_catches_a_misfile_into_an_empty_record(check, film_of, header):
    owner = film_of(film(ANN[0], "OWNER"))
    result = check(film(ANN[1], on=9, **header), nearest_other=owner)
    assert (result.identity.verdict, kinds(result), result.likely_owner.film) == (
        "no_prior",
        ["wrong_patient"],
        owner.id,
    )
    assert "OWNER" not in result.alerts[0].sentence
