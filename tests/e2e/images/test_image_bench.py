"""The `images` scenario of `bulkhead bench`, with its small image: its shape, never its figures."""

import json
import os
import subprocess

from support import DEADLINE, PROGRAMS


def test_the_import_races_umoci(tmp_path):
    printed = subprocess.check_output(
        [PROGRAMS / "bulkhead", "bench", "--only", "images", "--runs", "1", "--json"],
        env=os.environ | {"TMPDIR": str(tmp_path)},
        timeout=DEADLINE,
    )
    scenario = json.loads(printed)["scenarios"]["images"]
    assert scenario["conditions"] == {"image": "32 MiB"}
    runs = {name: figures["runs"] for name, figures in scenario["contenders"].items()}
    assert runs == {"small": 1, "large": 1, "import": 1, "umoci": 1}
    start, speed, memory = scenario["targets"]
    assert (start["name"], speed["name"]) == ("large against small", "import against umoci")
    assert start["value"] > 0 and speed["value"] > 0
    assert memory["under"] == 128
    assert not list(tmp_path.iterdir())
