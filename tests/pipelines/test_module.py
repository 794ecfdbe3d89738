"""The Python module, against the program that COUNTERFOIL_BIN names."""

import tempfile
import unittest
from datetime import date
from decimal import Decimal
from pathlib import Path

import counterfoil
from counterfoil import Status

TASK = """
goal = "Double each number."
vars = { most = "10", strict = "false" }
inputs.key = "id"
constraints = {}
escalation = {}
done_when.output.twice = "decimal(item.n) * 2"
done_when.checks.small = "decimal(item.n) <= decimal(vars.most) && !bool(vars.strict)"
finally = [{ name = "all", set.total = "sum(items.map(it, it.twice))" }]
"""
ROWS = [{"id": "-a", "n": Decimal("1.50"), "day": date(2026, 1, 2)}, {"id": "é", "n": 20}]


class Module(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.task, self.store = Path(folder.name, "my task.toml"), Path(folder.name, "store")
        self.task.write_text(TASK)

    def test_results_and_the_report_are_objects(self):
        run = counterfoil.run(self.task, items=ROWS, vars={"strict": False}, store=self.store)
        first, second = run.results()
        self.assertEqual((first.key, first.status), ("-a", Status.VERIFIED))
        self.assertEqual((first.output, first.row["day"]), ({"twice": "3.00"}, "2026-01-02"))
        self.assertEqual((second.status, second.output), (Status.NEEDS_HUMAN, {"twice": None}))
        self.assertEqual((run.report.success, run.report.finally_.state), (False, "waiting"))
        self.assertEqual(counterfoil.open_run(store=self.store).report.items.needs_human, 1)

    def test_a_run_goes_on_from_another(self):
        first = counterfoil.run(self.task, items=ROWS, store=self.store)
        self.assertFalse(first.retry().report.success)
        second = counterfoil.run(self.task, items=iter(ROWS), vars={"most": 20}, from_run=first)
        self.assertEqual([item.carried_from for item in second.results()], [first.id, None])
        self.assertEqual(second.report.finally_.output, {"total": "43.00"})
        self.assertTrue(second.report.success)

    def test_a_run_that_stopped_early_is_resumed(self):
        run = counterfoil.run(self.task, items=ROWS, store=self.store, args=["--limit", "1"])
        self.assertEqual((run.report.state, run.resume().report.state), ("interrupted", "finished"))

    def test_check_and_dry_run(self):
        info = counterfoil.check(self.task, items=ROWS)
        self.assertEqual((info.items, info.outputs, info.finally_), (2, ["twice"], ["all"]))
        shown = counterfoil.dry_run("prices", items=["http://127.0.0.1:9/a"], store=self.store)
        self.assertIn("GET", shown.actions["http://127.0.0.1:9/a"][0])
        self.assertFalse(self.store.exists())

    def test_single_values_arrive_as_they_are(self):
        self.task.write_text(TASK.replace("item.n", "size(item.id)"))
        values = ["Zoë", '5" nail', "a,b"]
        run = counterfoil.run(self.task, items=values, store=self.store)
        self.assertEqual([item.key for item in run.results()], values)
        url = "http://127.0.0.1:9/café?q=größe"
        shown = counterfoil.dry_run("prices", items=[url], store=self.store)
        self.assertEqual(list(shown.actions), [url])

    def test_a_refusal_names_its_cause(self):
        for arguments, words in [
            ({"items": [{"id": 1}]}, 'no column "n"'),
            ({"items": []}, "no rows"),
            ({"items": ROWS, "vars": {"mots": 1}}, "no variable `mots`"),
            ({"items": ROWS, "args": ["--nonsense"]}, "--nonsense"),
            ({"items": ROWS, "args": ["--store=other"]}, "use store="),
            ({"items": ROWS, "args": ["--dry-run"]}, "use dry_run"),
            ({"items": [{"title": "Lamp", "tags": ["red"]}]}, 'no column "id"'),
            ({"items": [{"id": 1, "n": Decimal("NaN")}]}, "give None"),
        ]:
            with self.assertRaisesRegex(counterfoil.Refused, words):
                counterfoil.run(self.task, store=self.store, **arguments)

    def test_what_is_no_list_of_rows_is_refused(self):
        for items in [{"id": [1]}, [{"id": 1, "n": float("nan")}], [{"id": 1, "n": object()}]]:
            with self.assertRaises(counterfoil.Refused):
                counterfoil.run(self.task, items=items, store=self.store)
        self.assertFalse(self.store.exists())
