import pytest
from typer.testing import CliRunner

from node.cli import app
from node.support.errors import NodeError
from node.web.accounts import Accounts, is_password_of
from node.web.login_throttle import LoginThrottle, TooSoon
from node.web.sessions import Sessions
from storage.store import Store
from tests.support.pages import PASSWORD


def piped(site, content, *arguments):
    command = ["--config", str(site.file), "reviewers", *arguments]
    return CliRunner().invoke(app, command, input=content, catch_exceptions=False)


def admits(site, name, password):
    with Store(site.config.data_dir, site.config.key_path) as store:
        return is_password_of(Accounts(store).get(name), password)


def test_the_commands_add_list_renew_and_remove(site):
    assert "No reviewers" in site.cli("reviewers", "list")
    piped(site, "\ufeffcafe\u0301 au lait, merci\r\n".encode(), "add", "Ann")
    assert admits(site, " ANN ", "caf\xe9 au lait, merci")
    assert [(line["name"], len(line)) for line in site.json("reviewers", "list")] == [("ann", 2)]
    made = site.cli("reviewers", "password", "ann", "--generate").split()[-1]
    assert (admits(site, "ann", made), admits(site, "ann", "caf\xe9 au lait, merci")) == (True, False)
    site.cli("reviewers", "remove", "ann")
    assert site.json("reviewers", "list") == []
    assert [(each["action"], each["subject"]) for each in site.json("trail")] == [
        ("removed a reviewer", "ann"),
        ("set a reviewer's password", "ann"),
        ("added a reviewer", "ann"),
    ]


@pytest.mark.parametrize(
    ("arguments", "content", "complaint"),
    [
        (["add", "ann"], b"", "this one has 0"),
        (["add", "ann"], b"short", "12 to 256"),
        (["add", "ann"], b"annannannann1", "too easy"),
        (["add", "ann"], b"not UTF-8: \xff\xfe here", "cannot be typed"),
        (["add", "<ann>"], PASSWORD, "cannot be a reviewer's name"),
        (["password", "bob"], PASSWORD, "no reviewer 'bob'"),
        (["remove", "bob"], "", "no reviewer 'bob'"),
    ],
)
def test_bad_input_is_refused(site, arguments, content, complaint):
    with pytest.raises(NodeError, match=complaint):
        piped(site, content, *arguments)


def test_adding_a_name_again_keeps_the_account(store):
    account = Accounts(store).add("ann", PASSWORD)
    with pytest.raises(NodeError, match="already"):
        Accounts(store).add("Ann", "another long password")
    assert Accounts(store).all() == [account]
    assert account.hashed.startswith("$argon2id$v=19$m=65536,")


def test_a_restore_brings_back_no_removed_account_and_no_old_password(site, tmp_path):
    for name in ("ann", "bob", "cat"):
        piped(site, PASSWORD, "add", name)
    site.cli("backup", tmp_path / "before")
    site.cli("reviewers", "remove", "ann")
    site.cli("reviewers", "password", "bob", "--generate")
    site.cli("restore", tmp_path / "before")
    assert [line["name"] for line in site.json("reviewers", "list")] == ["cat"]


def test_a_session_ends_when_idle_and_after_twelve_hours(store):
    accounts = Accounts(store)
    sessions = Sessions(accounts, idle_seconds=1800)
    token = sessions.begin(accounts.add("ann", PASSWORD), 0)
    assert sessions.find(token, 1800) is None
    sessions.find(token, 1799).used = 12 * 3600 - 10
    assert [bool(sessions.find(token, 12 * 3600 + offset)) for offset in (-1, 0)] == [True, False]


@pytest.fixture
def door(store, monkeypatch):
    """Without the hash, which would take most of a minute here."""
    Accounts(store).add("ann", PASSWORD)
    monkeypatch.setattr(
        "node.web.login_throttle.is_password_of", lambda account, password: account and password == PASSWORD
    )
    return LoginThrottle(Accounts(store))


@pytest.mark.parametrize("name", ["ann", "nobody"])
def test_each_wrong_password_after_the_fifth_doubles_the_wait_from_any_address(door, name):
    now, waits = 0, []
    for number in range(5):
        door.admit(name, "wrong", f"address {number}", now)
    for _ in range(8):
        with pytest.raises(TooSoon) as soon:
            door.admit(name, PASSWORD, "another", now)
        waits.append(soon.value.seconds)
        now += waits[-1]
        assert door.admit(name.upper(), "wrong", "another", now) is None
    assert waits == [15, 30, 60, 120, 240, 480, 900, 900]


def test_a_new_password_lets_a_reviewer_back_in_at_once(door, store):
    for _ in range(5):
        door.admit("ann", "wrong", "here", 0)
    with pytest.raises(TooSoon):
        door.admit("ann", PASSWORD, "here", 0)
    Accounts(store).set_password("ann", PASSWORD)
    assert door.admit("ann", PASSWORD, "here", 0).name == "ann"


def test_an_address_that_tries_many_names_is_slowed_and_no_other(door):
    for number in range(30):
        door.admit(f"name{number}", "wrong", "there", 0)
    with pytest.raises(TooSoon):
        door.admit("ann", PASSWORD, "there", 0)
    assert door.admit("ann", PASSWORD, "here", 0)
