import json
import os
import subprocess

from support import PROGRAMS
from support.cli import finish


def test_bench_measures_the_gateway_beside_a_relay(tmp_path, net):
    command = [PROGRAMS / "bulkhead", "bench", "--only", "egress", "--runs", "1", "--json"]
    process = subprocess.Popen(
        [*net.host.prefix, *command],
        env=os.environ | {"TMPDIR": str(tmp_path)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )
    scenario = json.loads(finish(process).text)["scenarios"]["egress"]

    assert [figures["runs"] for figures in scenario["contenders"].values()] == [1, 1, 20, 20]
    speed, added, memory = scenario["targets"]
    assert (speed["at_least"], added["under"], added["unit"]) == (0.5, 1, "ms")
    assert speed["value"] > 0
    assert memory["met"]
    assert not list(tmp_path.iterdir())
