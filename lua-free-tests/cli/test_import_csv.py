"""`sale import` of a spreadsheet's CSV, and times that name a zone."""
import pytest

from harness.cli import ExitCode, expect_failure, run_json

HEADER = "sale,starts,currency,price,stock,item\r\n"
CLEAN = ('sale,title,starts,currency,item,stock,price,hidden\n'
         'csv-a,"跑鞋, ""Aurora""",2030-07-01 10:00 Europe/Berlin,EUR,EU 42,120,99.50,true\n'
         'csv-b,,2030-07-01T08:00Z,EUR,,5,7,\n'
         'csv-a,,,EUR,EU 43,80,101,\n')
GERMAN_EXCEL = ('\ufeffsep=;\r\nSale;Title;Starts;Currency;Item;Stock;Price;Hidden;\r\n'
                'csv-a;"跑鞋, ""Aurora""";2030-07-01 10:00 Europe/Berlin;EUR;EU 42;120;99,5;TRUE;\r\n'
                ';;;;;;;;\r\n'
                'csv-b;;2030-07-01T08:00Z;EUR;;5.0;7;;\r\n'
                'csv-a ;;;EUR;EU 43;80;101;TRUE;')


def preview_import(env, content):
    return run_json(env, "sale", "import", "--dry-run", env.write_file("sales.csv", content))


@pytest.mark.parametrize("content", [CLEAN, GERMAN_EXCEL], ids=["clean", "german excel"])
def test_rows_become_the_items_of_their_sales(env, content):
    assert [(sale["title"], sale["starts_at"], sale["hidden"],
             [(item["item"], item["stock"], item["price"]) for item in sale["items"]])
            for sale in preview_import(env, content)] == [
        ('跑鞋, "Aurora"', "2030-07-01T08:00:00.000Z", True,
         [("EU 42", 120, 9950), ("EU 43", 80, 10100)]),
        ("csv-b", "2030-07-01T08:00:00.000Z", False, [("default", 5, 700)])]


def test_a_zone_gives_the_offset_of_that_date(env):
    times = {"2030-01-01 10:00 Europe/Berlin": "2030-01-01T09:00",
             "2030-03-31 03:00 Europe/Berlin": "2030-03-31T01:00",
             "2030-10-27 03:00 Europe/Berlin": "2030-10-27T02:00",
             "2050-07-01T10:00:00 America/New_York": "2050-07-01T14:00",
             "2030-11-11 00:00 Asia/Kathmandu": "2030-11-10T18:15",
             "2030-11-11 20:00 UTC": "2030-11-11T20:00", "2030-11-11 21:00 Z": "2030-11-11T21:00"}
    rows = "".join(f"csv-{index},{time},USD,1,1\n" for index, time in enumerate(times))
    assert [sale["starts_at"][:16] for sale in preview_import(env, HEADER + rows)] == list(
        times.values())


CASES = {
    "skipped": ("a,2030-03-31 02:30 Europe/Berlin,USD,1,1", "daylight saving skips it"),
    "repeated": ("a,2030-10-27 02:00 Europe/Berlin,USD,1,1", "daylight saving repeats it"),
    "half hour": ("a,2030-04-07 01:45 Australia/Lord_Howe,USD,1,1", "repeats it"),
    "unknown zone": ("a,2030-07-01 10:00 Europe/Berlim,USD,1,1", "name of a time zone"),
    "abbreviation": ("a,2030-07-01 10:00 CST,USD,1,1", "name of a time zone"),
    "two zones": ("a,2030-07-01 10:00Z Asia/Tokyo,USD,1,1", "both a UTC offset and a zone"),
    "local date": ("a,7/1/2030 10:00,USD,1,1", 'row 2: starts: "7/1/2030 10:00" is not a date'),
    "item": ("a,now,USD,1,1,S\r\n\r\na,,,1,x,M", 'row 4: item: "x" is not a whole number'),
    "conflict": ("a,now,USD,1,1,S\na,now,EUR,1,1,M", 'row 3: currency: "EUR" differs'),
    "duplicate": ("a,now,USD,1,1\na,now,USD,1,1", "is also in row 2"),
    "no sale": (",now,USD,1,1", "row 2: sale: is required"),
    "comma": ('a,now,USD,"1,50",1', "has a comma"),
    "extra cell": ("a,now,USD,1,1,S,x", "column 7"),
    "quote": ('a,"now,USD,1,1', "quotation mark"),
    "gbk": ("a,now,USD,1,1,跑鞋", 'save the file as "CSV UTF-8"'),
    "1001 items": ("a,now,USD,1,1,S\n" * 1001, "row 1002: a sale has at most 1000 items"),
    "no rows": ("", "has no sales"),
}


@pytest.mark.parametrize("rows, message", CASES.values(), ids=CASES)
def test_an_error_has_a_row_and_a_cause(env, rows, message):
    path = env.write_file("sales.csv", (HEADER + rows).encode("gbk"))
    assert message in expect_failure(env, ExitCode.USAGE, "sale", "import", path)


def test_an_unknown_or_repeated_header_is_an_error(env):
    for header, message in (("sale,stok", "did you mean stock?"), ("sale,Sale", "given twice")):
        assert message in expect_failure(env, ExitCode.USAGE, "sale", "import", "-", input=header)
