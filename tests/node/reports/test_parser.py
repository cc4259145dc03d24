"""The sentences are written for these tests, in the styles of several countries' radiologists."""

import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from node.reports.parser import LONGEST_TEXT, parse
from node.reports.vocabulary import load_vocabulary
from node.support.errors import ConfigError, Unreadable

SIGNS = {"+": "present", "-": "absent", "?": "uncertain"}
CASES = """
No focal consolidation, effusion, or pneumothorax. | -opacity -effusion -pneumothorax
No pneumothorax, small left effusion. | -pneumothorax +effusion
No pneumothorax or effusion, cardiomegaly. | -pneumothorax -effusion +cardiomegaly
No pneumothorax is seen, cardiomegaly noted. | -pneumothorax +cardiomegaly
There is no pneumothorax and there is a large effusion. | -pneumothorax +effusion
There is no pneumothorax and cardiomegaly is present. | -pneumothorax +cardiomegaly
No pneumothorax, but a large effusion has collected. | -pneumothorax +effusion
No pneumothorax; effusion persists. | -pneumothorax +effusion
No consolidation, left basal atelectasis. | -opacity +atelectasis
No lobar consolidation, large effusion, overt oedema or pneumothorax is seen. | -opacity -effusion -edema -pneumothorax
No consolidation, effusion, pneumothorax. | -opacity -effusion -pneumothorax
No effusion and no pneumothorax. | -effusion -pneumothorax
No right or left pleural effusion. | -effusion
No evidence of pneumothorax, effusion and consolidation. | -pneumothorax -effusion -opacity
Neither effusion nor pneumothorax is demonstrated. | -effusion -pneumothorax
No opacity concerning for pneumonia. | -opacity -pneumonia
No opacities are seen to suggest pneumonia. | -opacity -pneumonia
I do not see a pneumothorax. | -pneumothorax
I don't see any effusion. | -effusion
Pneumothorax is not seen. | -pneumothorax
Effusion and pneumothorax are absent. | -effusion -pneumothorax
Consolidation, effusion or pneumothorax is not identified. | -opacity -effusion -pneumothorax
Cardiomegaly is present and pneumothorax is not seen. | +cardiomegaly -pneumothorax
Basal atelectasis, pneumothorax not seen. | +atelectasis -pneumothorax
Left opacity, the hemidiaphragm is not seen. | +opacity
Cardiomegaly without oedema. | +cardiomegaly -edema
Negative for pneumothorax, positive for effusion. | -pneumothorax +effusion
The effusion is not large. | +effusion
No cause for the left effusion is shown. | +effusion
No abnormality other than a small effusion. | +effusion
Not only atelectasis but also an effusion. | +atelectasis +effusion
No change in the right effusion. | +effusion
No significant interval change in cardiomegaly. | +cardiomegaly
There has been no increase in the pneumothorax. | +pneumothorax
The nodule has not changed. | +mass
No right effusion. Small left effusion. | +effusion
The effusion has resolved. | -effusion
The effusion has now completely resolved. | -effusion
Interval resolution of the right pneumothorax. | -pneumothorax
Resolved pneumothorax with residual atelectasis. | -pneumothorax +atelectasis
Resolution of the effusion and new left consolidation. | -effusion +opacity
The pneumothorax has resolved and the effusion is larger. | -pneumothorax +effusion
Previously seen opacity is no longer visible. | -opacity
The opacity, which was seen in May, has cleared. | -opacity
Right effusion, now resolved. | -effusion
The effusion has not resolved. | +effusion
The effusion has almost completely resolved. | +effusion
Near-complete resolution of the consolidation. | +opacity
Follow-up is advised to confirm resolution of the consolidation. | +opacity
A nodule was not seen on the prior film. | +mass
Opacity may represent atelectasis or pneumonia. | +opacity ?atelectasis ?pneumonia
Opacity consistent with atelectasis. | +opacity +atelectasis
Atelectasis versus consolidation. | ?atelectasis ?opacity
Possible small effusion. | ?effusion
A small effusion is possible. | ?effusion
An effusion may be present. | ?effusion
Pneumothorax cannot be excluded. | ?pneumothorax
Can't rule out a small pneumothorax. | ?pneumothorax
A mass is not entirely excluded. | ?mass
Pneumothorax is excluded. | -pneumothorax
Basal atelectasis, though pneumonia cannot be ruled out. | +atelectasis ?pneumonia
It is difficult to exclude a small effusion. | ?effusion
Left basal shadowing, ?collapse. | +opacity ?atelectasis
Possible pneumonia and a moderate effusion. | ?pneumonia +effusion
The opacity is likely due to atelectasis. | +opacity ?atelectasis
No effusion is suspected. | -effusion
No definite pneumothorax. | -pneumothorax
The heart is enlarged. | +cardiomegaly
The heart is not enlarged. | -cardiomegaly
The heart may be enlarged. | ?cardiomegaly
Heart size is borderline. | ?cardiomegaly
The heart is top-normal in size. | -cardiomegaly
Moderate enlargement of the cardiac silhouette. | +cardiomegaly
No cardiac enlargement. | -cardiomegaly
The cardiothoracic ratio is increased. | +cardiomegaly
Heart size is difficult to assess, and the hila are enlarged. |
The heart and mediastinal contours are within normal limits. | -cardiomegaly
Cardiac and mediastinal silhouettes are unremarkable. | -cardiomegaly
Normal heart size with enlarged pulmonary arteries. | -cardiomegaly
Stable heart size, enlarged tortuous aorta. |
The heart is stable and the aorta is enlarged. |
The heart is stable and mildly enlarged. | +cardiomegaly
The heart is enlarged and the lungs are clear. | +cardiomegaly -opacity
The heart is not enlarged and there is a left effusion. | -cardiomegaly +effusion
Lungs and pleural spaces are clear. | -opacity -effusion
The lungs are clear of consolidation and effusion. | -opacity -effusion
The lungs are clear apart from basal atelectasis. | -opacity +atelectasis
Pericardial effusion is suspected. |
Mass effect on the trachea. Vertebral collapse. |
Left hydropneumothorax. | +effusion +pneumothorax
History of pneumothorax. No effusion. | -effusion
In this patient with a history of pneumonia, there is a new effusion. | +effusion
If there is concern for a mass, CT is advised. |
Radiographs are insensitive for small nodules. |
Pneumothorax: None. Effusion: Small, left. | -pneumothorax +effusion
Pleural effusion: No. | -effusion
Pneumothorax: No pneumothorax. | -pneumothorax
Heart: Enlarged. Pleura: No effusion. | +cardiomegaly -effusion
No consolidation, residual pneumothorax, or effusion. | -opacity -pneumothorax -effusion
The film is negative for consolidation, effusion, and pneumothorax. | -opacity -effusion -pneumothorax
There is not any effusion, mass or pneumothorax. | -effusion -mass -pneumothorax
Nothing to suggest a pneumothorax. | -pneumothorax
Pneumonia should be excluded. | ?pneumonia
Small effusions are likely present. | ?effusion
Atelectasis is favoured over pneumonia. | ?atelectasis ?pneumonia
Pneumothorax - none. Nodule: not calcified. | -pneumothorax +mass
No pneumothorax - small left effusion. | -pneumothorax +effusion
The heart is obscured by a large left effusion. | +effusion
No fluid level within the right upper lobe mass. | +mass
No opacity in the left lung or pneumothorax. | -opacity -pneumothorax
Normal lung volumes. |
NO EFFUSION. 1.5 CM NODULE. | -effusion +mass
No 1.5 cm nodule or effusion. | -mass -effusion
Lungs clear.No effusion.Cardiomegaly. | -opacity -effusion +cardiomegaly
"""
REPORT = """\
EXAMINATION: Chest, two views

CLINICAL HISTORY: 71-year-old woman with cough. Known lung mass. Evaluate for pneumothorax.

COMPARISON: None available.

FINDINGS:
There is a patchy opacity at the right base, new since the last film. There is no evidence of any pleural effusion, \
lobar collapse or pulmonary oedema on either side. The heart is not enlarged.

IMPRESSION:
1. Right lower lobe consolidation.
2. No effusion.
"""
SAID = {"opacity": "present"} | dict.fromkeys(("effusion", "atelectasis", "edema", "cardiomegaly"), "absent")


