"""A real server process, a real webhook receiver, and the undisturbed run that results are held against."""

import json
import os
import random
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
from typer.testing import CliRunner

from chronicle.cli import application

from .forking import Forked

THOROUGH = int(os.environ.get("CHRONICLE_TEST_SCALE", "1"))  # multiplies the seeds and the disturbances
COMMAND = [sys.executable, "-m", "chronicle.cli"]
# The retention counts from arrival too, so tests that wait for it count time in milliseconds.
BRIEF_RETENTION = ("--time-unit=ms", "--lateness=5", "--retention=100")

PAIR = "chronicle pair[?k] { event(a[k=?k], T0) event(b[k=?k], T1) T1 - T0 in [0, 60] }\n"
UNANSWERED = "chronicle unanswered[?k] { event(ask[k=?k], T) noevent(reply[k=?k], (T, T + 30)) }\n"
MIXED = (
    PAIR.replace("60", "6")
    + """
chronicle lonely[?k] { event(a[k=?k], T) noevent(c[k=?k], (T, T + 8)) cooldown 10 }
chronicle busy[?k] { event(pair[?k], T) occurs(2, oo, c[k=?k], (T - 20, through T)) }
state open[?k] { initiated { event(b[k=?k], T) } terminated { event(c[k=?k], T) } expires 15 }
"""
)


def event(type, time, **fields):
    return {"type": type, "time": time, **fields}


def stream(size, seed=1):
    rng = random.Random(seed)
    return [event(rng.choice("abc"), n, k=rng.randrange(3), n=n) for n in range(size)]


def pieces(events, size):
    return [events[start : start + size] for start in range(0, len(events), size)]


def command(*arguments, **how):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=60, **how)


def comparable(records):
    """Records without what only the service adds, in an order of their own."""
    own = ("id", "seq", "event_seqs")
    return sorted(
        json.dumps({k: v for k, v in record.items() if k not in own}, sort_keys=True) for record in records
    )


def undisturbed(folder, rules, events, until):
    """What `chronicle run` prints."""
    (folder / "rules.crs").write_text(rules)
    (folder / "events.jsonl").write_text("".join(json.dumps(one) + "\n" for one in events))
    files = [str(folder / name) for name in ("rules.crs", "events.jsonl")]
    run = CliRunner().invoke(
        application(["run"]), ["run", *files, f"--until={until}", "--format=jsonl", "--workers=1"]
    )
    assert run.exit_code == 0, run.stderr
    return comparable(map(json.loads, run.stdout.splitlines()))


def eventually(condition):
    """Waits for something that must happen; how soon is not under test."""
    deadline = time.monotonic() + 30
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)
    return value


