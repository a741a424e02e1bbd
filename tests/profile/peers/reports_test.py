"""The comparison's file, tables and chart."""

import re
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

import chart
import results
from results import Result

# As the first release saved it.
STORED = (
    "suite,case,column,library,path,microseconds\r\n"
    'sampling,"a, <b>",batch 1,floor,reads the input once,1.000\r\n'
    'sampling,"a, <b>",batch 1,llmkit,sample,10.000\r\n'
    'sampling,"a, <b>",batch 1,FlashInfer,slow,90.000\r\n'
    'sampling,"a, <b>",batch 1,FlashInfer,quick,30.000\r\n'
    'sampling,"a, <b>",batch 1,PyTorch,sort,100.000\r\n'
    'sampling,"a, <b>",batch 8,floor,reads the input once,2.000\r\n'
    'sampling,"a, <b>",batch 8,llmkit,sample,40.000\r\n'
    'sampling,"a, <b>",batch 8,FlashInfer,slow,50.000\r\n'
    'sampling,"a, <b>",batch 8,PyTorch,sort,20.000\r\n'
)
SVG = "{http://www.w3.org/2000/svg}"


class Reports(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def read(self, text):
        file = self.folder / "times.csv"
        file.write_bytes(text.encode())
        return results.read(file)

    def test_a_stored_file_is_saved_again_as_it_was(self):
        with results.new_file(self.folder, "Some GPU (80GB)") as file:
            list(results.saved(self.read(STORED), file))
        self.assertEqual((self.folder / "Some_GPU_80GB-peers-1.csv").read_bytes().decode(), STORED)

    def test_no_run_replaces_another(self):
        for text in ("first", "second"):
            with results.new_file(self.folder / "new", "GPU") as file:
                file.write(text)
        self.assertEqual([file.read_text() for file in sorted((self.folder / "new").iterdir())], ["first", "second"])

    def test_a_file_that_a_spreadsheet_saved_reads_the_same(self):
        header, rest = STORED.split("\r\n", 1)
        variants = ["\ufeff" + STORED, STORED.replace("\r\n", "\n") + "\n,,,,,\n", f"{header.upper()}\r\n{rest}"]
        variants += [re.sub(",(?! )", delimiter, STORED) for delimiter in ";\t"]
        for text in variants:
            self.assertEqual(self.read(text), self.read(STORED))

    def test_a_broken_file_is_refused_with_the_cause(self):
        broken = [("", "no column 'suite'"), (STORED.replace("path", "way"), "no column 'path'")]
        broken += [(STORED.replace("90.000", time), "FlashInfer,slow") for time in ("", "0", "nan", "inf", "x")]
        broken += [(STORED + "sampling,cut short", "cut short")]
        for text, cause in broken:
            self.assertRaisesRegex(ValueError, cause, self.read, text)

    def test_tables_have_each_peers_best_path_and_mark_a_lost_cell(self):
        self.assertEqual(
            results.tables(self.read(STORED)).splitlines()[3:],
            [
                r"| a, <b> | llmkit | **10.0** | **40.0**\* |  |",
                "|  | FlashInfer | 30.0 | 50.0 | quick; slow |",
                "|  | PyTorch | 100.0 | 20.0 | sort |",
            ],
        )

    def test_the_chart_keeps_names_as_text_and_shows_a_lost_cell(self):
        texts = [each.text for each in ElementTree.fromstring(chart.svg(self.read(STORED))).iter(f"{SVG}text")]
        for text in ("Sampling: a, <b>", "3.0 times as fast", "2.0 times as slow"):
            self.assertIn(text, texts)

    def test_the_chart_places_marks_by_the_logarithm(self):
        marks = list(ElementTree.fromstring(chart.svg(self.read(STORED))).iter(f"{SVG}g"))
        at_1, at_100, _, at_10 = (float(mark.get("transform")[10:].split()[0]) for mark in marks[4:8])
        self.assertLess(at_1, at_10)
        self.assertAlmostEqual(at_10 - at_1, at_100 - at_10, delta=0.2)

    def test_the_chart_leaves_out_a_cell_that_a_run_did_not_finish(self):
        begun = [Result("sampling", "a, <b>", "batch 64", "llmkit", "sample", 5)]
        self.assertEqual(chart.svg(self.read(STORED) + begun), chart.svg(self.read(STORED)))
        self.assertRaisesRegex(ValueError, "no cell", chart.svg, begun)


if __name__ == "__main__":
    unittest.main()
