from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pytest
import timejoin

NOON = datetime(2026, 3, 1, 12, 0, 5)
SECOND_HALF_PAST_TWO = datetime(2026, 10, 25, 1, 30, tzinfo=timezone.utc)

# Each value with the one that its cell has, and the cell's format.
CELLS = [
    (pa.array([123456789012345]), 123456789012345, "0"),
    (pa.array([1234567890123456]), "1234567890123456", "@"),
    (pa.array([2**64 - 1], pa.uint64()), "18446744073709551615", "@"),
    (pa.array([Decimal("-12.50")]), -12.5, "0.00"),
    (pa.array([Decimal("1.5")], pa.decimal128(38, 18)), 1.5, "General"),
    (pa.array([Decimal("1234567890.1234567")]), "1234567890.1234567", "@"),
    (pa.array([0.1], pa.float32()), 0.1, "General"),
    (pa.array([1 / 3]), 1 / 3, "General"),
    (pa.array([float("-inf")]), "-inf", "@"),
    (pa.array([True]), True, "General"),
    (pa.array([None], pa.int64()), None, "General"),
    (pa.array(["00123"]), "00123", "@"),
    (pa.array(["=1+1"]), "=1+1", "@"),
    (pa.array(["@SUM(A1) <&> é\n"]).dictionary_encode(), "@SUM(A1) <&> é\n", "@"),
    (pa.array([[1, 2]]), "[1, 2]", "@"),
    (pa.array([date(2026, 3, 1)]), datetime(2026, 3, 1), "yyyy-mm-dd"),
    (pa.array([date(1900, 3, 1)]), datetime(1900, 3, 1), "yyyy-mm-dd"),
    (pa.array([date(9999, 12, 31)]), datetime(9999, 12, 31), "yyyy-mm-dd"),
    (pa.array([date(1899, 1, 1)]), "1899-01-01", "@"),
    (pa.array([NOON]), NOON, "yyyy-mm-dd hh:mm:ss"),
    (
        pa.array([NOON.replace(microsecond=250_000)]),
        NOON.replace(microsecond=250_000),
        "yyyy-mm-dd hh:mm:ss.000",
    ),
    (pa.array([NOON], pa.timestamp("s", "UTC")), NOON, 'yyyy-mm-dd hh:mm:ss" UTC"'),
    (
        pa.array([SECOND_HALF_PAST_TWO], pa.timestamp("s", "Europe/Berlin")),
        datetime(2026, 10, 25, 2, 30),
        'yyyy-mm-dd hh:mm:ss" +01:00"',
    ),
    (pa.array([time(8, 30)]), time(8, 30), "hh:mm:ss"),
    (pa.array([timedelta(seconds=-1.5)]), -1.5, "General"),
]


@pytest.fixture
def sheet(tmp_path):
    table = pa.table({f"=c{place}": values for place, (values, _, _) in enumerate(CELLS)})
    timejoin.run("SELECT * FROM t", output=str(tmp_path / "report.xlsx"), t=table)
    return openpyxl.load_workbook(tmp_path / "report.xlsx").active


def test_each_value_gets_a_cell_of_its_type_or_else_its_text(sheet):
    cells = [(cell.value, type(cell.value), cell.number_format) for cell in sheet[2]]
    assert cells == [(value, type(value), shown) for _, value, shown in CELLS]
    assert all(cell.data_type != "f" for row in sheet for cell in row)


def test_the_header_is_frozen_and_has_filters(sheet):
    assert (sheet["A1"].value, sheet["A1"].font.bold) == ("=c0", True)
    assert (sheet.freeze_panes, sheet.auto_filter.ref) == ("A2", sheet.dimensions)
    assert sheet.column_dimensions["A"].width > len("123456789012345")
