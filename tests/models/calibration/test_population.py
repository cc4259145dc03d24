import numpy as np
import pytest

from models.calibration.population import raised_threshold
from models.numeric import unit


def test_a_sites_common_lean_is_taken_out_once_it_has_enough_patients(calibration):
    random = np.random.default_rng(0)
    strangers = unit(random.normal(size=(200, 256)) + 0.6 * random.normal(size=256))
    adapted = calibration.population.adapted(strangers)
    assert (strangers[:100] @ strangers[100:].T).mean() > 0.2
    assert (adapted.centre(strangers[:100]) @ adapted.centre(strangers[100:]).T).mean() == pytest.approx(0, abs=0.02)
    assert adapted.foreignness(calibration.population) == 1
    assert calibration.population.adapted(strangers[:5]) is calibration.population


def traffic(right_mean, misfiled_share, count=10_000):
    random = np.random.default_rng(0)
    right = random.normal(right_mean, 3, count)
    scores = np.where(random.random(count) < misfiled_share, random.normal(11, 4, count), right)
    return right, scores, random.normal(10, 4, count)


@pytest.mark.parametrize("misfiled_share", [0, 0.001, 0.3])
def test_true_misfiles_however_many_do_not_raise_the_threshold(misfiled_share):
    _, scores, impostor_scores = traffic(-9, misfiled_share)
    assert raised_threshold(scores, impostor_scores, 2.5, 0.002) == 2.5


def test_a_site_that_would_overspend_its_budget_is_brought_back_near_it():
    right, scores, impostor_scores = traffic(-3, 0.001)
    assert (right > 2.5).mean() > 0.03
    assert 0.001 < (right > raised_threshold(scores, impostor_scores, 2.5, 0.002)).mean() < 0.004


def test_a_smaller_budget_is_a_higher_threshold(calibration):
    identity = calibration.thresholds.identity
    assert identity.threshold(0.0005) > identity.threshold(0.002) > identity.threshold(0.05) >= identity.match_below
