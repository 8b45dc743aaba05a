"""Install kohlab outside the checkout, then serve the dashboard and fit every example.

    python tests/installation/check.py                    the wheel, on this Python's libraries
    python tests/installation/check.py --fresh [--git] [--python PATH]

`--fresh` lets pip fetch every library from the bounds in pyproject.toml alone. `--git` installs the
last commit from a Git URL in place of a wheel of the work tree.
"""

import argparse
import json
import os
import socket
import subprocess
import sys
import sysconfig
import tempfile
import time
import urllib.request
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PACKAGES = ("engine/kohlab", "dashboard/kohlab_dashboard", "assets/kohlab_examples")


def output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def install(options):
    output_of(options.python, "-m", "venv", "env")
    python, source = Path("env/bin/python").absolute(), f"git+{ROOT.as_uri()}"
    if not options.git:
        output_of(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", ROOT)
        source = next(Path().glob("kohlab-*.whl"))
    output_of(
        python, "-m", "pip", "install", "--quiet", source, *["--no-deps"] * (not options.fresh)
    )
    if not options.fresh:
        # Its own, since TFP needs the distutils that setuptools hooks in at start-up.
        output_of(python, "-m", "pip", "install", "-q", "--no-warn-conflicts", "setuptools")
        # A folder named in a .pth file lends its libraries, but not its editable kohlab.
        own = output_of(python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))")
        Path(own, "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    for package in (Path(folder).name for folder in PACKAGES):
        home = output_of(python, "-c", f"import {package}; print({package}.__file__)")
        assert Path(home).resolve().is_relative_to(Path.cwd()), f"{package} came from {home}"
    # Style sheets and tables are needed only later, so their absence would go unseen.
    installed = Path(home).parents[1]
    for name in output_of("git", "-C", ROOT, "ls-files", *PACKAGES).splitlines():
        assert (installed / name.partition("/")[2]).exists(), f"{name} was not installed"
    return python


def serve(kohlab):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [kohlab, "serve", "--port", str(port), "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert str(port) in server.stdout.readline(), "the server did not start"
            with urllib.request.urlopen(f"http://127.0.0.1:{port}/", timeout=120) as page:
                assert b"<title>kohlab" in page.read(), "the page is not the dashboard"
        finally:
            server.kill()
    print("served the dashboard", flush=True)


def fit_examples(python, kohlab, chosen):
    names = output_of(python, "-c", "import kohlab_examples; print(*kohlab_examples.names())")
    for name in chosen or names.split():
        began = time.monotonic()
        output_of(kohlab, "fit", name, "--out", f"runs/{name}")
        summary = json.loads(output_of(kohlab, "summary", f"runs/{name}", "--json"))
        assert summary["status"] == "converged", name
        print(f"fitted {name} in {time.monotonic() - began:.0f} s", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fresh", action="store_true")
    parser.add_argument("--git", action="store_true")
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--example", action="append", help="fit this one, not all")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="kohlab-installation-") as scratch:
        os.chdir(scratch)
        os.environ["KOHLAB_HOME"] = str(Path("home").absolute())
        os.environ.pop("PYTHONPATH", None)
        python = install(options)
        serve(python.with_name("kohlab"))
        fit_examples(python, python.with_name("kohlab"), options.example)


if __name__ == "__main__":
    main()
