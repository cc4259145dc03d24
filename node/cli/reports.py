"""priorcheck reports"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from node.cli.common import add_to_trail, config_of, opened, records_of
from node.cli.indications import rank
from node.cli.options import AsJson, Limit, file_argument, file_option, how_many
from node.cli.output import Columns, emit, listing, say, short, table
from node.support.errors import NodeError
from node.support.wording import counted

if TYPE_CHECKING:
    from node.reports.parser import Parsed

app = typer.Typer(no_args_is_help=True, help="Radiologists' reports.")
KINDS = "text, HL7 messages, a Structured Report, or CSV"


@app.command()
def parse(
    context: typer.Context,
    file: Annotated[Path, file_argument(f"A report: {KINDS}.")],
    vocabulary: Annotated[Path | None, file_option("Further words. By default those of --config.")] = None,
    details: Annotated[
        bool, typer.Option("--details", help="Print JSON with sides, changes and deciding words.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Show what a report asserts, with the words that decided it. Exits with 1 if a report is unread."""
    from node.reports import parser, texts
    from node.reports.vocabulary import load_vocabulary

    words = load_vocabulary(vocabulary or (config_of(context).reports.vocabulary if context.obj else None))
    if texts.kind_of(file) == "text":
        found = [texts.read_text(file)]
    else:
        from node.records.report_files import read_reports

        found = [report.text for report in read_reports([file])]
    if not found:
        raise NodeError(f"{file} holds no report that a radiologist has signed.")
    unread = []
    for number, text in enumerate(found, 1):
        parsed, name = parser.parse(text, words), f"report {number} of {file}" if found[1:] else str(file)
        if foreign := parsed.unread not in (None, parser.EMPTY):
            unread.append(f"{name} is unread: {parsed.unread}.")
        if details:
            emit(_details(parsed))
        elif as_json:
            # An empty object would pass for a report that mentions nothing.
            say("null" if foreign else json.dumps(parsed.findings))
        else:
            _show(parsed, f"\nReport {number}" if found[1:] else None)
    if unread:
        raise NodeError("\n".join([*unread[:10], "Nothing is concluded from it. See docs/parsing.md to add words."]))


def _details(parsed: "Parsed") -> dict[str, Any]:
    statements = [
        {name: getattr(each, name) for name in ("finding", "status", "side", "change", "words", "section")}
        | {"sentence": " ".join(parsed.text[slice(*each.span)].split())}
        for each in parsed.statements
    ]
    return {
        "unread": parsed.unread,
        "findings": parsed.findings,
        "statements": statements,
        "unchanged": bool(parsed.unchanged),
        "no_priors": bool(parsed.no_priors),
        "sex": parsed.sex and parsed.sex[0],
        "age": parsed.age and parsed.age[0],
    }


def _show(parsed: "Parsed", title: str | None) -> None:
    if title:
        say(title)
    line = _details(parsed)
    rows = [
        (each["finding"], each["status"], each["side"], each["change"], " ... ".join(each["words"]), each["section"])
        for each in line["statements"]
    ]
    nothing = f"Unread: {parsed.unread}." if parsed.unread else "It mentions no finding that the vocabulary knows."
    table(["Finding", "Status", "Side", "Change", "Decided by", "Section"], rows, if_empty=nothing)
    remarks = {"unchanged": "that nothing has changed", "no_priors": "that there are no priors"}
    remarks |= {name: f"that the {name} is {line[name]}" for name in ("sex", "age")}
    if said := [words for name, words in remarks.items() if line[name]]:
        say(f"It also says {', and '.join(said)}.")


@app.command("import")
def import_reports(
    context: typer.Context,
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", exists=True, help=f"Files or folders: {KINDS}.")],
) -> None:
    """Put reports into the node's store, and weigh them against its films. Their alerts send no message."""
    from node.records.report_files import reports_to_match
    from node.records.report_matching import ReportMatcher

    reports = reports_to_match(paths)
    with opened(context) as (config, store):
        matcher = ReportMatcher(records_of(config, store).films, config.reports)
        add_to_trail(store, "imported reports", counted(len(reports), "report"))
        new, matched, nameless = matcher.import_reports(reports)
    say(f"Read {counted(len(reports), 'signed report')}: {new:,} new, {matched:,} matched to a film.")
    if nameless:
        say(f"Not kept: {nameless:,} with no patient ID and no single study here. Add a patient_id column.", error=True)


@app.command("list")
def list_reports(
    context: typer.Context,
    unmatched: Annotated[bool, typer.Option("--unmatched", help="Only those that match no film.")] = False,
    limit: Limit = None,
    as_json: AsJson = False,
) -> None:
    """List the reports that have come in, the latest first, and what came of each."""
    from node.records.listing import report_line

    with opened(context) as (_, store):
        add_to_trail(store, "listed reports")
        lines = [report_line(store, each) for each in store.reports.latest(how_many(limit, as_json), unmatched)]
    columns: Columns = {
        "Received": lambda line: short(line["received"]),
        "Patient": lambda line: "\n".join(name + f" ({by})" * bool(by) for name, by in line["patient_ids"].items()),
        "Study": lambda line: "\n".join(line["accession_numbers"]) or line["study_instance_uid"],
    }
    listing(lines, as_json, {**columns, "State": "state", "Outcome": "reason"}, "No reports.")


app.command()(rank)
