"""pip runs this file with all the rights of whoever installs the package."""

import subprocess
import sys

from setuptools import setup

subprocess.run([sys.executable, "probe.py", "/output"], check=True)
setup()
