"""On the rows that the parser was developed on, so that a change which loses ground is seen."""

from tests.benchmarks.reports import f1, findings_tally, negation_tally
from tests.support import needs


def test_findings_agree_with_open_is_coding_and_negation_with_negexs():
    needs.data("reports")
    assert f1(findings_tally(0)["all"]) > 0.93
    assert f1(negation_tally(0)) > 0.96
