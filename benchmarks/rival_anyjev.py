"""AnyJev's decisions, for remedies.py. Usage: rival_anyjev.py MODEL DTYPE, in AnyJev's own venv.

Reads a case from each line, and answers with a line that holds the pick and its CPU seconds.
"""

import json
import sys
import time

from anyjev import Decider, Question
from anyjev.backends.hf import HFBackend

decider = Decider(HFBackend(sys.argv[1], device="cpu", dtype=sys.argv[2]), canonical_order=True)
for line in sys.stdin:
    prompt, items = json.loads(line)
    start = time.process_time()
    question = Question.choice("Which option is the right answer?", items, name="answer")
    pick = decider.decide(prompt, [question])["answer"].answer
    print(json.dumps([pick, time.process_time() - start]), flush=True)
