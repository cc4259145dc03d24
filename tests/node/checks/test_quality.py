import numpy as np
import pytest

from node.checks.film import check_film
from node.domain.alerts import AlertKind
from tests.support.films import ANN, film, pixels


def said(film_of, context, image):
    result = check_film(film_of(film(image)), [], context)
    alert = result.alert(AlertKind.QUALITY)
    return alert and alert.sentence, [note for note in result.notes if "cut off" in note]


def test_nothing_is_said_of_whole_lungs(film_of, context):
    assert said(film_of, context, ANN[0]) == (None, [])


@pytest.mark.parametrize(
    ("cut", "words"),
    [
        (np.s_[:, :285], "the left lung, at the side"),
        (np.s_[120:], "both lungs, at the apex"),
        (np.s_[:210], "at the base"),
    ],
)
def test_much_of_a_lung_missing_is_an_alert(film_of, context, cut, words):
    reason, notes = said(film_of, context, pixels(ANN[0])[cut])
    assert words in reason
    assert notes == []


def test_a_collimators_edge_cuts_as_the_images_does(film_of, context):
    shuttered = pixels(ANN[0]).copy()
    shuttered[:, 285:] = 0
    assert "the left lung, at the side" in said(film_of, context, shuttered)[0]


def test_a_little_missing_is_a_note(film_of, context):
    note = "The edge of the image may cut off a little of the right lung, at the side."
    assert said(film_of, context, pixels(ANN[0])[:, 65:]) == (None, [note])
