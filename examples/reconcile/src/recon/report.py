"""Compares the books, reference by reference."""

import csv
from typing import NamedTuple

from recon.books import Totals
from recon.money import format_cents


class Line(NamedTuple):
    reference: str
    ledger: int
    bank: int

    @property
    def difference(self) -> int:
        return self.ledger - self.bank


def reconcile(ledger: Totals, bank: Totals) -> list[Line]:
    references = sorted(ledger.keys() | bank.keys())
    return [Line(name, ledger.get(name, 0), bank.get(name, 0)) for name in references]


def write_report(path: str, lines: list[Line]) -> None:
    with open(path, "w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["reference", "ledger", "bank", "difference", "status"])
        for line in lines:
            amounts = map(format_cents, (line.ledger, line.bank, line.difference))
            writer.writerow([line.reference, *amounts, "mismatch" if line.difference else "ok"])
