"""Tracepoints, system calls and kernel functions."""

import os
import re
import signal
from pathlib import Path

import pytest
from harness import IN_GUEST, WITH_TRACEFS, Program, events, perf, recording, run, started, weir

pytestmark = pytest.mark.live

FUNCTIONS = Program("functions.c")
WRITES = Program("writes.c")
PIPE_SLEEPERS = Program("pipe_sleepers.c")
DD = ["dd", "if=/dev/zero", "of=/dev/null", "bs=4321", "count=3", "status=none"]
FMODE_WRITE = 2


def read_fields():
    """A function from a stream's name to the fields of each of its hits."""
    recorded = events()
    return lambda name: [event["fields"] for event in recorded if event["event"] == name]


def test_a_tracepoint_s_dynamic_strings_and_arrays():
    program = Path("deep", *["d" * 200] * 3, "naïve name")
    program.parent.mkdir(parents=True)
    Path(WRITES).rename(program)
    flags = ["-e", "sched:sched_process_e[x]ec", "-e", "raw_syscalls:sys_enter"]
    flags += ["--filter", 'args[id & 0] == 1000 && str(args[1]) == "x"']
    weir("record", *flags, "--", f"./{program}", input="77 -2 x\n")
    fields_of = read_fields()
    (execution,) = fields_of("sched:sched_process_exec")
    assert execution["filename"] == f"./{program}"
    assert [call["args"][2:4] for call in fields_of("raw_syscalls:sys_enter")] == [[77, 2**64 - 2]]
    assert f"filename=./{program} pid=" in perf("script")


@pytest.mark.host
def test_a_system_call_s_tracepoints_are_what_perf_records():
    probes, lines = "syscalls:sys_*_pwrite64", "5 -1 a\n18446744073709551615 7 b\n"
    weir("record", "-e", probes, "setarch", "-R", WRITES, input=lines)
    stock = ["perf", "record", "-o", "stock.data", "-e", probes, "setarch", "-R", WRITES]
    run(*WITH_TRACEFS, *stock, input=lines)

    def calls(path):
        shared = ("__syscall_nr", "fd", "count", "pos", "ret")
        return [(event["event"], *map(event["fields"].get, shared)) for event in events(path=path)]

    assert len(calls("perf.data")) == 4 and calls("perf.data") == calls("stock.data")


@pytest.mark.host
def test_states_and_flags_are_named_as_perf_names_them():
    weir("record", "-e", "sched:sched_switch,kmem:kmalloc", "sh", "-c", "sleep 0.1; :")
    texts = (weir("script").stdout, perf("script"))
    ours, stock = (re.findall(r" prev_state=(\S+)", text) for text in texts)
    assert ours == stock != []
    ours, stock = (text.count(" gfp_flags=GFP_KERNEL|__GFP_ZERO ") for text in texts)
    assert ours == stock > 0


@pytest.mark.host
def test_a_raw_tracepoint_has_its_arguments_from_btf():
    flags = ["-e", "tp_btf:sched_process_exec,raw_tp:sched_process_exec/name=raw/"]
    weir("record", *flags, "--filter", 'arg3->filename ~ "*/true"', "sh", "-c", "/bin/true; :")
    fields_of = read_fields()
    assert len(fields_of("raw")) == 1
    assert fields_of("raw") == fields_of("perf_bpf_probe:sched_process_exec")
    assert list(fields_of("raw")[0])[-1] in ("bprm", "arg3")