class Server(httpx.Client):
    def __init__(self, data, *options, program=None, env=None):
        """With a `program`, such as COMMAND, it starts in a new interpreter."""
        super().__init__(timeout=60, trust_env=False, verify=False)
        self.data, self.options, self.program, self.env = data, list(options), program, env or {}
        self.port, self.process = 0, None
        self.log = data.with_suffix(".log")

    def start(self):
        words = list(map(str, ["serve", "--data", self.data, "--port", self.port, *self.options]))
        env = {**os.environ, "NO_PROXY": "127.0.0.1", **self.env}
        with self.log.open("a") as log:
            self.process = (
                subprocess.Popen([*self.program, *words], stdout=subprocess.PIPE, stderr=log, env=env)
                if self.program
                else Forked(words, env, self.log)
            )
        self.printed = ""
        for line in self.process.stdout:
            self.printed += line.decode()
            if line.endswith(b"/recognitions\n"):
                self.port = int(line.rpartition(b":")[2].partition(b"/")[0])
                self.base_url = f"http://127.0.0.1:{self.port}"
                return
        raise AssertionError(self.log.read_text())

    def kill(self):
        self.process.kill()
        self.process.communicate()

    def stop(self):
        self.process.terminate()
        self.process.communicate(timeout=30)
        return self.process.returncode

    def restart(self):
        self.kill()
        self.start()

    def reload(self, file, text):
        """Give the configuration other routes. Returns what the log says of that."""

        def said():
            return [line for line in self.log.read_text().splitlines() if "read again" in line]

        before = len(said())
        file.write_text(text)
        self.process.send_signal(signal.SIGHUP)
        return eventually(lambda: said()[before:])[0]

    def close(self):
        if self.process.returncode is None:
            self.kill()
        super().close()

    def ok(self, method, path, **how):
        response = self.request(method, path, **how)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def upload(self, text, file="rules.crs", **params):
        return self.ok("PUT", f"/chronicles/{file}", content=text, params=params)

    def send_events(self, *events, **params):
        return self.ok("POST", "/events", json=events, params=params)

    def insist(self, path, **how):
        """Post as a shipper does: again and again, until it is taken."""

        def attempt():
            try:
                response = self.post(path, **how)
            except httpx.TransportError:
                return None
            assert response.status_code in (200, 503), response.text
            return response.json() if response.is_success else None

        return eventually(attempt)

    def clock(self, time):
        return self.ok("POST", "/clock", json={"time": time})

    def recognitions(self, **params):
        return self.ok("GET", "/recognitions", params={"limit": 10000, **params})["recognitions"]

    def found(self, **params):
        return [(one["chronicle"], *one["args"], one["time"]) for one in self.recognitions(**params)]

    def logged(self, words):
        """The first line of the log that has these words."""
        lines = eventually(lambda: [line for line in self.log.read_text().splitlines() if words in line])
        return json.loads(lines[0])

    def metrics(self):
        lines = [line.rpartition(" ") for line in self.get("/metrics").text.splitlines() if line[0] != "#"]
        return {name: float(value) for name, _, value in lines}

    @contextmanager
    def following(self, headers=None, **params):
        """The server-sent events, as (id, kind, record)."""

        def messages(lines):
            fields = {}
            for line in lines:
                name, _, value = line.partition(": ")
                fields[name] = value
                if not line and "data" in fields:
                    yield int(fields["id"]), fields["event"], json.loads(fields.pop("data"))

        with self.stream("GET", "/recognitions/stream", params=params, headers=headers) as response:
            assert response.status_code == 200
            yield messages(response.iter_lines())

    def announcements(self):
        self.recognitions(limit=1)  # waits for revisions
        count = self.ok("GET", "/health")["announced"]
        with self.following(after=0) as messages:
            return [next(messages) for _ in range(count)]

    def standing(self):
        """What a subscriber believes at the end. Fails if anything was announced twice, or with a gap."""
        believed = {}
        for expected, (seq, kind, record) in enumerate(self.announcements(), 1):
            assert seq == record["seq"] == expected
            assert (record["id"] in believed) == (kind == "retracted")
            if kind == "retracted":
                del believed[record["id"]]
            else:
                believed[record["id"]] = record
        listed = self.recognitions()
        assert {one["id"] for one in listed} == {id for id, one in believed.items() if "chronicle" in one}
        ended = [
            {**one, "end": None} for one in believed.values() if one.get("state") and one["end"] is not None
        ]
        raised = {one.get("interval"): one for one in believed.values() if one.get("end", 0) is None}
        for one in (one for one in ended if "interval" in one):  # an end adds the events that cleared it
            one["events"] = one["events"][: len(raised[one["interval"]]["events"])]
        starts, everything = set(comparable(ended)), comparable(believed.values())
        assert starts <= set(everything)
        return [record for record in everything if record not in starts]  # a run prints each interval once


class Receiver(ThreadingHTTPServer):
    """Takes webhooks. It fails while `status` says so, and never answers on /stuck.

    For other answers, set `respond` to a function from a path and a body to a status, a text and headers.
    """

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Hook)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.status, self.refused, self.taken = 200, 0, []
        self.respond = lambda path, body: (self.status, "", {})
        self.arrivals = []  # the time of each request
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def bodies(self, path):
        return [json.loads(body) for at, _, body in self.taken if at == path]

    def server_close(self):
        self.closing.set()
        self.shutdown()
        super().server_close()


class _Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.arrivals.append(time.monotonic())
        status, text, headers = self.server.respond(self.path, body)
        if self.path == "/stuck":
            self.server.closing.wait()
            return
        if status == 200:
            self.server.taken.append((self.path, self.headers, body))
        else:
            self.server.refused += 1
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
