import numpy as np
import pytest

from sktransport._messages import InputError
from sktransport.samples.columns import Labels
from sktransport.samples.text import check_categories


def check(*levels, declared=False):
    check_categories(Labels(np.arange(200) % len(levels), levels, declared), "Column 'x'")


@pytest.mark.parametrize(
    "levels",
    [
        ("08:30", "13:05"),
        ("1:15", "9:30", "10:45"),
        ("1:02:03", "0:59:59.5"),
        ("25:10", "31:42"),
        ("1:30 PM", "9:00am"),
        ("01JAN2020:08:30:00", "02JAN2020:09:00:00"),
        ("Mar 5, 2020", "April 12, 2021"),
    ],
)
def test_times_and_dates_written_as_text_are_refused_unless_declared_categories(levels):
    with pytest.raises(InputError, match="dates or times"):
        check(*levels)
    assert check(*levels, declared=True) is None


@pytest.mark.parametrize(
    "levels",
    [
        ("1:10", "1:20", "1:40", "1:160"),
        ("50:50", "70:30"),
        ("1:1", "2:1"),
        ("08:00-16:00", "16:00-24:00"),
        ("AA", "Aa", "aa"),
    ],
)
def test_titres_ratios_shifts_and_genotypes_are_categories(levels):
    assert check(*levels) is None


@pytest.mark.parametrize(
    ("levels", "arguments"),
    [(("1.5", "2.5", "?"), ("na_values",)), (("1,5", "2,5"), ("decimal", "thousands"))],
)
def test_the_remedies_for_numbers_stored_as_text_are_marked(levels, arguments):
    with pytest.raises(InputError, match="stored as text") as caught:
        check(*levels)
    assert caught.value.arguments == arguments