def read(text):
    return parse(text, load_vocabulary())


@pytest.mark.parametrize("case", CASES.strip().splitlines())
def test_a_sentence_is_understood(case):
    text, expected = case.split("|")
    assert read(text).findings == {each[1:]: SIGNS[each[0]] for each in expected.split()}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Left effusion and right lower lobe opacity.", [("left", None), ("right", None)]),
        ("Opacity in the right lung and a left effusion.", [("right", None), ("left", None)]),
        ("Effusion on the left with opacity on the right.", [("left", None), ("right", None)]),
        ("Right and left effusions.", [("both", None)]),
        ("Opacities in the right upper and left lower lobes.", [("both", None)]),
        ("Right middle and lower lobe consolidation.", [("right", None)]),
        ("Effusions, right greater than left.", [("both", None)]),
        ("Patchy opacity, left base.", [("left", None)]),
        ("RLL infiltrate. Lingular atelectasis.", [("right", None), ("left", None)]),
        ("A left chest tube is in place and the opacity persists.", [(None, None)]),
        ("Opacity persists, right PICC in place.", [(None, None)]),
        ("Elevated left hemidiaphragm and basal atelectasis.", [(None, None)]),
        ("Left basal opacity, probably atelectasis.", [("left", None), ("left", None)]),
        ("Right lung: small nodule.", [("right", None)]),
        ("New left effusion and stable right nodule.", [("left", "new"), ("right", "stable")]),
        ("The right effusion has increased.", [("right", "larger")]),
        ("Left effusion, slightly smaller.", [("left", "smaller")]),
        ("No change in the effusion and atelectasis.", [(None, "stable"), (None, "stable")]),
        ("Effusion, stable catheter.", [(None, None)]),
        ("The left pneumothorax has resolved.", [("left", "resolved")]),
        ("No new opacity.", [(None, None)]),
    ],
)
def test_each_finding_gets_its_own_side_and_change(text, expected):
    assert [(each.side, each.change) for each in read(text).statements] == expected


