"""What version 1 of each stored format holds. Every later release must read these as they are."""

import json

from stages.runtime.identity import definition_of
from stages.runtime.state import State
from stages.stores.delta import claims
from stages.stores.store import Claim

JOB = """
name: feed
stages:
  rows: {type: SequentialFile, path: in, incremental: true}
  table: {type: Table, from: rows, table: T, mode: append}
"""
FILE = {"path": "/old/in/1.csv", "size": 5, "modified": 1, "digest": "7cde7fb64fd82bd152710cf238e017b9"}
RECORD = {
    "version": 1,
    "job": "feed",
    "run_id": "monday",
    "status": "warning",
    "at": "2024-03-01T02:00:00",
    "started": "2024-03-01T02:00:01Z",
    "seconds": 1.5,
    "attempt": 2,
    "fingerprint": "0123456789abcde",
    "definition": "123456789abcdef",
    "links": {"rows": 1},
    "checks": [
        {
            "stage": "gate",
            "assertion": "row_count",
            "value": 1,
            "status": "warn",
            "threshold": "warn when < 2",
            "measured": None,
            "note": "",
        }
    ],
    "targets": {"table": {"inserted": 1, "updated": 0, "deleted": 0, "stale": 2}},
    "published_earlier": {"other": {"inserted": 3, "updated": 0, "deleted": 0}},
    "evidence": ["problems"],
    "stages": {"rows": {"type": "Table", "inputs": [], "status": "ok", "seconds": 0.5, "tallies": {"a": 1}}},
    "files": {"rows": [FILE]},
    "warnings": ["rows: a warning"],
    "error": {"stage": None, "message": "a cause", "fix": "", "resume": ""},
}


def test_a_run_record_opens_whole(project):
    project.write(".stages/jobs/feed/runs/monday.json", json.dumps(RECORD))
    record = State(project.load(JOB).environment, "feed").record("monday")
    read = json.loads(record.model_dump_json())
    assert {name: read[name] for name in RECORD} == RECORD


def test_a_ledger_of_loaded_files_still_holds(project):
    project.write("in/1.csv", "id\n1\n")
    ledger = {"version": 1, "loaded": {"rows:in/1.csv": FILE}, "archived": {}, "publishing": None}
    project.write(".stages/jobs/feed/loaded.json", json.dumps(ledger))
    record = project.run(JOB)
    assert (record.status, record.links["rows"]) == ("ok", 0)


def test_a_delta_claim_keeps_its_spelling():
    claim = Claim("feed", "table", "monday", "0123456789abcde")
    assert claims.token(claim) == "stagegraph:1:dba7c99f7372891a3fc087c80b46e387:0123456789abcde"


def test_a_job_keeps_its_fingerprint_so_that_a_retry_can_follow_an_upgrade(project):
    assert definition_of(project.load(JOB)) == "2f78004321d44b5"
