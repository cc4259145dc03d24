import re
import tomllib

from node.config.loading import validate
from tests.generated_docs import pages
from tests.support.needs import ROOT

PAGES = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]


def test_the_generated_pages_say_what_the_code_does():
    assert [path.name for path, content in pages() if path.read_text() != content] == [], "run `make docs`"


def test_every_example_configuration_is_valid():
    examples = [example for page in PAGES for example in re.findall(r"```toml\n(.*?)```", page.read_text(), re.DOTALL)]
    assert len(examples) > 3
    for example in map(tomllib.loads, examples):
        pacs = {"host": "pacs.example.org", "port": 104, "ae_title": "PACS"} | example.get("pacs", {})
        assert validate(example | {"pacs": pacs}, ROOT / "example.toml")


def test_every_link_leads_somewhere_and_every_page_is_listed():
    links = {
        (page.parent / link).resolve()
        for page in PAGES
        for link in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())
    }
    assert [link for link in links if not link.exists()] == []
    assert set(PAGES[1:]) <= links
