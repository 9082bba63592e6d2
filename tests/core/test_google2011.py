import gzip

import pytest

from support import columns

SUBMIT, SCHEDULE, EVICT, FAIL, FINISH, KILL, LOST, UPDATE_PENDING, UPDATE_RUNNING = range(9)


def event(second, task, kind, memory="", user="ann"):
    return f"{round(second * 1_000_000)},,7,{task},,{kind},{user},0,0,0.5,{memory},0,0\n"


@pytest.fixture
def convert(viru, tmp_path):
    def run(*parts, options=()):
        for number, lines in enumerate(parts):
            path = tmp_path / f"part-{number:05}-of-00500.csv.gz"
            path.write_bytes(
                lines if isinstance(lines, bytes) else gzip.compress("".join(lines).encode())
            )
        return viru("trace", "google-2011", tmp_path, "--user", "ann", *options)

    return run


def test_demand_is_the_sum_of_live_requests_after_each_second(convert):
    status, out, _ = convert(
        [
            event(0, 1, SUBMIT, 0.1),
            event(600.5, 2, SUBMIT, 0.2),
            event(601, 2, SCHEDULE, 0.9),
            event(601, 9, SUBMIT, 0.7, user="bob"),
        ],
        [
            event(602, 1, UPDATE_RUNNING, 0.4),
            event(602, 2, UPDATE_PENDING),
            event(603.1, 1, FINISH),
            event(603.2, 2, KILL),
            event(603.3, 5, KILL),
            f"{2**63 - 1},,7,3,,0,ann,0,0,0.5,0.5,0,0\n",
        ],
    )
    assert status == 0
    assert out.split() == ["timestamp,demand", "600,0.1", "601,0.3", "602,0.6", "603,0.6", "604,0"]


@pytest.mark.parametrize("ending", [EVICT, FAIL, FINISH, KILL, LOST])
def test_every_ending_frees_the_request(convert, ending):
    events = [event(600, 1, SUBMIT, 0.1), event(660, 1, ending)]
    _, out, _ = convert(events, options=("--resource", "cpu", "--interval", "1m"))
    assert out.split()[1:] == ["600,0.5", "660,0"]


@pytest.mark.parametrize(
    ("part", "cause"),
    [
        ([event(600, 1, SUBMIT, 0.1, user="bob")], "no task event belongs to user 'ann'"),
        ([event(600, 1, SUBMIT, 0.1), "1,2,3\n"], "row 2: task_events has 13 fields"),
        ([event(700, 1, SUBMIT, 0.1), event(650, 1, KILL)], "row 2: time runs backwards"),
        ([event(600, 1, SUBMIT, "nan")], "row 1: request 'nan' must be finite"),
        ([event(600, 1, 12)], "row 1: '12' is not an event type"),
        ([event(600, 1, SUBMIT, 0.1), event(1e10, 1, KILL)], "limit of 5,000,000 samples"),
        (gzip.compress(event(600, 1, SUBMIT).encode())[:-9], "ended before"),
    ],
)
def test_bad_events_are_refused_with_their_place(convert, part, cause):
    status, out, err = convert(part)
    assert (status, out) == (2, "")
    assert cause in err


def test_a_missing_part_is_refused(convert, viru, tmp_path):
    convert(*([event(600 + part, part, SUBMIT, 0.1)] for part in range(3)))
    (tmp_path / "part-00001-of-00500.csv.gz").unlink()
    status, _, err = viru("trace", "google-2011", tmp_path, "--user", "ann")
    assert status == 2
    assert "part 1 must come next" in err


def test_the_output_cannot_replace_a_part_of_an_input_folder(convert, tmp_path):
    part = tmp_path / "part-00000-of-00500.csv.gz"
    status, _, _ = convert([event(600, 1, SUBMIT, 0.1)], options=("--output", part))
    assert status == 2
    assert b"ann" in gzip.decompress(part.read_bytes())


def test_the_published_check_value(google_memory):
    assert columns(google_memory)["demand"].max() == pytest.approx(3.296404, abs=5e-7)
