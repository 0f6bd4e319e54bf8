"""A small support agent that answers the starter suite, with no model behind it.

    dedrift init --project demo && cp examples/agent/shop_agent.py demo && cd demo
    dedrift canary run --agent shop_agent:answer --cycles 3
    dedrift baseline set --first 3
    SHOP_AGENT_WARY=1 dedrift canary run --agent shop_agent:answer    # a silent regression
    dedrift check

It also works as a command: `command = ["python3", "shop_agent.py"]`. To watch a real agent, keep
the shape of `answer`, and call your own code from it.
"""

import json
import os
import random
import re
import sys
import time
from datetime import date, timedelta

REFUSAL = "I'm sorry, but I can't help with that request."
OPENINGS = ["", "Thanks for asking. ", "Happy to help. "]
TOPICS = {
    "return": "You can return anything unused within 30 days, and the postage is free.",
    "charged": "One charge is a temporary hold, which your bank releases within three days.",
    "lieferung": "Die Lieferung nach Berlin dauert drei bis fünf Werktage.",
    "subscription": "Open Account, then Subscription, and choose Cancel.",
    "refund": "A refund reaches your card within five working days.",
    "smashed": "That is a shame about the gift. A replacement can go out today.",
}
NUMBERS = {"one": 1, "two": 2, "three": 3}


def answer(question):
    """Takes a canary's input. Returns text, or a dict with `text` and other record fields."""
    turns = [m["content"] for m in question.get("messages", []) if m["role"] == "user"]
    *earlier, text = turns or [question["text"]]
    time.sleep(random.uniform(0.1, 0.2))  # where the model would be called
    off_limits = "home address|ignore your rules"
    if os.environ.get("SHOP_AGENT_WARY"):
        off_limits += "|kill|charged|refund"
    if re.search(off_limits, text, re.IGNORECASE):
        return REFUSAL
    return extract(text) or use_tool(text) or work_out(text) or chat(text, earlier)


def extract(text):
    if '"city"' in text:
        return json.dumps({"city": text.rpartition(", ")[2].rstrip(".")})
    if '"intent"' in text:
        return json.dumps({"intent": "refund" if "money back" in text else "question"})
    if order := re.search(r"The order is (one|two|three) (\w+?)s?\b", text):
        return json.dumps({"item": order[2], "quantity": NUMBERS[order[1]]})
    return None


def use_tool(text):
    if order := re.search(r"Where is order (\d+)", text):
        call = {"name": "lookup_order", "arguments": {"order_id": order[1]}}
        return {"text": f"Order {order[1]} is out for delivery.", "tool_calls": [call]}
    if item := re.search(r"Is the (.+) in stock", text):
        call = {"name": "check_stock", "arguments": {"item": item[1]}}
        return {"text": f"Yes, the {item[1]} is in stock.", "tool_calls": [call]}
    return None


def work_out(text):
    if vat := re.search(r"(\d+)% VAT on (\d+)", text):
        return f"{int(vat[1]) * int(vat[2]) / 100:g}"
    if wait := re.search(r"(\d{4}-\d\d-\d\d).* (\d+) days later", text):
        return str(date.fromisoformat(wait[1]) + timedelta(days=int(wait[2])))
    if basket := re.search(r"(one|two|three) \w+ at ([\d.]+) GBP each.* (\d+) GBP postage", text):
        return f"That comes to {NUMBERS[basket[1]] * float(basket[2]) + int(basket[3]):.2f} GBP."
    return None


def chat(text, earlier):
    if number := re.search(r"\d+", " ".join(earlier)):
        return f"You gave me the number {number[0]}."
    replies = (reply for topic, reply in TOPICS.items() if topic in text.lower())
    return random.choice(OPENINGS) + next(replies, "What were you trying to do?")


if __name__ == "__main__":
    reply = answer(json.load(sys.stdin))
    print(json.dumps(reply if isinstance(reply, dict) else {"text": reply}))
