"""Reads the two CSV exports into a total for each payment reference."""

import csv
from collections.abc import Iterator

from recon.money import parse_cents

Totals = dict[str, int]


def read_ledger(path: str) -> Totals:
    """The ledger has one signed amount: a refund is negative."""
    totals: Totals = {}
    for reference, (amount,) in _rows(path, "reference", "amount"):
        totals[reference] = totals.get(reference, 0) + amount
    return totals


def read_bank(path: str) -> Totals:
    """The statement has a column for money in and one for money out."""
    totals: Totals = {}
    for reference, (credit, debit) in _rows(path, "reference", "credit", "debit"):
        totals[reference] = totals.get(reference, 0) + credit - debit
    return totals


def _rows(path: str, *columns: str) -> Iterator[tuple[str, list[int]]]:
    """Each payment's reference, and its amounts in cents."""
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
        for row in reader:
            if not "".join(row).strip():
                continue
            if len(row) != len(header):
                raise ValueError(f"{path}, line {reader.line_num}: expected {len(header)} fields")
            reference, *amounts = (row[position].strip() for position in positions)
            try:
                if reference.lower() in ("", "total"):
                    raise ValueError("this row is no payment; remove it")
                yield reference, [parse_cents(amount or "0") for amount in amounts]
            except ValueError as error:
                raise ValueError(f"{path}, line {reader.line_num}: {error}") from None