@pytest.mark.guest
def test_a_kernel_function_has_the_same_fields_on_either_hook():
    flags = ["-e", "vfs_write/name=cheapest/,kprobe:vfs_write/name=kprobe/,fentry:vfs_write"]
    name = "file->f_path.dentry->d_name.name"
    flags += ["--filter", f'file->f_mode & {FMODE_WRITE} && {name} == "null"']
    flags += ["-e", "vfs_write%return,kretprobe:write_null"]
    flags += ["-e", "kprobe:ksys_writ?,sys_write"]
    said = weir("record", *flags, "--", *DD).stderr

    fields_of = read_fields()
    entries = fields_of("perf_bpf_probe:vfs_write")
    assert [list(entry) for entry in entries] == [["__probe_ip", "file", "buf", "count", "pos"]] * 3
    assert {entry["count"] for entry in entries} == {4321}
    assert entries == fields_of("cheapest") == fields_of("kprobe")

    for function, caller in (("vfs_write", "ksys_write"), ("write_null", "vfs_write")):
        returns = fields_of(f"perf_bpf_probe:{function}__return")
        assert list(returns[0]) == ["__probe_func", "__probe_ret_ip", "retval"]
        assert [back["retval"] for back in returns] == [4321] * 3
        start = fields_of(f"perf_bpf_probe:{caller}")[0]["__probe_ip"]
        assert 0 < int(returns[0]["__probe_ret_ip"], 16) - int(start, 16) < 1500

    renamed = re.search(r"sys_write is called (\w+) in this kernel", said)[1]
    assert [(call["fd"], call["count"]) for call in fields_of(f"perf_bpf_probe:{renamed}")] == [
        (1, 4321)
    ] * 3


@pytest.mark.guest
def test_a_module_s_function_has_its_arguments():
    flags = ["-e", "kprobe:9p:v9fs_vfs_lookup,fentry:v9fs_vfs_lookup/name=fentry/"]
    flags += ["--filter", 'dentry->d_name.name == "no-such-file"']
    weir("record", *flags, "--", "test", "!", "-e", Path(__file__).with_name("no-such-file"))
    fields_of = read_fields()
    assert fields_of("perf_bpf_probe:v9fs_vfs_lookup") == fields_of("fentry") != []


@pytest.mark.guest
def test_no_return_is_missed_with_500_threads_asleep_in_the_function():
    is_renamed = not run("grep", "-q", " anon_pipe_read$", "/proc/kallsyms", status=None).returncode
    probe = f"{'anon_' if is_renamed else ''}pipe_read%return"
    weir("record", "-e", probe, "--filter", "retval == 1", PIPE_SLEEPERS, 500)
    threads = [event["tid"] for event in events()]
    assert len(set(threads)) == len(threads) == 500


def test_nothing_is_defined_in_tracefs_during_a_run_or_after_a_kill():
    def definitions():
        script = "mkdir -p t && mount -t tracefs none t && cat t/dynamic_events t/set_event"
        return run("unshare", "--mount", "sh", "-c", script).stdout

    probes = "$exe:handle,$exe:handle%return,sched:sched_process_exit"
    probes += ",kprobe:vfs_write,kretprobe:vfs_write" if IN_GUEST else ""
    before = definitions()
    with started(FUNCTIONS, 1, "wait") as workload:
        assert workload.stdout.readline() == "ready\n"
        with recording("-e", probes, "-p", workload.pid) as recorder:
            assert definitions() == before
            recorder.send_signal(signal.SIGKILL)
            recorder.wait()
        assert definitions() == before
        workload.communicate("\n")
        assert workload.returncode == 0


@pytest.mark.host
def test_a_kernel_function_is_probed_or_the_message_names_what_works():
    result = weir("record", "-e", "kprobe:vfs_write", "--", *DD, status=None)
    if os.path.exists("/sys/bus/event_source/devices/kprobe"):
        assert len(events("perf_bpf_probe:vfs_write")) == 3
    else:
        assert result.returncode == 125 and "this kernel has no kprobes" in result.stderr
        assert "tracepoints, system calls and user functions work" in result.stderr


@pytest.mark.host
@pytest.mark.parametrize(
    "probe, said",
    [
        ("opnat", "did you mean 'openat'"),
        ("sched_switch", "did you mean 'sched:sched_switch'"),
        ("sched:sched_swich", "did you mean 'sched:sched_switch'"),
        ("sched:nothing*", "no tracepoint matches"),
        ("sched:sched_switch%return", "has no %return"),
        ("cpu-clock:pp", "takes no modifiers but :u and :k"),
    ],
)
def test_what_cannot_be_found_is_named(probe, said):
    assert said in weir("record", "-e", probe, "true", status=125).stderr
