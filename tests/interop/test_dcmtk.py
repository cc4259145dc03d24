import pytest

from node.support.errors import PeerUnavailable
from tests.support import needs
from tests.support.films import ANN, film, save
from tests.support.peers import Dcmqrscp, storescu
from tests.support.reports import verdicts
from tests.support.site import Site


@pytest.mark.parametrize("options", [[], ["--disable-get"]], ids=["C-GET", "C-MOVE"])
def test_a_strictly_hierarchical_pacs_gives_its_priors(tmp_path, networks, options):
    prior, follow_up = film(ANN[0]), film(ANN[1], on=30)
    with Site(tmp_path, Dcmqrscp(tmp_path), networks) as site, site.pacs.run(*options):
        storescu(site.pacs.port, save(prior, tmp_path / "prior.dcm"))
        site.start()
        storescu(site.port, save(follow_up, tmp_path / "film.dcm"), called="PRIORCHECK", calling="PACS")
        site.settle()
        assert [verdicts(report) for report in site.results(follow_up)] == [["match"]]
        assert site.results(prior) == []


def test_a_pacs_that_does_not_know_us_is_explained(tmp_path):
    with Site(tmp_path, Dcmqrscp(tmp_path)) as site, site.pacs.run():
        site.configure(listen={"ae_title": "STRANGER"})
        with pytest.raises(PeerUnavailable, match="refused the association"):
            site.cli("echo")


@pytest.mark.parametrize(
    ("name", "option"),
    [("chest_philips_cr_jls_near", "-xu"), ("chest_philips_cr_j2k_lossy", "-xw"), ("chest_fuji_cr_no_header", "-xi")],
)
def test_storescu_sends_real_chests_as_they_are(site, name, option):
    path = needs.data(f"dicom/{name}.dcm")
    site.start()
    storescu(site.port, path, option, called="PRIORCHECK", calling="PACS")
    site.settle()
    (study,) = site.json("studies")
    assert (study["state"], [each["kind"] for each in study["results"]].count("report")) == ("done", 1)
