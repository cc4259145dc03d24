from datetime import datetime, timedelta

from hypothesis import given
from hypothesis import strategies as st

from node.checks.record import Entry, choose_priors, in_order
from node.domain.film import Header


def entry(arrival_order, study, hours=None, timed=True):
    acquired = None if hours is None else datetime(2024, 1, 1) + timedelta(hours=hours)
    header = Header(
        sop_instance_uid=str(arrival_order),
        study_instance_uid=str(study),
        patient_id="P",
        acquired=acquired,
        timed=timed,
    )
    return Entry(arrival_order, header, arrival_order)


def ids(subject, *others):
    return [each.id for each in choose_priors(subject, in_order([subject, *others]))]


@given(st.lists(st.integers(0, 8), min_size=1, max_size=14), st.randoms())
def test_priors_are_the_latest_five_earlier_studies_whatever_the_order_of_arrival(studies, random):
    ranks = random.sample(range(1, len(studies) + 1), len(studies))
    record = in_order(
        entry(arrival_order, study, hours=30 * study) for arrival_order, study in zip(ranks, studies, strict=True)
    )
    for subject in record:
        own = int(subject.header.study_instance_uid)
        chosen = [int(each.header.study_instance_uid) for each in choose_priors(subject, record)]
        earlier = sorted({study for study in studies if study < own}, reverse=True)[:5]
        assert chosen == earlier if earlier else set(chosen) <= {own}


def test_undated_films_go_by_arrival():
    first, second, third = entry(1, "a"), entry(2, "b", hours=0), entry(3, "c")
    assert (ids(first, second, third), ids(second, first, third), sorted(ids(third, first, second))) == (
        [],
        [1],
        [1, 2],
    )


def test_a_day_without_a_time_goes_by_arrival():
    assert ids(entry(2, "b", hours=0, timed=False), entry(1, "a", hours=9)) == [1]


def test_two_films_of_a_first_study_are_checked_against_each_other():
    first, second = entry(1, "a", hours=0), entry(2, "a", hours=0)
    assert (ids(first, second), ids(second, first)) == ([], [1])
