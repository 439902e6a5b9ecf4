"""What a shop would write for itself: FastAPI, plain `def` endpoints, and SQLite with a commit for each request.

It has a fixed logit and a budget. It learns nothing, and checks neither tokens nor repeats.
"""

import json
import math
import os
import sqlite3
import threading

from fastapi import FastAPI
from pydantic import BaseModel

app, lock = FastAPI(), threading.Lock()
db = sqlite3.connect(os.environ["HAND_DB"], check_same_thread=False)
db.executescript(
    """PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
    CREATE TABLE offers (id INTEGER PRIMARY KEY, person TEXT, features TEXT, payment REAL, choice TEXT);
    CREATE TABLE budget (remaining REAL); INSERT INTO budget VALUES (1e9);"""
)


class Offer(BaseModel):
    person: str
    features: dict[str, float | str]


class Outcome(BaseModel):
    offer_id: str
    choice: str


@app.get("/healthz")
def health() -> dict:
    return {}


@app.post("/v1/offers")
def offer(body: Offer) -> dict:
    utility = -2 + 0.005 * sum(cell for cell in body.features.values() if isinstance(cell, float))
    payment = max((0, 5, 10, 20), key=lambda each: (30 - each) / (1 + math.exp(-utility - 0.12 * each)))
    with lock, db:
        db.execute("UPDATE budget SET remaining = remaining - ?", (payment,))
        row = (body.person, json.dumps(body.features), payment)
        number = db.execute("INSERT INTO offers VALUES (NULL, ?, ?, ?, NULL)", row).lastrowid
    return {"offer_id": str(number), "payments": {"no": "0.00", "buy": f"{payment:.2f}"}}


@app.post("/v1/outcomes")
def outcome(body: Outcome) -> dict:
    with lock, db:
        change = "UPDATE offers SET choice = ? WHERE id = ? RETURNING payment"
        ((owed,),) = db.execute(change, (body.choice, int(body.offer_id))).fetchall()
    return {"owed": f"{owed:.2f}"}
