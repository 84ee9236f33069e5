"""Every feature at a small size and a large one: as a whole process, from Python, and beside a peer."""

import importlib
import json
import os
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

from common import KNOWGRAFT, header, measured, parser, row, timed

HERE = Path(__file__).resolve()


def function_of(command):
    import knowgraft

    return getattr(knowgraft, command.replace(" ", "_"))


def command_line(command, arguments, options):
    spread = [each for argument in arguments for each in (argument if isinstance(argument, list) else [argument])]
    named = [each for name, value in options.items() for each in (f"--{name.replace('_', '-')}", value)]
    return [*KNOWGRAFT, *command.split(), *spread, *named, "--json"]


def fresh(folder, call):
    """A folder to run in, with a copy of what the call changes. Its cache has only the converted model, by default."""
    shutil.rmtree(work := Path(folder, "work"), ignore_errors=True)
    shutil.copytree(call["start"], work) if call.get("start") else work.mkdir()
    os.environ["KNOWGRAFT_CACHE"] = call.get("cache") or str(work / "cache")
    if not call.get("cache"):
        shutil.copytree(Path(folder, "converted"), work / "cache/models")
    os.chdir(work)


def in_python(folder, calls):
    """Runs in a process of its own. The first call is made once before, so that importing is not counted."""
    seconds = []
    for call in [calls[0], *calls]:
        fresh(folder, call)
        job = partial(function_of(call["command"]), *call["arguments"], **call["options"])
        seconds.append(timed(job, keep_cache=True)[0])
    found = {"seconds": seconds[1:]}
    if peer := calls[0].get("peer"):
        job = getattr(importlib.import_module("peers"), peer)(*calls[0]["arguments"], **calls[0]["options"])
        found["peer"] = timed(job)[0]
    print("\n" + json.dumps(found))


def time_feature(name, feature, inputs, folder):
    unit, sizes, make, peer = feature
    calls = []
    for size in sizes:
        own, options, more = make(inputs, size)
        calls.append({"command": name.partition(",")[0], "arguments": own, "options": options, "peer": peer, **more})
    processes = []
    for call in calls:
        fresh(folder, call)
        processes.append(measured(command_line(call["command"], call["arguments"], call["options"]))[:2])
    os.chdir(folder)
    Path("calls.json").write_text(json.dumps(calls, default=str))
    found = json.loads(measured([sys.executable, HERE, "--calls", folder])[2].strip().rpartition("\n")[2])
    (seconds, peaks), ours = zip(*processes, strict=True), found["seconds"]
    row(
        name,
        f"{' / '.join(f'{size:,}' for size in sizes)} {unit}",
        " / ".join(f"{each:.1f}" for each in seconds),
        " / ".join(f"{each:.2f}" for each in ours),
        " / ".join(f"{each:,.0f}" for each in peaks),
        f"{peer.replace('_', '-')}: {found['peer']:.2f} ({found['peer'] / ours[0]:.1f}x)" if peer else "",
    )


def convert_model(folder):
    import knowgraft

    os.environ["KNOWGRAFT_CACHE"] = str(folder / "cache")
    knowgraft.hypernyms(["dog"], ["animal"])
    knowgraft.embed("dog")
    shutil.copytree(folder / "cache/models", folder / "converted")


def main():
    from features import FEATURES, Inputs

    arguments = parser(__doc__)
    arguments.add_argument("features", nargs="*", default=list(FEATURES), help="by default, all")
    arguments.add_argument("--seed", type=int, default=1, help="of the inputs; the code was profiled on those of 0")
    given, failed = arguments.parse_args(), []
    header("feature", "size", "command, s", "Python, s", "peak MB", "peer at the small size, s")
    with tempfile.TemporaryDirectory() as folder:
        inputs = Inputs(given.data.resolve(), Path(folder), given.seed)
        convert_model(Path(folder))
        for name in given.features:
            try:
                time_feature(name, FEATURES[name], inputs, folder)
            except (Exception, SystemExit) as error:  # the other features are still worth their time
                failed.append(f"{name}: {error!r}")
    if failed:
        raise SystemExit("\n".join(failed))


if __name__ == "__main__":
    if sys.argv[1:2] == ["--calls"]:
        in_python(sys.argv[2], json.loads(Path(sys.argv[2], "calls.json").read_text()))
    else:
        main()
