import concurrent.futures
import hashlib
import json
import os
import subprocess
import sys
import threading
import time

import headrace as tf

AUTOTUNE = tf.data.AUTOTUNE


def calling(function):
    def call(x):
        function()
        return x

    return lambda x: tf.ensure_shape(tf.numpy_function(call, [x], tf.int64), [])


def nap():
    time.sleep(0.005)


def spin():
    end = time.thread_time() + 0.002
    while time.thread_time() < end:
        pass


def report_after(dataset, count):
    iterator = dataset.as_numpy_iterator()
    for _ in range(count):
        next(iterator)
    return iterator.report()


def stage(report, name):
    return next(each for each in report.stages if each.name == name)


def test_bottleneck_keeps_its_name_through_fusion():
    numbers = tf.data.Dataset.range(1000).map(lambda x: x + 1, name="before")
    dataset = numbers.map(calling(nap), 2, name="fetch").map(lambda x: -x, name="after").batch(4, name="batch")
    report = report_after(dataset, 20)
    assert (report.bottleneck, report.limited_by, report.elements) == ("fetch", "stage", 20)
    assert {"before", "fetch", "after", "batch"} <= {each.name for each in report.stages}
    assert stage(report, "fetch").parameters == {"parallelism": 2}
    assert "Pass AUTOTUNE" in report.advice[0]
    assert report.attainable_per_second > report.elements_per_second


def test_a_callbacks_sleep_is_told_from_its_work():
    dataset = tf.data.Dataset.range(99).map(calling(nap), name="sleeps").map(calling(spin), name="spins")
    report = report_after(dataset, 40)
    assert stage(report, "sleeps").blocked_nanos > 4e6 > 2 * stage(report, "sleeps").cpu_nanos
    assert stage(report, "spins").cpu_nanos > 1.5e6


def test_a_waiting_stage_runs_wider_than_the_cpu_budget():
    options = tf.data.Options()
    options.autotune.cpu_budget = 1
    iterator = iter(tf.data.Dataset.range(1 << 40).map(calling(nap), AUTOTUNE, name="fetch").with_options(options))
    for _ in range(5000):
        next(iterator)
        if iterator.tuned_values()["fetch.parallelism"] > 4:
            return
    raise AssertionError(iterator.report())


def test_a_cpu_budget_caps_even_a_parallelism_set_by_hand():
    options = tf.data.Options()
    options.autotune.cpu_budget = 1
    dataset = tf.data.Dataset.range(60).map(lambda x: tf.reduce_sum(tf.range(300_000 + x)), 4, name="sum")
    events = json.loads(report_after(dataset.with_options(options), 60).to_trace())["traceEvents"]
    spans = sorted((event["ts"], event["ts"] + event["dur"]) for event in events if event["name"] == "sum")
    assert len(spans) > 5
    assert all(first[1] <= second[0] + 0.01 for first, second in zip(spans, spans[1:]))


def test_there_is_a_report_before_the_start_and_during_a_stall():
    release = threading.Event()
    iterator = iter(tf.data.Dataset.range(1).map(calling(release.wait)))
    assert iterator.report().bottleneck is None
    reader = threading.Thread(target=next, args=[iterator])
    reader.start()
    assert iterator.report().elements == 0
    release.set()
    reader.join()
    assert "1 elements in" in str(iterator.report())


def test_a_snapshot_replays_for_another_machine(tmp_path):
    dataset = tf.data.Dataset.range(999).map(lambda x: tf.reduce_sum(tf.range(300_000 + x)), AUTOTUNE, name="sum")
    (tmp_path / "snapshot").write_bytes(report_after(dataset, 200).to_snapshot())
    command = [sys.executable, "-m", "headrace", "tune", tmp_path / "snapshot", "--algorithm=MAX_PARALLELISM"]
    assert subprocess.check_output([*command, "--cpus=7"], text=True) == "sum.parallelism = 7\n"


def test_skipped_errors_are_counted():
    iterator = iter(tf.data.Dataset.range(9).map(lambda x: 1 // (x % 3)).ignore_errors(name="lenient"))
    assert len(list(iterator)) == 6
    report = iterator.report()
    assert report.skipped_errors == 3
    assert "lenient skipped 3 errors." in str(report)


def sharpen(x):
    values = tf.range(200_000 + x) * 2654435761  # Scattered, so that sorting dwarfs the rest.
    return tf.reduce_max(tf.sort(values * values))


def test_stages_and_ops_are_named_by_the_users_lines():
    line = sys._getframe().f_lineno + 1
    dataset = tf.data.Dataset.range(99).map(lambda x: x + 1).map(sharpen).batch(2)
    report, here = report_after(dataset, 50), f"at report_test.py:{line}"
    assert report.bottleneck == f"map(<lambda>) {here} + map(sharpen) {here}"
    assert {f"range {here}", f"batch {here}"} <= {each.title for each in report.stages}
    assert report.ops[0].title == f"TopK at report_test.py:{sharpen.__code__.co_firstlineno + 2}"
    assert report.ops[0].cpu_share > 0.5
    assert report.ops[0].title in report.advice[1]
    assert "Dataset" not in str(report) + report.to_html()


def test_ops_within_branches_count_for_themselves():
    dataset = tf.data.Dataset.range(20).map(lambda x: tf.cond(x >= 0, lambda: sharpen(x), lambda: x))
    assert report_after(dataset, 20).ops[0].title.startswith("TopK")


def counted_cpu(report):
    return sum(each.cpu_nanos * each.elements for each in report.stages) / 1e9


def test_time_on_no_cpu_is_no_cpu_time():
    program = """if True:
        import os, subprocess, sys, time
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        from headrace._data.report_test import counted_cpu, report_after, sharpen, tf
        dataset = tf.data.Dataset.range(30).map(sharpen)
        busy = "import time\\nend = time.time() + 60\\nwhile time.time() < end: pass"
        rivals = [subprocess.Popen([sys.executable, "-c", busy]) for _ in range(2)]
        start = time.process_time()
        report = report_after(dataset, 30)
        print(counted_cpu(report) / (time.process_time() - start))
        for rival in rivals:
            rival.kill()
    """
    assert 0.5 < float(subprocess.check_output([sys.executable, "-c", program])) < 1.2


def test_a_librarys_threads_count():
    block = bytes(8 << 20)
    with concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0))) as library:
        work = calling(lambda: library.submit(hashlib.sha256, block).result())
        start = time.process_time()
        report = report_after(tf.data.Dataset.range(100).map(work, AUTOTUNE, name="hash"), 100)
    assert 0.6 < counted_cpu(report) / (time.process_time() - start) < 1.2


def test_a_large_function_is_explained_in_a_line():
    def long(x):
        for step in range(200):
            x = tf.abs(x) * x + step
        return x

    text = tf.data.Dataset.range(9).map(long).explain()
    assert '<"long": 600 ops, 200 Abs, 200 AddV2, 200 Mul>' in text
    assert text.count("\n") < 40
