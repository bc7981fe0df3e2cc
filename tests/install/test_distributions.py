"""Installs genoframe as a user would, each time into a new environment outside the checkout."""

import json
import os
import platform
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow
ROOT = Path(__file__).resolve().parents[2]


def run(*arguments, cwd, status=0, path=os.environ["PATH"]):
    environment = os.environ | {"PATH": str(path)}
    done = subprocess.run(list(map(str, arguments)), cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == status, done.stdout[-2000:] + done.stderr[-2000:]
    return done


@pytest.fixture
def source(tmp_path):
    """The working tree without build products, as a repository of its own."""
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).stdout.split("\0"):
        if (ROOT / name).is_file():
            (tmp_path / "source" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, tmp_path / "source" / name)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Snapshot"]):
        run("git", *identity, *arguments, cwd=tmp_path / "source")
    return tmp_path / "source"


def demo_from(requirement, folder, *options, **where):
    run(sys.executable, "-m", "venv", "env", cwd=folder)
    run(folder / "env/bin/pip", "install", "--no-compile", *options, requirement, cwd=folder, **where)
    run(folder / "env/bin/genoframe", "plugins", cwd=folder, **where)
    return json.loads(run(folder / "env/bin/genoframe", "demo", "--json", cwd=folder, **where).stdout)


def test_the_demo_runs_from_a_wheel_built_from_the_sdist(source, tmp_path):
    pytest.importorskip("build")
    # With no option, build makes the sdist and then the wheel from that.
    run(sys.executable, "-m", "build", source, "--outdir", "dist", cwd=tmp_path)
    (wheel,) = tmp_path.glob("dist/*.whl")
    with zipfile.ZipFile(wheel) as archive:
        names = set(archive.namelist())
    assert {"genoframe/py.typed", "genoframe_plugins/py.typed", "genoframe/summary.schema.json"} <= names
    modules = {f"genoframe_{file.relative_to(source).as_posix()}" for file in source.glob("plugins/**/*.py*")}
    assert modules <= names
    assert sum(name.endswith(".so") for name in names) == len(list(ROOT.glob("ext/*.pyx")))
    if sys.platform == "linux":
        # auditwheel gives the tag only if the kernels need no other library, and no newer glibc.
        tag, path = f"manylinux_2_28_{platform.machine()}", f"{Path(sys.executable).parent}{os.pathsep}/usr/bin"
        run(sys.executable, "-m", "auditwheel", "repair", "--plat", tag, wheel, cwd=tmp_path, path=path)
        (wheel,) = tmp_path.glob("wheelhouse/*manylinux*.whl")
    # With only the environment on PATH, there is no compiler.
    summary = demo_from(wheel, tmp_path, "--only-binary", ":all:", path=tmp_path / "env/bin")
    assert summary["metrics"]["mcc"] >= 0.7

    (tmp_path / "calls.vcf").write_text(
        "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\ts\n"
    )
    refusal = run(tmp_path / "env/bin/genoframe", "inspect", "calls.vcf", cwd=tmp_path, status=2)
    assert 'pip install "genoframe[vcf]"' in refusal.stderr


def test_the_demo_runs_from_a_git_address(source, tmp_path):
    assert demo_from(f"git+{source.as_uri()}", tmp_path)["metrics"]["mcc"] >= 0.7
