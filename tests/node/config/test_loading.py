import pytest

from node.config.loading import load_config
from node.support.errors import ConfigError

WHOLE = """data_dir = "priorcheck-data"

[listen]
host = "127.0.0.1"
port = 11112
ae_title = "PRIORCHECK"

[pacs]
host = "127.0.0.1"
port = 4242
ae_title = "PACS"
"""


@pytest.fixture
def load(tmp_path):
    def saved(content):
        (tmp_path / "priorcheck.toml").write_bytes(content.encode() if isinstance(content, str) else content)
        return load_config(tmp_path / "priorcheck.toml")

    return saved


def test_paths_lie_beside_the_file_and_the_key_outside_the_data(load, tmp_path):
    config = load(WHOLE)
    assert (config.data_dir, config.key_path) == (tmp_path / "priorcheck-data", tmp_path / "priorcheck-data.key")


@pytest.mark.parametrize(
    "saved",
    [
        WHOLE.replace("\n", "\r\n"),
        "\ufeff" + WHOLE,
        WHOLE.replace("4242", '"4242"'),
        WHOLE.replace('"PACS"', "' PACS '"),
        WHOLE.strip(),
    ],
    ids=["Windows line ends", "byte-order mark", "port in quotes", "stray spaces", "no last line end"],
)
def test_a_file_as_people_save_it_means_the_same(load, saved):
    assert load(saved) == load(WHOLE)


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (
            WHOLE.replace('ae_title = "PACS"', 'aetitle = "PACS"'),
            "`pacs.aetitle` is not a setting. Did you mean `ae_title`?",
        ),
        (WHOLE.replace("[listen]", "[listner]"), "`listner` is not a setting. Did you mean `listen`?"),
        (WHOLE + "silent = true", "`silent` belongs at the top"),
        (WHOLE + "[peers.old]\nhots = 'x'", "`peers.old.hots` is not a setting. Did you mean `host`?"),
        (WHOLE + "[[rules]]\ntags = {Stationname = 'x'}", "Did you mean `StationName`?"),
        (WHOLE + "[[rules]]\nsend_to = ['nobody']", "only these peers can be called: pacs"),
        (WHOLE.replace("4242", "99999"), "`pacs.port` is 99999"),
        (WHOLE.replace('"PACS"', '"A_TITLE_THAT_IS_TOO_LONG"'), "1 to 16 ASCII characters"),
        (WHOLE.replace("port = 4242\n", ""), "[pacs] needs a `port`"),
        ("key_file = 'priorcheck-data/key'\n" + WHOLE, "must lie outside `data_dir`"),
        (WHOLE + "tls = true", "needs a [tls] section"),
        (WHOLE + "[notify.x]\nwebhook = 'https://x.example'", "needs a `secret`"),
        ('data_dir = "C:\\Users\\me"', "a Windows path in 'single' ones"),
        (WHOLE.encode("utf-16"), "is not UTF-8 text"),
        ("", "`pacs` is missing"),
    ],
)
def test_a_mistake_is_named_with_what_to_do(load, saved, message):
    with pytest.raises(ConfigError) as raised:
        load(saved)
    assert message in str(raised.value)


def test_variables_go_over_the_file(load, monkeypatch):
    monkeypatch.setenv("PRIORCHECK_PACS__PORT", "104")
    monkeypatch.setenv("PRIORCHECK_SILENT", "true")
    monkeypatch.setenv("PRIORCHECK_NOTIFY__ADMIN__SECRET", "1234567890123456")
    config = load(WHOLE + "[notify.admin]\nwebhook = 'https://x.example'")
    assert (config.pacs.port, config.pacs.ae_title, config.silent) == (104, "PACS", True)
    assert config.notify["admin"].secret.get_secret_value() == "1234567890123456"


def test_a_variable_with_one_underscore_too_few_is_not_ignored(load, monkeypatch):
    monkeypatch.setenv("PRIORCHECK_LISTEN_PORT", "104")
    with pytest.raises(ConfigError, match="Did you mean PRIORCHECK_LISTEN__PORT"):
        load(WHOLE)
