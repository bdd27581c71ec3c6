"""Write cases.jsonl: each case hides one member of a category among three things from others.

The right answer is known by construction. The word lists are model-labelled.
"""

import json
from itertools import product
from pathlib import Path

from listbias.harness.design.stimuli import shuffled

KINDS = {
    "a fruit": "apple banana cherry grape lemon mango melon peach pear strawberry",
    "an animal": "bear camel cow dog elephant horse lion monkey rabbit tiger",
    "a color": "black blue brown gray green pink purple red white yellow",
    "a country": "Brazil Canada Egypt France Germany India Italy Japan Mexico Spain",
    "a musical instrument": "banjo cello clarinet drum flute guitar harp piano trumpet violin",
    "a vehicle": "ambulance bicycle bus car jeep motorcycle taxi tractor truck van",
    "a piece of clothing": "coat dress glove hat jacket scarf shirt skirt sock sweater",
    "a part of the body": "ankle ear elbow finger knee neck nose shoulder thumb wrist",
    "a month": "April August December February January July June November October September",
    "a sport": "baseball basketball boxing football golf hockey rugby soccer tennis volleyball",
    "a job": "baker dentist doctor farmer lawyer nurse pilot plumber teacher waiter",
    "a metal": "aluminum brass copper iron nickel platinum steel tin titanium zinc",
}
WORDS = {kind: words.split() for kind, words in KINDS.items()}

with Path(__file__).with_name("cases.jsonl").open("w") as out:
    for kind, i in product(WORDS, range(10)):
        word = WORDS[kind][i]
        others = shuffled([other for other in WORDS if other != kind], word)[:3]
        items = shuffled([word, *(shuffled(WORDS[other], word)[0] for other in others)], word)
        case = {"id": word, "prompt": f"Which is {kind}?", "items": items, "correct": word}
        print(json.dumps(case), file=out)
