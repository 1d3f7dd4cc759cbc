"""A support bot for a bicycle shop. A lookup stands in for the model, so it runs offline."""

from pathlib import Path

RETURN_DAYS = 30

FACTS = {
    "return": f"You can return any unridden bicycle within {RETURN_DAYS} days.",
    "refund": f"We refund the full price for {RETURN_DAYS} days after delivery.",
    "deliver": "Delivery takes 3 working days.",
    "warranty": "Every frame has a warranty of 5 years.",
    "open": "The workshop is open Monday to Saturday.",
}


def answer(question: str) -> str:
    signature = Path(__file__).with_name("signature.txt").read_text(encoding="utf-8").strip()
    known = (fact for topic, fact in FACTS.items() if topic in question.lower())
    return f"{next(known, 'I will pass your question to a colleague.')} {signature}"
