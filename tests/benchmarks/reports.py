"""The parser and the ranking on real reports. They were developed on the even rows, and are measured on the odd."""

import csv
import statistics
import sys
import time
from collections import Counter

from models.indications.fit import FITS, best_of, common_findings, cross_validated, figures, fit_predictor
from models.training.indications import NETWORK_FITS
from node.checks.report_agreement import check_agreement
from node.domain.film import Header
from node.domain.result import CheckedFilm, Identity, Result
from node.records.report_files import Row
from node.reports.indications import examples_of
from node.reports.parser import parse
from node.reports.scope import ABSENT, PRESENT, UNCERTAIN, scopes_of
from node.reports.sentences import sentences_of
from node.reports.vocabulary import load_vocabulary
from tests.support.needs import DATA

# Open-i's terms, each with any qualifier that it needs.
CODES = {
    "opacity": ["Opacity", "Airspace Disease", "Infiltrate", "Consolidation"],
    "effusion": ["Pleural Effusion", "Hydropneumothorax", "Hemothorax", "Hemopneumothorax"],
    "cardiomegaly": ["Cardiomegaly", "Cardiac Shadow/enlarged"],
    "atelectasis": ["Pulmonary Atelectasis"],
    "pneumothorax": ["Pneumothorax", "Hydropneumothorax", "Hemopneumothorax"],
    "mass": ["Nodule", "Mass"],
}


def open_i(parity, folder=DATA / "reports"):
    """Each report with its coded findings."""
    with (folder / "indiana_reports.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if int(row["uid"]) % 2 == parity]
    for row in rows:
        terms = [f"{term.strip()}/" for term in row["MeSH"].split(";")]
        coded = {name for name in CODES for code in CODES[name] for term in terms if term.startswith(f"{code}/")}
        yield Row.model_validate(row | {"patient_id": row["uid"]}).report(), coded


def findings_tally(parity, positive=(PRESENT, UNCERTAIN)):
    """For each finding, how often each pair of coded and parsed came up."""
    tally = {name: Counter() for name in CODES}
    for report, coded in open_i(parity):
        found = parse(report.text, load_vocabulary()).findings
        for name in CODES:
            tally[name][name in coded, found.get(name) in positive] += 1
    return tally | {"all": sum(tally.values(), Counter())}


def negation_tally(parity):
    tally, vocabulary = Counter(), load_vocabulary()
    for line in (DATA / "reports" / "negex_sentences.txt").read_text("utf-8").splitlines():
        number, _, concept, text, truth, *_ = (" ".join(cell.split()) for cell in line.split("\t"))
        if int(number) % 2 == parity:
            start = text.find(concept.upper()) if concept.upper() in text else text.upper().find(concept.upper())
            marked = (sentence.marks(vocabulary) for sentence in sentences_of(text, vocabulary))
            scopes = (
                scope
                for marks in marked
                for mark, scope in zip(marks, scopes_of(marks), strict=True)
                if mark.start <= start < mark.end
            )
            tally[truth == "Negated", any(scope and scope.status == ABSENT for scope in scopes)] += 1
    return tally


def f1(tally):
    return 2 * tally[True, True] / (2 * tally[True, True] + tally[True, False] + tally[False, True])


def show(name, tally):
    hits, wanted = tally[True, True], tally[True, True] + tally[True, False]
    print(f"| {name} | {wanted} | {hits / (hits + tally[False, True]):.3f} | {hits / wanted:.3f} | {f1(tally):.3f} |")


def milliseconds(text):
    started = time.process_time()
    parse(text, load_vocabulary())
    return 1000 * (time.process_time() - started)


def show_speed(texts):
    times = sorted(map(milliseconds, texts))
    print(f"CPU ms a report: median {statistics.median(times):.2f}, slowest {times[-1]:.2f}")
    long = " ".join(texts).replace(":", " ") * 2
    for name, text in (("reports", long), ("one endless sentence", "no left opacity, the heart or " * 40_000)):
        print(
            f"CPU ms for 10, 100 and 1,000 kB of {name}:",
            [round(milliseconds(text[: 10**power])) for power in (4, 5, 6)],
        )


def show_ranking(parity):
    learned, judged = (
        list(examples_of((each for each, _ in open_i(half)), load_vocabulary())) for half in (1 - parity, parity)
    )
    findings, fits = common_findings(learned), FITS | NETWORK_FITS
    kept = best_of({method: cross_validated(learned, findings, method, fit) for method, fit in fits.items()})
    having = sum(bool(each.findings & set(findings)) for each in judged)
    print(f"Ranking {len(findings)} findings: {len(learned)} learned from; {having} of {len(judged)} judged have one")
    for method, fit in fits.items():
        chances = fit_predictor(learned, findings, method, fit).chances([each.request for each in judged])
        *tops, loss = figures(chances, judged, findings).values()
        print(
            f"| {method}{' (kept)' * (method == kept)} |", " | ".join(f"{top:.1%}" for top in tops), f"| {loss:.4f} |"
        )


if __name__ == "__main__":
    parity = int(sys.argv[1:] != ["even"])
    print("| | Cases | Precision | Recall | F1 |")
    for name, tally in findings_tally(parity).items():
        show(name, tally)
    show("all, with uncertain as negative", findings_tally(parity, [PRESENT])["all"])
    show("negation", negation_tally(parity))
    reports = [report for report, _ in open_i(parity)]
    parsed = [parse(report.text, load_vocabulary()) for report in reports]
    print(len(reports), "reports; unread:", dict(Counter(each.unread for each in parsed if each.unread)))
    blank = [CheckedFilm(1, Header(sop_instance_uid="1"), Result(identity=Identity(verdict="no_prior")), [])]
    alerting = sum(bool(check_agreement(*each, blank, 1).disagreements) for each in zip(reports, parsed, strict=True))
    print("Findings and impression differ in side:", alerting)
    show_speed([report.text for report in reports])
    if "even" not in sys.argv:
        show_ranking(parity)
