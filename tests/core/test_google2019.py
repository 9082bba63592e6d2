import gzip
import json

import numpy as np
import pytest

SUBMIT, QUEUE, ENABLE, SCHEDULE, EVICT, FAIL, FINISH, KILL, LOST, _, UPDATE_RUNNING = range(11)
HOUR = 3600


def event(second, job, kind, memory=None, spell=str, **more):
    numbers = {"time": second * 10**6, "type": kind, "collection_id": job, "instance_index": 0}
    request = {} if memory is None else {"resource_request": {"cpus": 0.5, "memory": memory}}
    return {name: spell(number) for name, number in numbers.items()} | request | more


def write(path, records):
    lines = (record if isinstance(record, str) else json.dumps(record) for record in records)
    path.write_bytes(gzip.compress("\n".join(lines).encode()))


@pytest.fixture
def convert(viru, tmp_path):
    def run(*shards, options=()):
        for number, records in enumerate(shards):
            write(tmp_path / f"instance_events-{number:012}.json.gz", records)
        return viru("trace", "google-2019", tmp_path, "--interval", "1h", *options)

    return run


def demand(result):
    status, out, err = result
    assert status == 0, err
    return [float(row.split(",")[1]) for row in out.split()[1:]]


def story(spell=str):
    return [
        event(0, 1, SUBMIT, 0.1, spell),
        event(700, 2, SUBMIT, 0.2, spell),
        event(701, 2, SCHEDULE, 0.9, spell),
        event(HOUR + 700, 1, UPDATE_RUNNING, 0.4, spell),
        event(HOUR + 701, 2, UPDATE_RUNNING, None, spell),
        event(2 * HOUR + 700, 2, EVICT, 0.2, spell),
        event(2 * HOUR + 701, 2, SUBMIT, 0.3, spell),
        event(4 * HOUR, 1, KILL, None, spell),
        event(0, 2, KILL, None, spell, time=spell(2**63 - 1)),
    ]


@pytest.mark.parametrize("events", [story(str), story(int), story(str)[:4] + story(int)[4:]])
def test_rows_come_in_any_order_with_numbers_quoted_or_not(convert, events):
    shuffled = np.random.default_rng(0).permutation(events)
    assert demand(convert(shuffled[:4], shuffled[4:])) == [0.1, 0.3, 0.6, 0.7, 0.3]


@pytest.mark.parametrize("ending", [EVICT, FAIL, FINISH, KILL, LOST])
def test_every_ending_frees_the_request(convert, ending):
    events = [event(600, 1, SUBMIT, 0.1), event(601, 1, QUEUE), event(HOUR + 601, 1, ending)]
    assert demand(convert(events, options=("--resource", "cpu"))) == [0.5, 0.5, 0]


def test_users_come_from_the_collection_events(convert, tmp_path):
    assert "named only in collection_events" in convert(story(), options=("--user", "ann"))[2]
    owners = [{"collection_id": "2", "user": "ann"}, {"collection_id": "2"}]
    write(tmp_path / "collection_events-000000000000.json.gz", owners)
    assert demand(convert(options=("--user", "ann"))) == [0, 0.2, 0.2, 0.3, 0.3]
    assert convert(options=("--list-users",))[1].split()[4::3] == ["ann", "(unknown)"]
    assert "belongs to user 'bob'" in convert(options=("--user", "bob"))[2]


def test_an_alloc_set_counts_only_when_it_is_the_chosen_job(convert):
    events = [event(600, 1, SUBMIT, 0.1), event(600, 2, SUBMIT, 0.5, collection_type="1")]
    assert demand(convert(events)) == [0.1]
    assert demand(convert(options=("--job", 2))) == [0.5]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ('{"time": "1', "expected one JSON object"),
        ("[1]", "expected one JSON object"),
        ({"time": "1"}, "type is missing"),
        (event(600, 1, 11), "11 is not an event type from 0 to 10"),
        (event(600, "x", SUBMIT), "collection_id cannot be 'x'"),
        (event(600, 2**70, SUBMIT), "collection_id cannot be"),
        (event(-1, 1, SUBMIT), "time -1000000 is negative"),
        (event(600, 1, SUBMIT, -0.5), "request -0.5 must be from 0"),
        (event(600, 1, SUBMIT, "lots"), "resource_request cannot be"),
    ],
)
def test_bad_events_are_refused_with_their_place(convert, bad, cause):
    status, out, err = convert([event(600, 1, SUBMIT, 0.1), "", bad])
    assert (status, out) == (2, "")
    assert f"instance_events-000000000000.json.gz, row 3: {cause}" in err
