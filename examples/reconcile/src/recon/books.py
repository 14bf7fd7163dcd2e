"""Reads the two CSV exports into a total for each payment reference."""

import csv
from collections.abc import Iterator

from recon.money import parse_cents

Totals = dict[str, int]


def read_ledger(path: str) -> Totals:
    """The ledger has one signed amount: a refund is negative."""
    totals: Totals = {}
    for reference, amount in _rows(path, "reference", "amount"):
        totals[reference] = totals.get(reference, 0) + parse_cents(amount)
    return totals


def read_bank(path: str) -> Totals:
    """The statement has a column for money in and one for money out."""
    totals: Totals = {}
    for reference, credit, debit in _rows(path, "reference", "credit", "debit"):
        amount = parse_cents(credit or "0") - parse_cents(debit or "0")
        totals[reference] = totals.get(reference, 0) + amount
    return totals


def _rows(path: str, *columns: str) -> Iterator[list[str]]:
    # Spreadsheets save with a byte order mark and CRLF, and some with semicolons or tabs.
    with open(path, encoding="utf-8-sig", newline="") as file:
        delimiter = max(",;\t", key=file.readline().count)
        file.seek(0)
        reader = csv.reader(file, delimiter=delimiter)
        header = [name.strip().lower() for name in next(reader, [])]
        for column in columns:
            if column not in header:
                raise ValueError(f"{path} has no column {column!r}")
        positions = [header.index(column) for column in columns]
        for row in filter(any, reader):
            if len(row) != len(header):
                raise ValueError(f"{path}, line {reader.line_num}: expected {len(header)} fields")
            yield [row[position].strip() for position in positions]