@pytest.mark.parametrize(
    "form",
    [
        str,
        str.upper,
        str.lower,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: " ".join(text.split()),
        lambda text: text.replace(":\n", "\n"),
        *(
            lambda text, width=width, case=case: "\n".join(
                textwrap.fill(line, width) for line in case(text).splitlines()
            )
            for width, case in ((28, str), (45, str), (64, str.upper), (72, str.upper), (80, str))
        ),
    ],
)
def test_the_layout_of_a_report_does_not_matter(form):
    parsed = read(form(REPORT))
    assert parsed.findings == SAID
    assert (parsed.sex[0], parsed.age[0], bool(parsed.no_priors)) == ("F", 71, True)
    assert "cough" in parsed.reason.lower()


@pytest.mark.parametrize(
    "text",
    [
        "History: pneumothorax\nNo mass\nCardiomegaly",
        "Indication: Fall. Old pneumothorax.\n\nNo mass. Cardiomegaly.\n\nConclusion: as above.",
        "History: pneumothorax. No mass. Cardiomegaly.",
        "Pneumothorax:\nMass: none\n- cardiomegaly",
        "no mass\ncardiomegaly",
    ],
)
def test_findings_need_no_heading_and_no_full_stop(text):
    assert read(text).findings == {"mass": "absent", "cardiomegaly": "present"}


def test_an_addendum_replaces_what_it_amends_wherever_it_stands():
    addendum = (
        "ADDENDUM 3 May, by the reporting radiologist:\nThere is a small effusion. The opacity is on the left.\n\n"
    )
    for text in (f"{REPORT}\n{addendum}", addendum + REPORT):
        parsed = read(text)
        assert parsed.findings == SAID | {"effusion": "present"}
        assert [each.side for each in parsed.statements if each.finding == "opacity"] == ["left"]


