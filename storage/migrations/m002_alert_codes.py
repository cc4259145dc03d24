"""An alert's sentences become codes with values, and each vector is marked with its own networks' versions."""

import json
import re
from typing import Any

from storage.database import Database

SQL = """
ALTER TABLE images RENAME kind TO sop_class_uid;
ALTER TABLE images RENAME rank TO arrival_order;
ALTER TABLE scores RENAME decoy TO impostor_score;
ALTER TABLE alerts RENAME told TO notified;
ALTER TABLE alerts RENAME reason TO causes;
ALTER TABLE faults RENAME reason TO cause;
ALTER TABLE facts RENAME TO node_state;
ALTER TABLE readings RENAME TO agreements;
ALTER TABLE imprints RENAME TO film_marks;
ALTER TABLE vectors RENAME TO identity_vectors;
ALTER TABLE likenesses RENAME TO retrieval_vectors;
UPDATE identity_vectors SET model = substr(model, 1, 12);
UPDATE retrieval_vectors SET model = substr(model, 14, 25);
DROP INDEX alerts_number;
CREATE INDEX alerts_number ON alerts (number, state);
CREATE TABLE rechecks (
    image INTEGER PRIMARY KEY REFERENCES images ON DELETE CASCADE,
    forced INTEGER NOT NULL,
    due_at REAL NOT NULL
)
"""
# Every sentence that 0.1.0 wrote, by its code.
SENTENCES = {
    "anatomy": "The anatomy differs from that on the patient's other films.",
    "fits_another": "The picture does not fit this patient's sex or age, and may belong to another record.",
    "copy": "The same exposure has been filed before, in another study.",
    "sex": "The header's sex ({sex}) does not fit the picture.",
    "age": "The header's age ({age}) does not fit the picture.",
    "view": "The header says {view}, but the picture looks {seen}.",
    "mirrored": "The image looks mirrored left to right. Check the side marker; it may be dextrocardia.",
    "cut_off": "The edge of the image cuts off part of {lungs}, at the {edges}.",
    "detector": "{count} of the last {total} patients' images from {source} show {mark}. Have the {part} checked.",
    "side": "The film is marked for {finding}, but the report has its {reported} on the {other_side}.",
    "denied": "The film is marked for {finding}, which the report denies.",
    "omitted": "The film is marked for {finding}, which the report leaves out.",
    "sections": "The findings have the {label} on the {above}, and the impression on the {below}.",
    "heart": "The heart looks enlarged (cardiothoracic ratio {ratio}), which the report denies.",
    "unchanged": "The report says unchanged, but {finding} is {change} since {since}.",
    "no_priors": "The report says that there is nothing to compare with, but the patient has an earlier film.",
    "report_sex": "The report gives the sex as {reported}, and the film's header as {sex}.",
    "report_age": "The report gives the age as {reported}, and the film's header as {age}.",
    "left_study": "It disagreed with the report of a study that it has since left.",
}
VALUES = {"finding": r"an? (?P<label>\w+) in the (?:(?P<side>left|right) )?\w+ zone", "count": r"\d+"}
QUOTES = r'(?: "(?P<quotes>.*?)")?(?= The | It | \d+ of the last |$) ?'


def convert(db: Database) -> None:
    for row in db.rows("SELECT id, kind, causes FROM alerts"):
        causes = json.dumps(_coded(row["kind"], row["causes"]))
        db.execute("UPDATE alerts SET causes = ? WHERE id = ?", causes, row["id"])
    for row in db.rows("SELECT id, cause FROM faults"):
        cause = json.dumps(_coded("quality", row["cause"])[0])
        db.execute("UPDATE faults SET cause = ? WHERE id = ?", cause, row["id"])
    for row in db.rows("SELECT id, result FROM images WHERE json_array_length(result, '$.alerts')"):
        result = json.loads(row["result"])
        result["alerts"] = [alert for old in result["alerts"] for alert in _coded(old["kind"], old["reason"])]
        db.execute("UPDATE images SET result = ? WHERE id = ?", json.dumps(result), row["id"])
    for row in db.rows("SELECT image, content FROM agreements WHERE json_array_length(content, '$.disagreements')"):
        agreement = json.loads(row["content"])
        for each in agreement["disagreements"]:
            each["alert"] = _coded("reading", each.pop("reason"))[0] | {"quotes": each["sentences"][:2]}
        db.execute("UPDATE agreements SET content = ? WHERE image = ?", json.dumps(agreement), row["image"])


def _coded(kind: str, text: str) -> list[dict[str, Any]]:
    """One for each sentence. Text that is none of them is kept as it is."""
    if not text:
        return []
    for code, sentence in SENTENCES.items():
        parts = re.sub(r"\\{(\w+)\\}", lambda at: f"(?P<{at[1]}>{VALUES.get(at[1], '.+?')})", re.escape(sentence))
        if found := re.match(parts + QUOTES, text, re.DOTALL):
            values = found.groupdict("")
            quotes = quoted.split('" "') if (quoted := values.pop("quotes")) else []
            first = {"kind": kind, "code": code, "values": values, "quotes": quotes}
            return [first, *_coded(kind, text[found.end() :])]
    return [{"kind": kind, "code": "text", "values": {"text": text}}]
