"""Tables as people save them give the clean file's sums, or a message. Never other sums."""

import random
from decimal import Decimal

import pytest

from daemon.test_inspect import ask
from support.archives import tar

HEADER = "date,who,amount\n"
BODY = '2024-03-01,Zoë,"1,204.50"\n2024-03-02,Al,-62.45\n2024-03-03,Zoë,0.10\n'
CLEAN = HEADER + BODY
GERMAN = "date;who;amount\n01.03.2024;Zoë;1.204,50\n02.03.2024;Al;-62,45\n03.03.2024;Zoë;0,10\n"


def table(daemon, content, **query):
    saved = content.encode() if isinstance(content, str) else content
    return ask(daemon, tar(("t.csv", saved)), table="t.csv", **query)


def sums(response):
    answer = response.ok().json()
    return answer["rows"], [column["sum"] for column in answer["columns"] if column["sum"]]


# The file, and the words of the note that says what was done about it.
SAVED = {
    "clean": (CLEAN, None),
    "bom": (CLEAN.encode("utf-8-sig"), None),
    "utf-16": (CLEAN.encode("utf-16"), None),
    "utf-16 without a mark": (CLEAN.encode("utf-16-be"), None),
    "latin-1": (CLEAN.encode("latin-1"), "Windows-1252"),
    "crlf": (CLEAN.replace("\n", "\r\n"), None),
    "cr": (CLEAN.replace("\n", "\r").rstrip(), None),
    "semicolons and decimal commas": (GERMAN, None),
    "tabs": (GERMAN.replace(";", "\t").encode("utf-16"), None),
    "spaces in thousands": (GERMAN.replace("1.204", "1\u00a0204"), None),
    "accounting": (CLEAN.replace("-62.45", "($62.45)").replace('"1,', '"$1,'), None),
    "sep": ("\ufeffsep=;\n" + GERMAN, None),
    "spaces": (CLEAN.replace(",Z", " , Z").replace(',"', ', "'), None),
    "empty rows": ("\n" + HEADER + ",,\n" + BODY.replace("\n", "\n\n  \n") + ",,\n", None),
    "empty column": (CLEAN.replace("\n", ",\n"), None),
    "trailing delimiters": (HEADER + BODY.replace("\n", ",\n"), None),
    "quote in a value": (CLEAN.replace("2024-03-02", '5" disk'), None),
    "line break in a value": (CLEAN.replace("2024-03-02", '"a\n\n""b"",c"'), None),
    "title": ('"Ledger" for March, 2024\n\n' + GERMAN, "header is line 3"),
    "padded title": ("Ledger,,\n2024,,\n,,\n" + CLEAN, "header is line 4"),
    "export details": ("Account,12345\nExported,today\n" + CLEAN, "header is line 3"),
    "group names": ("Entry,,Money\n" + CLEAN, "header is line 2"),
    "units": (HEADER + ",,-\n" + BODY, "line 2 is left out"),
    "repeated header": (CLEAN.replace("-62.45\n", "-62.45\n" + HEADER), "line 4 is left out"),
    "total": (CLEAN + ',TOTAL:,"1,142.15"\n', "line 5 is left out"),
    "german total": (GERMAN + "Summe;;1.142,15\n\n", "line 5 is left out"),
    "subtotals": (
        CLEAN.replace("-62.45\n", "-62.45\nTotal of week 1,,1142.05\n") + "Grand total,,1142.15\n",
        "line 4 is left out",
    ),
}


@pytest.mark.parametrize("name", SAVED)
def test_gives_the_clean_files_result(daemon, name):
    content, note = SAVED[name]
    answer = table(daemon, content, group_by="WHO").ok().json()
    assert answer["rows"] == 3
    assert [(column["name"], column["sum"]) for column in answer["columns"]] == [
        ("date", None),
        ("who", None),
        ("amount", "1142.15"),
    ]
    assert answer["groups"] == [
        {"key": "Al", "rows": 1, "sums": {"amount": "-62.45"}},
        {"key": "Zoë", "rows": 2, "sums": {"amount": "1204.60"}},
    ]
    assert note in answer["notes"][0] if note else answer["notes"] == []


# The file, the words of its refusal, its option, and for each value the rows and sums.
DOUBTS = {
    "thousands or decimals": (
        "a;n\nx;1,204\ny;2\n",
        "'1,204' on line 2 could be 1204 or 1.204",
        "decimal",
        {"point": (2, ["1206"]), "comma": (2, ["3.204"])},
    ),
    "two delimiters": (
        "a;n, EUR\nx;1,50\ny;2,25\n",
        "comma and semicolon",
        "delimiter",
        {"semicolon": (2, ["3.75"]), ",": (2, ["75"])},
    ),
    "no header": ("x,1.5\ny,2\n", "line 1", "header_line", {0: (2, ["3.5"]), 1: (1, ["2"])}),
    "one column of decimal commas": ("n\n1,5\n2,5\n", "line 2", "header_line", {1: (2, ["4.0"])}),
    "two headers": ("Bank,Main\n\na,n\nx,1\n", "line 1 or line 3", "header_line", {3: (1, ["1"])}),
    "total that is wrong": (
        CLEAN + "Total,,5\n",
        "line 5",
        "total_rows",
        {"skip": (3, ["1142.15"]), "keep": (4, ["1147.15"])},
    ),
    "total without a label": (
        CLEAN + ",,1142.15\n",
        "line 5",
        "total_rows",
        {"skip": (3, ["1142.15"]), "keep": (4, ["2284.30"])},
    ),
    "rounded total": (CLEAN + ",,1142\n", "line 5", "total_rows", {"skip": (3, ["1142.15"])}),
    "total above a footer": (
        CLEAN + ",Yhteensä,1142.15\nPage 1,,\n",
        "line 5",
        "total_rows",
        {"skip": (4, ["1142.15"])},
    ),
    "total in another language": (
        "a,n\nw,1\nx,2\ny,4\nz,8\nYhteensä,15\n",
        "line 6",
        "total_rows",
        {"skip": (4, ["15"])},
    ),
    "total of which one column is wrong": (
        "a,n,m\nx,1,10\ny,1,20\nTotal,2,99\n",
        "line 4",
        "total_rows",
        {"skip": (2, ["2", "30"])},
    ),
    "dates beside thousands": (
        "date;n\n01.03;1.200\n02.03;2.500\n",
        "1.200",
        "decimal",
        {"point": (2, ["3.06", "3.700"])},
    ),
    "short row": (
        CLEAN + "Page 1\n",
        "line 5 has only 1 of 3",
        "short_rows",
        {"skip": (3, ["1142.15"]), "keep": (4, ["1142.15"])},
    ),
}


