import json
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
