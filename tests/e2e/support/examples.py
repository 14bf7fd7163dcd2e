import json
import subprocess

from support import CHECKOUT, DEADLINE
from support.cli import flags


def run_example(runner, name, output):
    """Runs an example's own script, which must succeed, and returns its job's result."""
    result = output.with_suffix(".json")
    options = flags(**runner.defaults, output=output, result=result)
    script = CHECKOUT / "examples" / name / "run"
    subprocess.run([script, *options], env=runner.daemon.environment, timeout=DEADLINE, check=True)
    return json.loads(result.read_bytes())
