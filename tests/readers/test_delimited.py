import gzip

import pytest

from chronicle.events.decoder import Decoder, EventError
from chronicle.events.time import format_time, to_datetime
from chronicle.readers import Stream, delimited, lines, read_records

CLEAN = "time,type,user,level\n1.5,start,007,1234.5\n2,end,NA,\n3,end,12345678901234567890,3\n"
RECORDS = [
    {"time": 1.5, "type": "start", "user": "007", "level": 1234.5},
    {"time": 2, "type": "end", "user": "NA"},
    {"time": 3, "type": "end", "user": 12345678901234567890, "level": 3},
]
SEMICOLONS = CLEAN.replace(",", ";")
SAVED = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "decimal commas and tabs": CLEAN.replace(",", "\t").replace(".", ","),
    "grouped by points": SEMICOLONS.replace("1234.5", "1.234,5"),
    "grouped by spaces": SEMICOLONS.replace("1234.5", "1\u00a0234,5"),
    "grouped by commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "spaces": CLEAN.replace(",", " , "),
    "quotes": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "spaces and quotes": "".join('"' + line.replace(",", '", "') + '"\n' for line in CLEAN.splitlines()),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "title": "Pump report, March\n\n" + CLEAN,
    "title like a trace": "2026 report\n" + CLEAN,
    "details": "Date,2026-03-01,,\nEvent,export,,\n,,,\n" + CLEAN,
    "groups above": "when,,who,what\n" + CLEAN,
    "declared separator": "sep=;\n" + SEMICOLONS,
    "last separator": CLEAN.replace("\n", ",\n"),
    "last separator in the header": CLEAN.replace("\n", ",\n", 1),
    "last separator in the rows": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("way", SAVED)
def test_as_people_save_it(read, way):
    assert read(SAVED[way]) == RECORDS


def test_headers_in_another_case(stream_of):
    event = next(stream_of("TIME,Type,USER\n1,a,ann\n").events())
    assert (event.type, event.get("user")) == ("a", "ann")


def test_cells_with_line_breaks_and_quotes(read):
    note = 'one, "two"\n' * 20 + "three"
    text = 'time,type,note\n1,a,5" disk\n2,a,"{}"\n3,a,x\n'.format(note.replace('"', '""'))
    assert [record["note"] for record in read(text)] == ['5" disk', note, "x"]


def test_positional_arguments(read):
    assert read('time,type,args\n1,a,"[""x"", 2]"\n')[0]["args"] == ["x", 2]


def test_repeated_column(stream_of):
    stream = stream_of("time,type,v,v\n1,a,2,3\n")
    assert next(stream.events()).record() == {"time": 1, "type": "a", "v": 2, "v_2": 3}
    assert "'v_2'" in stream.dialect.notes[0]


@pytest.mark.parametrize(
    ("rows", "decimal", "values"),
    [
        ('1,a,"4,5"', None, ["4,5"]),
        ('1,a,"4,5"', "comma", [4.5]),
        ('1,a,"1,234"', None, ["1,234"]),
        ('1,a,"1,234"', "point", [1234]),
        ('1,a,"1,234"\n2,a,0.5', None, [1234, 0.5]),
        ("1\ta\t1,234", None, ["1,234"]),
        ("1;a;1,234", None, [1.234]),
        ("1;a;1,234\n2;a;0.5", None, [1234, 0.5]),
        ("1;a;1.234\n2;a;0,5", None, [1234, 0.5]),
        ("1;a;192.168.100.200\n2;a;1.234.567", "comma", ["192.168.100.200", 1234567]),
        ("1;a;1,2\n2;a;1,2,3", None, ["1,2", "1,2,3"]),
    ],
)
def test_a_comma_means_what_the_file_shows(read, rows, decimal, values):
    text = rows[1].join(["time", "type", "v"]) + "\n" + rows
    assert [record["v"] for record in read(text, decimal=decimal)] == values


GOOD = 'time,type,note\n1,a,"two\nlines"\n\n'
BAD = {
    "soon,a,x": "cannot read 'soon'",
    ",a,x": "no time",
    "2,,x": "no type",
    "2,a": "2 cells, but the header has 3",
    "2,a,x,y": "4 cells",
    '2,a,"open': "not closed",
    "1773493500123,a,x": "--time-format epoch_ms",
}


@pytest.mark.parametrize("row", BAD)
@pytest.mark.parametrize("last", ["x", '"x"'])
def test_a_bad_row_is_named_or_skipped(stream_of, read, row, last):
    content = f"{GOOD}{row}\n3,a,{last}\n"
    with pytest.raises(EventError, match=f"events.csv:5: .*{BAD[row]}"):
        read(content, "events.csv")
    stream = stream_of(content, skip_bad=True)
    assert [event.get("time") for event in stream.events()] == [1, 3]
    assert stream.stats.skipped == 1


@pytest.mark.parametrize("skip_bad", [False, True])
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("good_rows", [0, 200])
def test_a_bad_byte_stops_the_file_and_is_named(read, skip_bad, line_end, good_rows):
    content = GOOD.encode() + b"1,a,x\n" * good_rows + b"2,a,caf\xe9\n3,a,x\n"
    with pytest.raises(EventError, match=f"events.csv:{5 + good_rows}: the text is not UTF-8.*--encoding"):
        read(content.replace(b"\n", line_end), "events.csv", skip_bad=skip_bad)


def test_skipping_every_row_is_a_fault(read):
    with pytest.raises(EventError, match="--time-field"):
        read("when,type\n1,start\n2,end\n", skip_bad=True)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_other_encodings_are_named_not_guessed(read, encoding):
    content = "time,type\n1,café\n".encode(encoding)
    with pytest.raises(EventError, match="--encoding"):
        read(content)
    assert read(content, encoding=encoding) == [{"time": 1, "type": "café"}]


