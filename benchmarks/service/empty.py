"""The yardsticks: a FastAPI route that does nothing, and one that only puts each body on disk."""

import os
import sqlite3

from fastapi import FastAPI, Request

app = FastAPI()
storing = FastAPI()
db = sqlite3.connect(os.environ["BODIES"], isolation_level=None, check_same_thread=False)
db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE bodies (body BLOB)")


@app.post("/events")
async def events() -> None:
    return None


@storing.post("/events")
async def store(request: Request) -> None:
    db.execute("INSERT INTO bodies VALUES (?)", (await request.body(),))
