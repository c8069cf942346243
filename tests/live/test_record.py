"""`weir record` as a command: samplers, how a run ends, bad input, and what it leaves behind."""

import json
import os
import re
import signal
import stat
from pathlib import Path

import pytest
from harness import (
    WEIR,
    Program,
    Scriptlet,
    descriptor_notes,
    events,
    perf,
    private_copy,
    recording,
    run,
    started,
    wait_until,
    weir,
)

pytestmark = pytest.mark.live

BURNER = Program("burner.c")
NUMBERED = Program("numbered.c")
FLOOD = Scriptlet("tests/scriptlets/flood.c")
LSEEK = "syscalls:sys_enter_lseek"


def has_hardware_counters():
    return "yes  hardware counters" in weir("doctor").stdout


def bpf_objects(pid):
    """The ids of the programs and maps that a process holds, as bpftool asks for them."""
    return set(re.findall(r"^(prog|map)_id:\s+(\d+)", descriptor_notes(pid), re.MULTILINE))


def test_the_default_sampler_accounts_for_the_cpu_time():
    result = weir("record", "-F", 500, "-g", "--", BURNER, 400)
    fell_back = "sampling cpu-clock instead" in result.stderr
    assert fell_back != has_hardware_counters()
    samples = events("cpu-clock" if fell_back else "cycles")

    stacks = [[frame["symbol"] for frame in sample["stack"]] for sample in samples]
    assert sum(stack[0] == "inner" and "main" in stack for stack in stacks) > 0.5 * len(stacks)
    # A virtual CPU that its host holds up misses ticks, though its clock runs on.
    assert 0.2 < len(samples) / (500 * int(result.stdout) / 1e9) < 2
    assert "inner" in perf("report", "--stdio", "--no-children", "-g", "none", "-q").split("\n")[0]


def test_an_explicit_hardware_event_never_falls_back():
    result = weir("record", "-e", "cycles", "--", "true", status=None)
    if has_hardware_counters():
        assert result.returncode == 0 and "cpu-clock" not in result.stderr
    else:
        assert result.returncode == 125 and "no hardware counter" in result.stderr


def test_a_software_event_with_a_period():
    weir("record", "-e", "page-faults/period=1,name=all/,page-faults", "-c", 10, "--", BURNER, 1)
    every, tenth = events("all"), events("page-faults")
    # The first few faults come within exec, before the command is in scope.
    assert len(every) > 20 and len(tenth) - len(every) // 10 in (0, 1)
    assert {sample["period"] for sample in tenth} == {10}


@pytest.mark.host
def test_a_sampler_for_user_space_or_for_the_kernel_alone():
    copy = "dd if=/dev/zero of=/dev/null bs=64 count=300000 status=none".split()
    weir("record", "-F", "2000Hz", "-e", "cpu-clock:u,cpu-clock:k", "--", *copy)
    places = {(each["event"], int(each["stack"][0]["address"], 16) >> 63) for each in events()}
    assert places == {("cpu-clock:u", 0), ("cpu-clock:k", 1)}


@pytest.mark.host
def test_stat_counts_each_software_event():
    said = weir("stat", "--json", "-e", "page-faults,page-faults/period=1,name=all/", BURNER, 1)
    default, every = (each["count"] for each in json.loads(said.stderr)["events"])
    assert default == every > 20
    assert "cpu-clock (samples)" in weir("stat", "-e", "cpu-clock", BURNER, 1).stderr


def test_a_glob_of_tracepoints():
    weir("record", "-e", "sched:sched_process_e*", "--", "sh", "-c", "/bin/true; /bin/true")
    names = [event["event"].removeprefix("sched:sched_process_") for event in events()]
    assert names == ["exec", "exec", "exit", "exec", "exit", "exit"]


@pytest.mark.parametrize("script, status", [("exit 3", 3), ("kill -SEGV $$", 139)])
def test_the_exit_status_is_the_commands(script, status):
    weir("record", "-e", LSEEK, "--", "sh", "-c", script, status=status)


