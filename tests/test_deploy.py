import json
import re
import subprocess

import yaml

from node.config.loading import load_config
from tests.support.films import chest, film
from tests.support.needs import ROOT, program
from tests.support.peers import Orthanc
from tests.support.site import Site, until

DEPLOY = ROOT / "deploy"


def test_the_containers_variables_are_a_whole_configuration(tmp_path, monkeypatch):
    services = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
    in_image = dict(re.findall(r"(PRIORCHECK_\w+)=(\S+)", (DEPLOY / "Dockerfile").read_text()))
    for name, value in (in_image | services["node"]["environment"]).items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)
    config, orthanc = load_config(None), json.loads(services["pacs"]["environment"]["ORTHANC_JSON"])
    assert orthanc["DicomModalities"]["node"] == [config.listen.ae_title, "node", config.listen.port]
    assert (config.pacs.ae_title, str(config.key_path), config.web.port) == (
        orthanc["DicomAet"],
        "/keys/priorcheck.key",
        8112,
    )


def test_the_forwarding_script_works_in_orthanc(tmp_path, networks):
    with Site(tmp_path, Orthanc(tmp_path), networks) as site, site.pacs.run(LuaScripts=[str(DEPLOY / "forward.lua")]):
        site.start().pacs.add(image := film(chest()))
        assert len(until(lambda: site.results(image))) == 1


def test_systemd_accepts_the_unit_and_rates_it_hardened():
    command = [
        program("systemd-analyze"),
        "security",
        "--offline=true",
        "--threshold=20",
        DEPLOY / "priorcheck.service",
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