@pytest.mark.parametrize("name", DOUBTS)
def test_a_doubt_is_named_with_the_option_that_settles_it(daemon, name):
    content, words, option, results = DOUBTS[name]
    table(daemon, content).assert_error(400, "invalid", words, "--" + option.replace("_", "-"))
    for value, result in results.items():
        assert sums(table(daemon, content, **{option: value})) == result


@pytest.mark.parametrize(
    ("content", "result"),
    [
        ("n\n1,204.50\n2\n3\n", (3, ["1209.50"])),
        ("a,2023,2024\nx,1,2\n", (1, ["1", "2"])),
        (",n\n0,5\n1,7\n", (2, ["1", "12"])),
        ("a,n,n\nx,1,2\n", (1, ["1", "2"])),
        ("a,n\nx,1\ny,2\nz,3\n", (3, ["6"])),
        ("a,n\nShell,1\nTotal Energies,5\nBP,7\n", (3, ["13"])),
        ("a;n;m\nx;1,204;0,5\n", (1, ["1.204", "0.5"])),
        ("a,n\nx,n/a\ny,2\n", (2, ["2"])),
        ("a,n\n", (0, [])),
    ],
)
def test_ordinary_tables_need_no_option(daemon, content, result):
    assert sums(table(daemon, content)) == result


@pytest.mark.parametrize("value", ["#DIV/0!", "about 3", "€3", "3%", "3,5"])
def test_a_mixed_column_has_no_sum_and_says_why(daemon, value):
    answer = table(daemon, f"a;n;m\nx;$1.5;1\ny;{value};2\n", group_by="a").ok().json()
    _, mixed, plain = answer["columns"]
    assert (mixed["type"], mixed["sum"], plain["sum"]) == ("mixed", None, "3")
    assert f"'{value}' on line 3" in mixed["problem"]
    assert answer["groups"][0]["sums"] == {"m": "1"}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (CLEAN + "d,x,1,204.50\n", "line 5 has 4 fields"),
        ("a,debit,credit\nx,1,\ny,2,\nz,1,040.00,\n", "line 4 has 4 fields"),
        (CLEAN + 'd,"x,1\nd,y,2\n', "line 5 never closes"),
        (CLEAN + 'd,"x,1\nd,"y",2\n', "line 6 has text after a closing quote"),
        ("", "empty"),
    ],
)
def test_a_broken_table_is_refused(daemon, content, words):
    table(daemon, content).assert_error(400, "invalid", "'t.csv'", words)


def test_a_long_table_agrees_with_pythons_decimals(daemon):
    """Its decimal mark shows only in its last row, far past the lines that give the layout."""
    numbers = random.Random(1)
    rows = [(f"k{i % 7}", Decimal(numbers.randrange(1000, 999_999)) / 1000) for i in range(50_000)]
    lines = [f"{key};{value:.3f}" for key, value in rows] + ["k0;0.0000000000000000000001"]
    content = "\n".join(["key;n", *lines]).replace(".", ",")
    answer = table(daemon, content, group_by="key", limit=5).ok().json()
    total = sum(value for _, value in rows)
    assert answer["columns"][1]["sum"] == f"{total:.3f}0000000000000000001"
    assert (len(answer["groups"]), answer["groups_left_out"]) == (5, 2)
    assert Decimal(answer["groups"][3]["sums"]["n"]) == sum(n for key, n in rows if key == "k3")


def test_the_command_shows_notes_and_missing_sums(daemon, project):
    (project / "t.csv").write_text("a,n,m\nx,1,2\ny,oops,3\nTotal,,5\n")
    done = daemon.cli("inspect", project, "--table", "t.csv")
    assert "2 rows" in done.text and "no sum: 'oops' on line 3" in done.text
    assert done.stderr == b"bulkhead: line 4 is left out: it is a total\n"
    wrong = daemon.cli("inspect", project, "--table", "t.csv", "--group-by", "b")
    wrong.assert_refused("no column is named 'b'", "a, n, m")


@pytest.mark.parametrize("row", ["Total Q1,83", "All,82"])
def test_a_row_in_the_middle_that_may_be_a_total_is_never_counted_in_silence(daemon, row):
    content = f"a,n\nw,10\nx,25\ny,40\nz,7\n{row}\nlast,20\n"
    assert "line 6 is counted" in table(daemon, content).ok().json()["notes"][0]
    assert sums(table(daemon, content, total_rows="skip")) == (5, ["102"])
