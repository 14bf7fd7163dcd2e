"""The `recon` command."""

import argparse
import sys

from recon.books import read_bank, read_ledger
from recon.money import format_cents
from recon.report import reconcile, write_report

EXIT_BAD_INPUT = 2
EXIT_UNBALANCED = 3


def main() -> int:
    parser = argparse.ArgumentParser(prog="recon", description="Reconcile a ledger with a bank.")
    parser.add_argument("ledger", nargs="?", default="data/ledger.csv")
    parser.add_argument("bank", nargs="?", default="data/bank.csv")
    parser.add_argument("--report", default="/output/report.csv")
    arguments = parser.parse_args()

    try:
        lines = reconcile(read_ledger(arguments.ledger), read_bank(arguments.bank))
        write_report(arguments.report, lines)
    except (OSError, ValueError) as error:
        print(f"recon: {error}", file=sys.stderr)
        return EXIT_BAD_INPUT

    differences = [line.difference for line in lines if line.difference]
    if not differences:
        print(f"All {len(lines)} references match.")
        return 0
    print(
        f"{len(differences)} of {len(lines)} references do not match: "
        f"the ledger is off by {format_cents(sum(differences))}."
    )
    return EXIT_UNBALANCED
