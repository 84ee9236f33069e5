"""Build the sdist, and the wheel from it. Install that in a new environment outside the checkout, and use it.

With --git, install from this repository's git URL instead. With --model NAME, the demo uses that model from the Hub.
"""

import argparse
import json
import os
import subprocess
import sys
import sysconfig
import tempfile
import venv
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# Without --model, a tiny one with random weights stands in, so that the check needs no Hub.
TINY = f"import sys; sys.path.append({str(ROOT / 'tests')!r}); import speakers; speakers.save_speaker(*sys.argv[1:])"
FACTS = "subject,relation,object\nAda,born in,Rome\nTom,born in,Oslo\n"


def run(*command: object, **options: object) -> str:
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def built(folder: Path) -> str:
    run(sys.executable, "-m", "build", "--outdir", folder, ROOT, stderr=subprocess.STDOUT)
    (wheel,) = folder.glob("*.whl")
    source = {
        file.relative_to(ROOT / "src").as_posix() for file in (ROOT / "src").rglob("*.*") if file.suffix != ".pyc"
    }
    if missing := source - set(zipfile.ZipFile(wheel).namelist()):
        raise SystemExit(f"The wheel lacks {sorted(missing)}.")
    return wheel.as_uri()


def share_torch(packages: Path) -> None:
    """With its CUDA libraries it is several GB, so the new environment links to this one's, and to transformers."""
    for pattern in ("torch*", "functorch", "triton*", "nvidia*", "cuda*", "transformers*"):
        for installed in Path(sysconfig.get_path("purelib")).glob(pattern):
            (packages / installed.name).symlink_to(installed)


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--git", action="store_true")
    arguments.add_argument("--model")
    given = arguments.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(folder := Path(scratch))
        os.environ["KNOWGRAFT_CACHE"] = str(folder / "cache")
        address = f"git+{ROOT.as_uri()}" if given.git else built(folder / "dist")
        venv.create("env")
        share_torch(next(folder.glob("env/lib/*/site-packages")))
        python, command = (folder / "env/bin" / name for name in ("python", "knowgraft"))
        install = [sys.executable, "-m", "pip", "--python", python, "install", "--quiet", "--no-compile"]
        install += ["--constraint", ROOT / "constraints.txt"]
        run(*install, address)
        run(python, "-c", TINY, "encoder", "bert", "wordpiece")
        run(python, "-c", TINY, "causal", "gpt2", "bpe")
        demo = [command, "demo", "--model", given.model or "encoder", "--json"]
        print("demo:", json.loads(run(*demo, "--report", "demo.html"))["after"]["All"])
        os.environ["HF_HUB_OFFLINE"] = "1"
        Path("facts.csv").write_text(FACTS)
        Path("words.txt").write_text("2 2\nAda 1 0\nRome 0 1\n")
        print(
            "memory:", json.loads(run(command, "memory", "add", "store", "words.txt", "-m", "causal", "--json"))["keys"]
        )
        run(*install, "knowgraft[adapter,static]")
        teach = [command, "teach", "facts", "facts.csv", "-m", "encoder", "--steps", 2, "--limit", 2, "--json", "--out"]
        print("adapter:", json.loads(run(*teach, "adapted", "--adapter"))["steps"])
        print(
            "word vectors:", json.loads(run(*teach, "aligned", "--method", "align", "--vectors", "words.txt"))["method"]
        )
        run(python, "-c", "import model2vec")


if __name__ == "__main__":
    main()
