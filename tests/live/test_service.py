"""The systemd unit, and a cgroup whose members come and go."""

import contextlib
import json
import os
import re
import shlex
import signal
from pathlib import Path

import pytest
from harness import ROOT, WEIR, Program, events, recording, run, started, wait_until, weir
from napping import ask, napping, parts, watching

pytestmark = [pytest.mark.live, pytest.mark.host]

UNIT = ROOT / "packaging/weir@.service"
BURNER = Program("burner.c")


def remove(cgroup):
    wait_until(lambda: "populated 0" in (cgroup / "cgroup.events").read_text())
    cgroup.rmdir()


@pytest.fixture
def cgroup():
    """Where systemd would put a service, of a name that none has."""
    root = run("findmnt", "-nft", "cgroup2", "-o", "TARGET").stdout.strip()
    path = Path(root) / f"system.slice/weir-test-{os.getpid()}.service"
    with contextlib.ExitStack() as cleanup:
        if not path.parent.exists():
            path.parent.mkdir()
            cleanup.callback(run, "rmdir", path.parent, status=None)
        path.mkdir()
        cleanup.callback(remove, path)
        yield path


def test_a_process_that_joins_a_cgroup_later_has_its_names(cgroup):
    with started(BURNER, 200000, "wait") as joiner:
        assert joiner.stdout.readline() == "ready\n"
        with recording("-G", cgroup, "-F", 500, "-g") as recorder:
            (cgroup / "cgroup.procs").write_text(str(joiner.pid))
            print(file=joiner.stdin, flush=True)
            wait_until(lambda: len(events()) > 20)
            recorder.send_signal(signal.SIGINT)
            assert recorder.wait() == 0
    assert {event["comm"] for event in events()} == {"burner"}
    assert "inner" in {event["stack"][0]["symbol"] for event in events()}


def test_systemd_accepts_the_unit():
    Path("weir@.service").write_text(UNIT.read_text().replace("/usr/bin/weir", str(WEIR)))
    result = run("systemd-analyze", "verify", "--man=no", "./weir@nginx.service")
    assert result.stdout + result.stderr == ""


def command_of_unit(name, options):
    """With the unit's capabilities and no others. The last of them only where it is needed."""
    needed, paranoid = re.findall(r"^CapabilityBoundingSet=(.*)", UNIT.read_text(), re.M)
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        needed += f" {paranoid}"
    capabilities = needed.lower().replace("cap_", "+").split()
    (line,) = re.findall(r"^ExecStart=(.*)", UNIT.read_text(), re.M)
    line = line.replace("%i", name).replace("$WEIR_OPTIONS", options)
    bounds = ",".join(["-all", *capabilities])
    return ("setpriv", "--no-new-privs", "--bounding-set", bounds, WEIR, *shlex.split(line)[1:])


def test_the_units_command_follows_a_restart(cgroup):
    asked, descriptors = 0, []
    with watching(*command_of_unit(cgroup.stem, "-v --json --switch-output=signal")) as watcher:
        for restart in range(4):
            if restart:
                remove(cgroup)
                cgroup.mkdir()
                wait_until(lambda: Path("err").read_text().count("was made anew") == restart)
            with napping(cgroup) as server:
                asked += ask(server, 100, 3)
                watcher.send_signal(signal.SIGUSR2)
                wait_until(lambda: Path("out").read_text().count("\n") > restart)
            links = run("ls", "-l", f"/proc/{watcher.pid}/fd", status=None).stdout
            descriptors.append(links.count("perf_event"))
    assert descriptors[1] == descriptors[3]
    answers = [json.loads(line) for line in Path("out").read_text().splitlines()]
    assert [answer["file"] for answer in answers] == [part.name for part in parts()]
    assert sum(answer["windows"][0]["count"] for answer in answers) == asked
    assert all("take_nap" in answer["finding"] for answer in answers[:4])
    whole = json.loads(weir("report", "--json", "-i", *parts()).stdout)
    assert whole["windows"][0]["count"] == sum(part["count"] for part in whole["parts"]) == asked
    assert all(part["slow"] >= 3 for part in whole["parts"][:4])
    assert "Over time" in weir("report", "-i", *parts()).stdout
