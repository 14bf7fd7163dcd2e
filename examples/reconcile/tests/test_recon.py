import os
import tempfile
import unittest

from recon.books import read_bank, read_ledger
from recon.money import format_cents, parse_cents
from recon.report import reconcile


class MoneyTest(unittest.TestCase):
    def test_reads_amounts(self):
        self.assertEqual(parse_cents("19.99"), 1999)
        self.assertEqual(parse_cents("1,204.5"), 120450)
        self.assertEqual(parse_cents("7"), 700)

    def test_reads_refunds(self):
        self.assertEqual(parse_cents("-40.00"), -4000)

    def test_refuses_a_decimal_comma(self):
        self.assertRaises(ValueError, parse_cents, "19,99")

    def test_writes_amounts(self):
        self.assertEqual(format_cents(120450), "1204.50")
        self.assertEqual(format_cents(-5), "-0.05")


class BooksTest(unittest.TestCase):
    def save(self, text):
        descriptor, path = tempfile.mkstemp()
        self.addCleanup(os.remove, path)
        with open(descriptor, "wb") as file:
            file.write(text.encode())
        return path

    def test_adds_up_instalments(self):
        path = self.save("reference,amount\nA,10.25\nA,4.75\n")
        self.assertEqual(read_ledger(path), {"A": 1500})

    def test_reads_what_a_spreadsheet_saves(self):
        path = self.save("\ufeffReference;Debit;Credit\r\nA;;10.25\r\nB;3.00;\r\n;;\r\n")
        self.assertEqual(read_bank(path), {"A": 1025, "B": -300})

    def test_names_a_missing_column(self):
        with self.assertRaisesRegex(ValueError, "amount"):
            read_ledger(self.save("reference,total\nA,1\n"))


class ReconcileTest(unittest.TestCase):
    def test_finds_differences_on_either_side(self):
        lines = reconcile({"A": 100, "B": 250}, {"A": 100, "C": 75})
        self.assertEqual([line.difference for line in lines], [0, 250, -75])
