"""The yardsticks: FastAPI routes that do nothing, that only put each body on disk, and that only recognize."""

import gc
import os
import sqlite3

from fastapi import FastAPI, Request
from msgspec import json

import chronicle

app = FastAPI()
storing = FastAPI()
feeding = FastAPI()
recognizer = chronicle.Recognizer(chronicle.load(os.environ["RULES"]))
gc.freeze()  # as in the service
gc.set_threshold(100_000)
db = sqlite3.connect(os.environ["BODIES"], isolation_level=None, check_same_thread=False)
db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE bodies (body BLOB)")


@app.post("/events")
async def events() -> None:
    return None


@storing.post("/events")
async def store(request: Request) -> None:
    db.execute("INSERT INTO bodies VALUES (?)", (await request.body(),))


@feeding.post("/events")
async def feed(request: Request) -> None:
    recognizer.feed(json.decode(await request.body()))