def test_a_time_limit_ends_the_command_too():
    reader, writer = os.pipe2(os.O_NONBLOCK)
    weir("record", "--for", "200ms", "-e", LSEEK, "--", "sleep", 1000, pass_fds=[writer])
    os.close(writer)
    assert os.read(reader, 1) == b""  # so nobody has the other end any more
    os.close(reader)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_run_with_a_whole_file(number):
    script = f"{NUMBERED} 7; echo ready; exec sleep 1000"
    arguments = ("record", "-e", LSEEK, "--filter", "fd == 777", "--", "sh", "-c", script)
    with started(WEIR, *arguments) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        recorder.send_signal(number)
        assert recorder.wait() == 128 + number
    assert len(perf("script").splitlines()) == 7


def test_a_command_that_inherits_an_ignored_sigint_is_ended_all_the_same():
    command = (WEIR, "record", "-e", LSEEK, "--", "sh", "-c", "echo ready; exec sleep 1000")
    with started("sh", "-c", 'trap "" INT; exec "$@"', "-", *command) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        recorder.send_signal(signal.SIGINT)
        assert recorder.wait() == 0
        assert "left running" not in recorder.stderr.read()


def test_the_previous_output_is_kept():
    Path("perf.data").write_text("earlier")
    weir("record", "-e", LSEEK, "--", "true")
    assert Path("perf.data.old").read_text() == "earlier"
    assert stat.S_IMODE(Path("perf.data").stat().st_mode) == 0o600


BAD_INPUT = [
    (["-e", "missing.c"], 125, "missing.c"),
    (["-e", "sched:sched_swich"], 125, "sched_switch"),
    (["-e", "no_such_event_at_all"], 125, "no_such_event_at_all"),
    (["-o", "/no/such/folder/perf.data"], 125, "/no/such/folder"),
    (["-p", "4194303"], 125, "there is no process 4194303"),
    (["-C", "4000"], 125, "there is no CPU 4000"),
    (["-G", "no-such-group"], 125, "there is no cgroup"),
    (["-u", "no-such-user"], 125, "there is no user"),
    (["-F", "100000000"], 125, "perf_event_max_sample_rate"),
    (["-F", "99", "-c", "9"], 125, "exclude each other"),
    (["--for", "5"], 125, "has no unit"),
    (["--filter", "fd == 1"], 125, "the probe before it"),
    (["--call-grap", "fp"], 125, "did you mean --call-graph?"),
    (["-m", "1", "--call-graph", "dwarf"], 125, "use at least -m"),
    (["--", "no-such-command"], 127, "command not found"),
    (["--", "./perf.data"], 126, "Permission denied"),
    (["--", "./no-interpreter"], 127, "interpreter"),
]


@pytest.mark.host
@pytest.mark.parametrize("arguments, status, cause", BAD_INPUT)
def test_bad_input_is_refused_before_anything_is_touched(arguments, status, cause):
    Path("perf.data").write_text("earlier")
    Path("no-interpreter").write_text("#!/no/such/shell\n")
    Path("no-interpreter").chmod(0o755)
    result = weir("record", "-q", *arguments, "touch", "ran", status=status)
    assert cause in result.stderr and len(result.stderr.splitlines()) <= 2
    assert sorted(os.listdir()) == ["no-interpreter", "perf.data"]
    assert Path("perf.data").read_text() == "earlier"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_however_it_ends_nothing_stays_and_the_process_goes_on(number):
    with started(BURNER, 50, "wait") as burner:
        assert burner.stdout.readline() == "ready\n"
        mounts = Path("/proc/self/mounts").read_text()
        probes = f"cpu-clock,{FLOOD},{BURNER}:inner"
        with recording("-e", probes, "-p", burner.pid) as recorder:
            held = bpf_objects(recorder.pid)
            recorder.send_signal(number)
            recorder.wait()
        assert {kind for kind, _ in held} == {"prog", "map"}
        for kind, number in held:
            wait_until(lambda: run("bpftool", kind, "show", "id", number, status=None).returncode)
        assert Path("/proc/self/mounts").read_text() == mounts
        assert int(burner.communicate("\n")[0]) >= 50e6


