"""Build records, send them through JSON, and index the words in them."""

import json
from collections import defaultdict


def word(number: int) -> str:
    return f"w{number * 7919 % 20011:x}"


def record(number: int) -> dict[str, object]:
    return {
        "id": number,
        "text": " ".join(word(number + i * i) for i in range(3 + number % 9)),
        "place": {"x": number % 97 / 4, "tags": [word(number), word(number + 1)]},
    }


def main() -> None:
    index: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)
    for first in range(0, 28000, 4000):
        batch = json.loads(json.dumps([record(first + i) for i in range(4000)]))
        for entry in batch:
            for position, text in enumerate(entry["text"].split()):
                index[text].append((entry["id"], position))
    ranked = sorted(index.items(), key=lambda item: (-len(item[1]), item[0]))
    print(len(ranked), [(text, places[-1]) for text, places in ranked[:5]])


main()
