import os
import pty
import subprocess

import pytest

from node.config.loading import load_config
from node.support.errors import ConfigError, NodeError
from tests.support.films import chest, film
from tests.support.site import COMMAND, invoke, lines, run


def test_init_writes_a_configuration_that_works(tmp_path, pacs):
    assert run("init", "--pacs-port", pacs.port, cwd=tmp_path).returncode == 0
    assert "PACS answered" in run("echo", cwd=tmp_path).stdout
    assert "Age limit     30 days" in run("status", cwd=tmp_path).stdout
    with pytest.raises(ConfigError, match="already exists"):
        invoke("--config", tmp_path / "priorcheck.toml", "init")


def test_init_asks_on_a_terminal_and_keeps_answers_as_text(tmp_path):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b'pacs.example\n104\nA"B\n\n\n\ny\n7\n')
    subprocess.run([*COMMAND, "init"], stdin=terminal, cwd=tmp_path, check=True, capture_output=True)
    config = load_config(tmp_path / "priorcheck.toml")
    assert (config.pacs.ae_title, config.listen.host, config.silent, config.max_age_days) == ('A"B', "0.0.0.0", True, 7)


def test_a_missing_configuration_is_one_clear_message(tmp_path):
    done = run("status", cwd=tmp_path)
    assert (done.returncode, done.stderr.splitlines()[0]) == (1, "Error: there is no configuration at priorcheck.toml.")


def test_doctor_says_what_to_change(site):
    site.pacs.find_status = 0xC000
    done = run("--config", site.file, "doctor", "--json")
    failed = {line["check"]: line["detail"] for line in lines(done.stdout) if line["status"] != "ok"}
    assert (done.returncode, list(failed)) == (1, ["pacs: priors"])
    site.pacs.stop()
    with pytest.raises(NodeError, match=r"cannot be reached\.\nCheck that it is running"):
        site.cli("echo")


def test_a_headers_text_is_not_taken_for_markup_or_terminal_commands(site):
    site.start().forward(image := film(chest(), "[bold]x[/red]\x07", AccessionNumber="'; DROP TABLE--"))
    assert "[bold]x[/red]?" in site.cli("studies")
    assert site.json("show", "'; DROP TABLE--")[0]["sop_instance_uid"] == image.SOPInstanceUID
    with pytest.raises(NodeError, match="no study has"):
        site.cli("show", "%")


def test_quick_commands_import_nothing_heavy(site):
    for command in (["--help"], ["--config", site.file, "status"]):
        done = run(*command, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
        imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
        assert done.returncode == 0
        assert "typer" in imported
        assert not imported & {"onnxruntime", "pydicom", "cv2", "sklearn", "fastapi", "highdicom"}
