import cv2
import numpy as np
import pytest

from tests.support.films import ANN, ONE_BOX, film, pixels
from tests.support.peers import Orthanc
from tests.support.site import Site, until
from tests.support.viewer import browser_page, ohif

DRAWN = """() => {
  const place = element => { const r = element.getBoundingClientRect(); return [r.left, r.top, r.right, r.bottom] }
  return {
    viewport: place(document.querySelector('.cornerstone-canvas')),
    boxes: [...document.querySelectorAll('.svg-layer > polyline')].map(place),
    labels: [...document.querySelectorAll('.svg-layer text')].map(text => text.textContent).join(' | '),
  }
}"""


@pytest.mark.parametrize(
    ("name", "label"), [(ONE_BOX, "Identity: mismatch"), (ANN[1], "Identity: no prior")], ids=["box", "clear"]
)
def test_ohif_draws_the_box_and_the_verdict(tmp_path, networks, name, label):
    boxed = name == ONE_BOX
    image = film(cv2.resize(pixels(name), (1024, 1024), interpolation=cv2.INTER_CUBIC), on=30, ViewPosition=None)
    orthanc = Orthanc(tmp_path)
    with Site(tmp_path, orthanc, networks) as site, orthanc.run(), ohif(orthanc) as viewer, browser_page() as page:
        if boxed:
            orthanc.add(film(ANN[0]))
        site.start()
        orthanc.push(image)
        until(lambda: site.results(image))
        page.add_init_script("localStorage.setItem('shownTours', JSON.stringify(['basicViewerTour']))")
        page.goto(f"{viewer}/viewer?StudyInstanceUIDs={image.StudyInstanceUID}")
        # A report that is opened while the image still decodes stays black.
        page.wait_for_selector("[data-cy=viewport-overlay-bottom-left] :text('W:')", state="attached")
        page.wait_for_timeout(1500)
        page.locator("[data-cy=study-browser-thumbnail-no-image]").first.dblclick()
        page.wait_for_selector(f".svg-layer text:has-text('{label}')", state="attached")
        page.wait_for_timeout(1500)
        drawn, findings = page.evaluate(DRAWN), site.line(image)["findings"]
        screen = cv2.imdecode(
            np.frombuffer(page.screenshot(path=tmp_path / "ohif.png"), np.uint8), cv2.IMREAD_GRAYSCALE
        )

    left, top, right, bottom = drawn["viewport"]
    middle = np.array([left + right, top + bottom]) / 2
    assert screen[int(middle[1]), int(middle[0])] > 60, "the viewport is black"
    assert "Not assessed: pneumothorax" in drawn["labels"]
    assert len(drawn["boxes"]) == len(findings) == boxed
    if boxed:
        assert "Opacity, right lower zone" in drawn["labels"]
        # The film is square and centred, so its lit columns give the scale.
        lit = np.flatnonzero(screen[int(middle[1]) + 150, int(left) + 3 : int(right) - 3] > 0)
        scale = 2 * np.abs(lit + left + 3 - middle[0]).max() / 1024
        expected = (np.array(findings[0]["box"]) - 512) * scale + np.tile(middle, 2)
        assert drawn["boxes"][0] == pytest.approx(expected, abs=8)
