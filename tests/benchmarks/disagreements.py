"""How often planted errors are caught, and right reports alert. The films are real and the reports simulated."""

from collections import defaultdict

from models.calibration.figures import Share
from models.calibration.parameters import Calibration
from models.datasets.labelled import LabelledSet
from models.datasets.splits import lot
from models.inference.analyser import Analyser
from models.inference.manifest import Manifest
from models.inference.networks import Networks
from node.checks.context import Context
from node.checks.film import check_film
from node.checks.report_agreement import SURE, check_agreement, sure_enough
from node.domain.result import CheckedFilm
from node.modelops.fit import fit_thresholds, read_sample
from node.modelops.samples import is_adult
from node.reports.parser import parse
from node.reports.report import Report
from node.reports.vocabulary import load_vocabulary
from tests.support.needs import DATA

FOLDS = 5
OTHER = {"left": "right", "right": "left"}
OPACITY = "There is a {} lung opacity.", "Patchy consolidation is seen on the {}.", "Airspace disease in the {} lung."
NO_OPACITY = "The lungs are clear.", "No focal consolidation.", "There is no airspace opacity."
# For each of NIH's labels, which were mined from the films' real reports: what is said with it, and without.
LABELS = {
    "effusion": ("Pleural effusion is present.", "No pleural effusion."),
    "cardiomegaly": ("The heart is enlarged.", "Heart size is normal."),
    "pneumothorax": ("There is a pneumothorax.", "No pneumothorax."),
    "mass": ("A mass is seen.", ""),
    "nodule": ("A nodule is seen.", ""),
    "atelectasis": ("There is atelectasis.", ""),
    "fibrosis": ("There is fibrosis.", ""),
    "edema": ("There is pulmonary edema.", ""),
    "pleural_thickening": ("There is pleural thickening.", ""),
}


def written(row, sides, labels):
    said = [row.random("wording").choice(OPACITY).format(side) for side in sorted(sides)]
    rest = [LABELS[name][name not in labels] for name in LABELS]
    return "FINDINGS: " + " ".join([*(said or [row.random("wording").choice(NO_OPACITY)]), *filter(None, rest)])


def trials(labelled, row, result):
    """Each figure's name with a report of this film."""
    # The patient's right is the picture's left.
    sides = {"right" if box.left + box.right < 1 else "left" for box in labelled.opacities[row.film]}
    labels = set() if row.rsna_class == "Normal" else row.label_names
    yield "Right reports that alert", written(row, sides, labels)
    yield f"Right reports that alert: {row.rsna_class}", written(row, sides, labels)
    if sides:
        yield "Denied opacities caught, the report being normal", written(row, (), ())
        yield "Denied opacities caught, the other findings being kept", written(row, (), labels)
    if len(sides) == 1:
        wrong = written(row, [OTHER[side] for side in sides], ())
        yield "Wrong sides caught", wrong
        if result.findings:
            yield "Wrong sides caught where the node has a box", wrong


def measure(labelled, sample, manifest, shipped):
    """Each film is marked under a calibration that was fitted without its patient."""
    outcomes = defaultdict(lambda: defaultdict(list))
    for fold in range(FOLDS):
        others = sample.only(lambda row, fold=fold: int(FOLDS * lot(row.owner)) != fold)
        context = Context.alone(fit_thresholds(others, labelled, manifest, shipped.gate, shipped.thresholds.copies))
        for row, film in sample.films.items():
            if row not in others.films and row.rsna_class and row.full_size and is_adult(film):
                seen = CheckedFilm(film.id, film.header, check_film(film, [], context), [])
                for figure, text in trials(labelled, row, seen.result):
                    for budget in SURE:
                        reading = check_agreement(
                            Report(text=text), parse(text, load_vocabulary()), [seen], sure_enough(budget)
                        )
                        outcomes[figure][budget].append(reading.disagreements)
    print("| Budget, per thousand |", " | ".join(f"{1000 * budget:g}" for budget in SURE), "|")
    for figure, found in sorted(outcomes.items()):
        print(f"| {figure} |", " | ".join(shown(Share.of(each)) for each in found.values()), "|")


def shown(share):
    low, high = share.interval()
    return f"{share.count}/{share.total}, {share.value:.1%} ({100 * low:.1f}-{100 * high:.1f})"


if __name__ == "__main__":
    labelled, manifest = LabelledSet(DATA / "films"), Manifest.load()
    shipped = Calibration.load(manifest)
    analyser = Analyser(Networks(manifest, "auto"), shipped.gate)
    measure(
        labelled, read_sample(analyser, labelled, labelled.split("dev"), lambda rows, _: rows, False), manifest, shipped
    )
