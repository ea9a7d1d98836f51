import random

import pytest

from headrace._integrations.ray.dispatcher import Dispatcher, Position


def read_to_end(dispatcher, pass_id):
    return [(mark.epoch, mark.split) for mark in iter(lambda: dispatcher.take(pass_id, True), None)]


def test_a_lone_trainer_has_an_epoch_for_each_pass():
    dispatcher = Dispatcher(2, 1)
    first, second = dispatcher.begin(0), dispatcher.begin(0)
    assert read_to_end(dispatcher, second) == [(1, 0), (1, 1)]
    assert read_to_end(dispatcher, first) == [(0, 0), (0, 1)]


def test_an_abandoned_split_goes_to_any_trainer_with_its_mark():
    dispatcher = Dispatcher(3, 2)
    look = dispatcher.begin(0)
    ended, begun = dispatcher.take(look, False)._replace(before=9, end=9), dispatcher.take(look, False).advanced(4)
    dispatcher.abandon(look, [ended, begun])
    other = dispatcher.begin(1)
    assert [dispatcher.take(other, False) for _ in range(4)] == [begun, Position(0, 2), ended, None]


def test_a_pass_that_stops_at_its_last_element_is_complete():
    dispatcher = Dispatcher(2, 2)
    first, second = dispatcher.begin(0), dispatcher.begin(1)
    mark = dispatcher.take(first, False)
    dispatcher.take(second, False)
    dispatcher.abandon(first, [mark._replace(before=9, end=9)])
    assert read_to_end(dispatcher, second) == []
    assert read_to_end(dispatcher, dispatcher.begin(0)) == [(1, 0), (1, 1)]


@pytest.mark.parametrize("seed", range(200))
def test_the_nth_complete_passes_have_each_split_of_epoch_n_once(seed):
    """Trainers take splits in any order, and also look at the data with iterators that they drop at any time."""
    draw = random.Random(seed)
    num_splits, num_trainers, num_epochs = draw.randint(1, 9), draw.randint(2, 4), 3
    dispatcher = Dispatcher(num_splits, num_trainers)
    complete = [[] for _ in range(num_trainers)]
    reading, looks = {}, []
    while behind := [trainer for trainer, passes in enumerate(complete) if len(passes) < num_epochs]:
        trainer, action = draw.choice(behind), draw.random()
        if action < 0.15:
            look = dispatcher.begin(trainer)
            marks = [dispatcher.take(look, False) for _ in range(draw.randint(0, 3))]
            looks.append((look, [mark.advanced(1) for mark in marks if mark is not None]))
        elif action < 0.25 and looks:
            dispatcher.abandon(*looks.pop(draw.randrange(len(looks))))
        elif action < 0.3 and trainer in reading:
            dispatcher.abandon(reading.pop(trainer)[0], [])
        elif trainer not in reading:
            reading[trainer] = dispatcher.begin(trainer), []
        elif (mark := dispatcher.take(reading[trainer][0], True)) is not None:
            reading[trainer][1].append((mark.epoch, mark.split))
        else:
            complete[trainer].append(reading.pop(trainer)[1])
    for epoch, passes in enumerate(zip(*complete)):
        assert sorted(each for splits in passes for each in splits) == [(epoch, split) for split in range(num_splits)]
