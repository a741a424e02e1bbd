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
# More cases, in which a peer lacks a cell, and a cell lacks every peer.
LATER = (
    "sampling,c,batch 1,llmkit,sample,8.000\r\n"
    "sampling,c,batch 1,vLLM,gumbel,4.000\r\n"
    "sampling,c,batch 1,SGLang,other,6.000\r\n"
    "sampling,c,batch 8,llmkit,sample,9.000\r\n"
    "sampling,d,batch 8,llmkit,sample,9.000\r\n"
    "sampling,d,batch 8,vLLM,gumbel,18.000\r\n"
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

    def test_a_file_of_the_first_release_opens_whole(self):
        stored = self.read(STORED)
        self.assertEqual(len(stored), 9)
        self.assertEqual(stored[3], Result("sampling", "a, <b>", "batch 1", "FlashInfer", "quick", 30))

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
                "|  | best peer / llmkit | 3.00 | 0.50 |  |",
            ],
        )

    def test_tables_leave_a_dash_where_there_is_no_time(self):
        self.assertEqual(
            results.tables(self.read(STORED + LATER)).splitlines()[7:],
            [
                r"| c | llmkit | **8.0**\* | **9.0** |  |",
                "|  | vLLM | 4.0 | - | gumbel |",
                "|  | SGLang | 6.0 | - | other |",
                "|  | best peer / llmkit | 0.50 | - |  |",
                "| d | llmkit | - | **9.0** |  |",
                "|  | vLLM | - | 18.0 | gumbel |",
                "|  | best peer / llmkit | - | 2.00 |  |",
            ],
        )

    def test_each_lost_cell_is_named_with_its_winner(self):
        self.assertEqual(
            results.losses(self.read(STORED + LATER)).splitlines(),
            [
                r"llmkit is faster than every peer in 2 of 4 cells with a peer. It loses these, marked \*:",
                "",
                "- sampling: a, <b>; batch 8: 40.0 against PyTorch's 20.0",
                "- sampling: c; batch 1: 8.0 against vLLM's 4.0",
            ],
        )
        self.assertNotIn("loses", results.losses(self.read(STORED)[:5]))

    def test_the_chart_adds_the_lost_cells_of_later_cases(self):
        drawn = ElementTree.fromstring(chart.svg(self.read(STORED + LATER)))
        texts = [each.text for each in drawn.iter(f"{SVG}text")]
        self.assertEqual(texts[-3:], ["Sampling: c", "batch 1", "2.0 times as slow as vLLM"])
        self.assertIn("SGLang", texts)
        self.assertNotIn("SGLang", chart.svg(self.read(STORED)))

    def test_the_chart_keeps_names_as_text_and_shows_a_lost_cell(self):
        texts = [each.text for each in ElementTree.fromstring(chart.svg(self.read(STORED))).iter(f"{SVG}text")]
        for text in ("Sampling: a, <b>", "3.0 times as fast as FlashInfer", "2.0 times as slow as PyTorch"):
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
