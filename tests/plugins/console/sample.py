"""Invented data, in the formats that people import, and a shop's tools."""

import json
from datetime import UTC, datetime

from dormio import tool

CHATS = {
    "2024-03-02": [
        "I live in Oslo. Which houseplants cope with a dark winter?",
        "A snake plant or a pothos needs very little light.",
    ],
    "2024-09-14": [
        "I'm allergic to peanuts. What can replace satay sauce?",
        "Sunflower seed butter, with lime and soy sauce, comes very close.",
    ],
    "2025-05-20": [
        "I live in Lisbon now. Is it too hot there for a fern?",
        "Keep it in the shade and mist it, and it should do well.",
    ],
    "2025-10-03": [
        "My sister Ingrid is vegetarian, and she visits every spring for dinner by the river.",
        "That is a good season for it. Shall I keep a list of places?",
    ],
}
RELATIONS = {
    "Ana": "works_at Tidewater, lives_in Lisbon, sister_of Ingrid, member_of Rowing club, plans Japan trip",
    "Tidewater": "builds Harbour app, builds Billing API, employs Tomas, employs Priya, employs Noor, based_in Lisbon",
    "Harbour app": "uses Postgres, uses React, led_by Priya, ships Spring release, depends_on Billing API",
    "Billing API": "uses Postgres, led_by Tomas, had March outage, serves Fjord Ferries, serves Baltic Cargo",
    "Ingrid": "lives_in Bergen, plays Cello, mother_of Elias, works_at City library, cooks Vegetarian food",
    "Elias": "lives_in Bergen, likes Dinosaurs",
    "Rowing club": "trains_on Tagus, coached_by Duarte, enters June regatta, includes Marta",
    "Japan trip": "visits Kyoto, visits Kanazawa, visits Naoshima, needs Rail pass, with Marta",
    "Kyoto": "has Moss garden, has Tea class",
    "Lisbon": "lies_on Tagus, has Alfama, has Saturday market",
}


def chatgpt_export():
    conversations = []
    for day, texts in CHATS.items():
        start = datetime.fromisoformat(day).replace(hour=12, tzinfo=UTC).timestamp()
        mapping, parent = {}, None
        for index, (role, text) in enumerate(zip(("user", "assistant"), texts, strict=True)):
            id, content = f"{day}-{index}", {"content_type": "text", "parts": [text]}
            message = {"id": id, "author": {"role": role}, "create_time": start + index, "content": content}
            mapping[id], parent = {"id": id, "parent": parent, "message": message}, id
        conversations.append(
            {"id": day, "title": day, "create_time": start, "mapping": mapping, "current_node": parent}
        )
    return json.dumps(conversations)


def mcp_memory(relations=None):
    """`relations` are (source, relation, target)."""
    relations = relations or [
        (source, *link.split(" ", 1)) for source, links in RELATIONS.items() for link in links.split(", ")
    ]
    names = dict.fromkeys(name for source, _, target in relations for name in (source, target))
    rows = [{"type": "entity", "name": name, "entityType": "thing", "observations": []} for name in names]
    rows += [{"type": "relation", "from": a, "relationType": relation, "to": b} for a, relation, b in relations]
    return "\n".join(map(json.dumps, rows))


def booking_tool(booked):
    @tool(always=True)
    async def book_table(restaurant: str, guests: int, note: str = "") -> str:
        """Book a table."""
        booked.append((restaurant, guests))
        return f"Booked for {guests}."

    return book_table