@pytest.mark.parametrize(
    "text",
    [
        "Kein Pneumothorax.",
        "FINDINGS: Herz normal groß. Kein Infiltrat, kein Erguss.",
        "Pas de pneumothorax. Silhouette cardiaque normale.",
        "No hay derrame pleural.",
        "No se observan infiltrados. Silueta cardiaca normal.",
        "Sem derrame pleural.",
        "Geen pneumothorax.",
        "Pola płucne bez zagęszczeń.",
        "Лёгочные поля прозрачны.",
        "两肺纹理清晰",
        "",
    ],
)
def test_another_language_is_unread_and_not_normal(text):
    parsed = read(text)
    assert parsed.unread
    assert not parsed.statements


@pytest.mark.parametrize(
    ("text", "sex", "age"),
    [
        ("Indication: 64 y/o M with cough.", "M", 64),
        ("History: 58F, fever.", "F", 58),
        ("History: This 80 year old diabetic man fell.", "M", 80),
        ("Age: 45 Sex: Female", "F", 45),
        ("History: smoker since age 15.", None, None),
        ("History: pain at a 3-year-old fracture.", None, None),
    ],
)
def test_the_patient_is_recognised(text, sex, age):
    parsed = read(f"{text}\nFindings: clear lungs.")
    assert (parsed.sex and parsed.sex[0], parsed.age and parsed.age[0]) == (sex, age)


@pytest.mark.parametrize(
    ("text", "unchanged", "no_priors"),
    [
        ("No significant interval change.", True, False),
        ("Overall, the chest is unchanged since May.", True, False),
        ("Stable appearance of the chest.", True, False),
        ("Stable cardiomegaly. The tubes are unchanged. Otherwise no change.", False, False),
        ("Stable chronic lung disease. Stable mediastinum. The left lung is stable.", False, False),
        ("No prior studies are available for comparison. Clear lungs.", False, True),
        ("Comparison: film of 3 May. No prior CT.\nFindings: Clear lungs.", False, False),
        ("Comparison: no recent films.\nFindings: Clear lungs.", False, False),
    ],
)
def test_what_is_said_of_the_whole_film(text, unchanged, no_priors):
    parsed = read(text)
    assert (bool(parsed.unchanged), bool(parsed.no_priors)) == (unchanged, no_priors)


def test_a_site_extends_the_vocabulary(tmp_path):
    own = tmp_path / "words.toml"
    own.write_text(
        '\ufeff[findings]\r\nopacity = ["veil|veiling"]\r\nscarring = ["tumor"]\n[cues]\ndenies_next = ["zero"]\n'
    )
    assert parse("Left veiling and a tumor. Zero effusion.", load_vocabulary(own)).findings == {
        "opacity": "present",
        "scarring": "present",
        "effusion": "absent",
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [("[cues]\ndenies = ['x']", "denies_next"), ("[findings]\nmass = 'lump'", "a list of phrases"), ("[", "TOML")],
)
def test_a_wrong_vocabulary_is_explained(tmp_path, content, message):
    (tmp_path / "words.toml").write_text(content)
    with pytest.raises(ConfigError, match=message):
        load_vocabulary(tmp_path / "words.toml")


def test_too_long_a_text_is_refused():
    with pytest.raises(Unreadable, match="1,000,000"):
        read("a" * (LONGEST_TEXT + 1))


PIECES = sorted({*CASES.replace(",", " , ").split(), "\n", "\n\n", ":", "(", "?", "ADDENDUM:", "History:", "İ"})


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=30).map(" ".join), max_size=8).map(" ".join))
def test_any_jumble_is_parsed_and_the_deciding_words_are_the_sentences_own(text):
    for each in read(text).statements:
        assert all(word in " ".join(text[slice(*each.span)].split()) for word in each.words)


@given(st.permutations([case.split("|")[0] for case in CASES.strip().splitlines()]))
def test_no_sentence_changes_the_meaning_of_another(sentences):
    def said(text):
        return [(each.finding, each.status, each.side, each.change) for each in read(text).statements]

    assert said(" ".join(sentences[:4])) == [each for sentence in sentences[:4] for each in said(sentence)]