def test_the_command_gets_what_weir_was_given():
    setting = 'ulimit -Sn 40; ulimit -Sl 64; trap "" TERM CHLD; exec 7</dev/null; exec "$@"'
    status = "grep -E '^Sig(Blk|Ign)' /proc/self/status; cat /proc/self/limits"
    look = ("bash", "-c", f"{status}; ls /proc/$$/fd; env | grep -v '^_=' | sort")
    given = ("bash", "-c", setting, "-")
    assert run(*given, WEIR, "record", "-q", "--", *look).stdout == run(*given, *look).stdout


def test_low_limits_are_lifted_or_named():
    arguments = ("record", "-e", ",".join(f"{LSEEK}/name=n{i}/" for i in range(8)), NUMBERED, 3)
    run("bash", "-c", 'ulimit -Sn 32 -l 64; exec "$@"', "-", WEIR, *arguments)
    assert len([event for event in events() if event["fields"]["fd"] == 777]) == 8 * 3

    capped = ("prlimit", "--nofile=24", "setpriv", "--bounding-set=-sys_resource")
    assert "ulimit -n" in run(*capped, WEIR, *arguments, status=125).stderr


def test_the_command_can_run_unprivileged():
    script = "id -un; grep CapEff /proc/self/status"
    result = weir("record", "--run-as", "nobody", "--", "sh", "-c", script)
    assert result.stdout.split() == ["nobody", "CapEff:", "0" * 16]


@pytest.fixture
def as_nobody(tmp_path_factory):
    """Runs weir as a user without privileges, but for the capabilities given."""
    Path.cwd().chmod(0o777)
    private_copy(WEIR)

    def run_with(capabilities, *arguments, **options):
        user = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")
        granted = (f"--inh-caps={capabilities}", f"--ambient-caps={capabilities}")
        return run(*user, *granted, "./weir", *arguments, **options)

    return run_with


def test_without_privileges(as_nobody):
    said = as_nobody("-all", "record", "--", "true", status=125).stderr
    assert "needs root" in said and "sudo" in said
    assert "no   privileges" in as_nobody("-all", "doctor", status=1).stdout


@pytest.mark.guest
def test_with_two_capabilities_in_place_of_root(as_nobody):
    assert "perf_event_paranoid" in as_nobody("+bpf,+perfmon", "doctor", status=1).stdout
    Path("/proc/sys/kernel/perf_event_paranoid").write_text("2")
    assert "weir can record here" in as_nobody("+bpf,+perfmon", "doctor").stdout
    as_nobody("+bpf,+perfmon", "record", "-F", 500, "--", f"./{Path(BURNER).name}", 100)
    lines = as_nobody("-all", "script", "--json").stdout.splitlines()
    assert {json.loads(line)["comm"] for line in lines} == {"burner"}


def test_without_btf():
    hidden = ("unshare", "-m", "sh", "-c", 'mount -t tmpfs none /sys/kernel/btf; exec "$@"', "-")
    assert "CONFIG_DEBUG_INFO_BTF" in run(*hidden, WEIR, "record", "true", status=125).stderr
    assert "no   BTF" in run(*hidden, WEIR, "doctor", status=1).stdout


def test_without_tracefs(as_nobody):
    script = 'mount -t tmpfs none /sys/kernel/tracing; exec "$@"'
    hidden = ("unshare", "-m", "sh", "-c", script, "-")
    arguments = ("record", "-e", "sched:sched_process_exit", "true")
    run(*hidden, WEIR, *arguments)
    assert len(events()) == 1

    cannot_mount = ("setpriv", "--bounding-set=-sys_admin")
    assert "mount -t tracefs" in run(*hidden, *cannot_mount, WEIR, *arguments, status=125).stderr


@pytest.mark.guest
def test_doctor_finds_everything_but_counters_on_debians_kernel():
    lines = weir("doctor").stdout.splitlines()
    assert [line[5:22] for line in lines if line.startswith("no ")] == ["hardware counters"]


@pytest.mark.guest
@pytest.mark.final
def test_a_locked_down_kernel():
    run("mount", "-t", "securityfs", "none", "/sys/kernel/security")
    Path("/sys/kernel/security/lockdown").write_text("confidentiality")
    for event in ("cpu-clock", "sched:sched_switch"):
        assert "lockdown=integrity" in weir("record", "-e", event, "true", status=125).stderr
    assert "lockdown" in weir("doctor", status=1).stdout
