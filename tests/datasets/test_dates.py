"""A date means the same however it is spelt, and doubt is never settled by a guess."""

import numpy as np
import pandas as pd
import pytest

import umbel
from umbel.datasets import DataOptions, read
from umbel.errors import DataError
from umbel.graph.encoding import off_scale, sizes_in

TIMES = pd.to_datetime(["2024-02-29 00:30", "1961-12-03 12:00", "2000-01-01 18:45", None])


def numbers(graph):
    return off_scale(sizes_in(graph.features, graph.space))


def dates(*cells, like=None, **options):
    return read(pd.DataFrame({"day": cells}), DataOptions(**options), like and like.space)


def test_a_date_is_a_time_a_season_a_weekday_and_an_hour():
    expected = [[124.16, 2.94, 4, 0.5], [61.92, 12.04, 7, 12], [100, 1, 6, 18.75], [np.nan] * 4]
    np.testing.assert_allclose(numbers(dates(*TIMES)), expected, atol=0.01)


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%dT%H:%M:%S.000-05:00",
        "%Y/%m/%d %H:%M",
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %I:%M:%S %p",
        "%d.%m.%Y %H:%M",
        "%m.%d.%Y %H:%M",
        "%d-%b-%Y %H:%M",
        "%B %d, %Y %I:%M%p",
    ],
)
def test_every_spelling_gives_the_same_numbers(spelling, folder):
    frame = pd.DataFrame({"id": range(4), "day": TIMES.strftime(spelling)})
    graph = umbel.load(folder(nodes_csv=frame.to_csv(index=False)))
    np.testing.assert_equal(numbers(graph), numbers(dates(*TIMES)))


def test_a_frame_keeps_its_own_clock():
    np.testing.assert_equal(numbers(dates(*TIMES.tz_localize("Asia/Tokyo"))), numbers(dates(*TIMES)))


def test_the_order_is_shown_or_given():
    with pytest.raises(DataError, match=r"row 2: '03/04/2024'.*--dates day-first or month-first"):
        dates("01/01/2024", "03/04/2024")
    april, march = numbers(dates("2024-04-03", "2024-03-04"))
    np.testing.assert_equal(numbers(dates("03/04/2024", dates="day-first"))[0], april)
    np.testing.assert_equal(numbers(dates("03/04/2024", "03/25/2024"))[0], march)
    np.testing.assert_equal(numbers(dates("03.04.2024"))[0], april)
    np.testing.assert_equal(numbers(dates("03.04.2024", dates="month-first"))[0], march)
    with pytest.raises(DataError, match="is no date if read month-first"):
        dates("25/03/2024", dates="month-first")


@pytest.mark.parametrize(
    "cell", ["2023-02-29", "2024-13-01", "2024-01-01 25:61", "03/04/24", "45000", "soon"]
)
def test_a_cell_that_is_no_date_is_named(cell):
    for like in None, dates("2024-01-01"):
        with pytest.raises(DataError, match=f"row 3: (?=.*'{cell}').*date"):
            dates("2024-01-01", "2024-01-02", cell, like=like)


def test_a_site_model_remembers_the_order():
    days = [f"{day:02}/{month:02}/2024" for month in (2, 8) for day in range(1, 29)]
    site = pd.DataFrame({"day": days, "label": np.repeat(["winter", "summer"], 28)})
    model = umbel.adapt(umbel.aggregate([umbel.summarize(site, site="a")]), site)
    arrivals = pd.DataFrame({"day": ["02/08/2024", "08/02/2024"]})
    assert list(umbel.predict(model, arrivals).columns["prediction"]) == ["summer", "winter"]


def test_years_of_two_digits_are_pointed_out(caplog):
    assert dates("3-Apr-24", "4/3/24").space.columns == (("day", "text"),)
    assert "write each year in full" in caplog.text