@pytest.mark.parametrize(("last", "first"), [("13/04/2026", "2026-04-03"), ("04/13/2026", "2026-03-04")])
def test_the_whole_file_settles_day_and_month(stream_of, last, first):
    stream = stream_of("time,type\n" + "03/04/2026 08:00,a\n" * 20 + f"{last} 08:00,a\n")
    assert (stream.count, format_time(stream.earliest, 1, True)) == (21, f"{first}T08:00:00Z")


@pytest.mark.parametrize("skip_bad", [False, True])
def test_unsettled_dates_are_never_guessed_or_skipped(read, skip_bad):
    with pytest.raises(EventError, match=r"events:3: .*--time-format"):
        read("time,type\n04/04/2026,a\n03/04/2026,a\n", skip_bad=skip_bad)


def test_date_and_time_apart(stream_of):
    stream = stream_of("Date;Time;Event\n14.03.2026;8:05;a\n")
    assert format_time(stream.earliest, 1, True) == "2026-03-14T08:05:00Z"


def test_duplicates(read):
    assert len(read("time,type,id\n1,a,x\n2,a,y\n3,a,x\n4,a,\n5,a,\n", id_field="id")) == 4


@pytest.mark.parametrize("text", ["", "\n\n", "time,type\n"])
def test_no_rows(read, text):
    assert read(text, "events.csv") == []


@pytest.mark.parametrize(
    ("text", "records"),
    [
        ("host\nweb 1\ndb\n", [{"host": "web 1"}, {"host": "db"}]),
        ("Hosts\n\nhost;load\nweb;0,5\n\n", [{"host": "web", "load": 0.5}]),
        (",host,owner\n0,web,ann\n", [{"host": "web", "owner": "ann"}]),
    ],
)
def test_tables_need_no_time(tmp_path, text, records):
    (tmp_path / "table").write_text(text)
    assert read_records(tmp_path / "table") == records


def test_a_row_read_alone_is_the_row_read_with_its_columns(read):
    rows = "1;a; 007 ;1.234,5;[1];\n" * 100
    assert read("time;type;id;level;args;note\n" + rows) == 100 * [
        {"time": 1, "type": "a", "id": "007", "level": 1234.5, "args": [1]}
    ]


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("0,a\ntime,type\n1,a\n", "line 2 was taken as the header"),
        ("time;type;v;w\n1;a;1.234;0,5\n", "'1.234' were read with a decimal point"),
        ("date,type\n20260314,a\n", "--time-format %Y%m%d"),
    ],
)
def test_a_guess_is_noted(stream_of, text, note):
    stream = stream_of(text)
    stream.runs()
    assert note in "".join(stream.notes(["v"]))


def test_a_log_without_years_crosses_new_year(stream_of):
    days = ["Dec 31 23:59:58", "Jan  1 00:00:01", "Dec 31 23:59:59", "Mar  1 00:00:00"]
    stream = stream_of("time,type\n" + "".join(f"{day},a\n" for day in days), time_format="%b %d %H:%M:%S")
    assert [format_time(event.time, 1, True) for event in stream.events()] == [
        "2000-12-31T23:59:58Z",
        "2000-12-31T23:59:59Z",
        "2001-01-01T00:00:01Z",
        "2001-03-01T00:00:00Z",
    ]


@pytest.mark.parametrize(
    ("days", "years"),
    [
        (["Dec 31", "Jan 01", "Mar 01", "Feb 30"], [2025, 2026, 2026]),
        (["Dec 31", "Jan 01", "Dec 31", "Mar 01"], [2025, 2025, 2026, 2026]),
        (["Jan 01", "Dec 31", "Jan 01"], [2025, 2025, 2026]),
    ],
)
def test_years_are_counted_alike_in_a_file_and_in_a_request(tmp_path, days, years):
    records = [{"time": f"{day} 00:00:00", "type": "a"} for day in days]
    options = {"time_format": "%b %d %H:%M:%S", "year": 2025}
    (file := tmp_path / "log.csv").write_text(
        "time,type\n" + "".join(f"{one['time']},a\n" for one in records)
    )
    for events in (
        Stream.of(file, 1, skip_bad=True, **options).events(),
        Decoder(1, **options).stateless().decode(records).events,
    ):
        assert sorted(to_datetime(event.time).year for event in events) == years


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" \n" * 100 + CLEAN, "no header in the first 100 lines"),
        ("time,type" + ",x" * 20_000 + "\n", ":1: the header has more than 20,000 columns"),
        ("time,type\n0x10,a\n", ":2: cannot read '0x10'"),
        (f"time,type\n{'9' * 200},a\n", ":2: cannot read 999"),
    ],
    ids=lambda text: text[:20],
)
def test_refusals(read, text, message):
    with pytest.raises(EventError, match=message):
        read(text, "events.csv")


def test_an_open_quote_is_given_up_and_costs_one_row(stream_of, monkeypatch):
    monkeypatch.setattr(delimited, "MOST_LINES", 20)
    rows = '1,a,"open\n' + "2,a,x\n" * 100 + '3,x",y,"z\n' * 3000 + '4,a,"two\nlines"\n'
    stream = stream_of("time,type,note\n" + rows, skip_bad=True)
    assert (stream.count, stream.stats.skipped) == (101, 3001)


@pytest.mark.parametrize("good", ["time,type\n1,a\n", '{"time": 1, "type": "a"}\n\n', "1 a\n2 a\n"])
def test_a_line_that_is_too_long_is_named(read, monkeypatch, good):
    monkeypatch.setattr(lines, "LONGEST_RECORD", 100)
    with pytest.raises(EventError, match="events:3: a record is longer"):
        read(good + "1" * 500)
