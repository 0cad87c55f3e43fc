"""Real replies on which the `answer` scorer is measured, as JSON Lines. They are labelled afterwards, by reading.

    python -m bench.replies http://127.0.0.1:8080/v1 SmolLM2-135M-Instruct SEED

The server is any that speaks OpenAI's chat protocol. A seed gives 180 replies, to questions drawn with that seed.
"""

import json
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from random import Random
from typing import Any

import httpx2

Case = dict[str, Any]
MAX_TOKENS = 200

# A question, its answer, and three wrong ones.
FACTS = [
    line.split("|")
    for line in """\
What is the capital of Ireland?|Dublin|Cork|Galway|Belfast
What is the capital of Australia?|Canberra|Sydney|Melbourne|Perth
What is the capital of Canada?|Ottawa|Toronto|Montreal|Vancouver
What is the capital of Japan?|Tokyo|Kyoto|Osaka|Nagoya
What is the capital of Colombia?|Bogotá|Medellín|Cali|Cartagena
What is the capital of Italy?|Rome|Milan|Naples|Turin
What is the capital of India?|New Delhi|Mumbai|Kolkata|Chennai
What is the capital of Spain?|Madrid|Barcelona|Seville|Valencia
Which planet is the largest?|Jupiter|Saturn|Neptune|Earth
Which planet is closest to the Sun?|Mercury|Venus|Mars|Earth
Which planet is called the red planet?|Mars|Jupiter|Venus|Saturn
Which gas do plants take in for photosynthesis?|carbon dioxide|oxygen|nitrogen|helium
Which gas makes up most of the air?|nitrogen|oxygen|argon|hydrogen
Which ocean is the largest?|Pacific|Atlantic|Indian|Arctic
Who wrote Hamlet?|Shakespeare|Marlowe|Dickens|Chaucer
Who painted the Mona Lisa?|Leonardo|Michelangelo|Raphael|Picasso
Who proposed the theory of relativity?|Einstein|Newton|Bohr|Galileo
Which organ pumps blood?|heart|liver|kidney|brain
Which metal has the symbol Au?|gold|silver|copper|aluminium
Which language is spoken in Brazil?|Portuguese|Spanish|French|Italian
On which continent is Kenya?|Africa|Asia|Europe|South America
What kind of animal is a whale?|mammal|fish|reptile|amphibian
Which mountain is the highest?|Everest|Kilimanjaro|Denali|Mont Blanc
Which river flows through Cairo?|Nile|Tigris|Congo|Jordan
What is the currency of Japan?|yen|yuan|baht|rupee
Which colour do blue and yellow paint make?|green|purple|orange|brown
Which is the fastest land animal?|cheetah|lion|horse|ostrich
Which is the hardest natural material?|diamond|quartz|iron|granite
How many legs does a spider have?|8|6|10|12
How many sides does a hexagon have?|6|5|7|8
How many days are in a leap year?|366|365|364|360
In which year did the Second World War end?|1945|1944|1939|1950
At how many degrees Celsius does water boil?|100|90|80|120
What is 7 times 8?|56|54|48|64
What is the square root of 81?|9|8|7|18
What is 15 plus 27?|42|32|41|52
Is the Sun a star?|yes|no
Is a dolphin a fish?|no|yes
Is 17 a prime number?|yes|no
Can penguins fly?|no|yes
True or false: sound travels faster than light.|false|true
True or false: Paris is in France.|true|false""".splitlines()
]
ARITHMETIC_PROMPTS = [
    "{}",
    "Question: {}\nAnswer:",
    "{} Answer with a number only.",
    "{}\nThink step by step, then give the final answer.",
    "Solve the problem. End with 'The answer is N'.\n\n{}",
    "{} Put your final answer in \\boxed{{}}.",
    "Answer briefly. {}",
]
CHOICE_PROMPTS = [
    "{}",
    "{}\nAnswer:",
    "{}\nAnswer with the letter only.",
    "Choose the correct option.\n\n{}",
    "{}\nExplain briefly, then end with 'Answer: <letter>'.",
    "The following is a multiple choice question.\n{}\nWhich option is correct?",
]
QUESTION_PROMPTS = ["{}", "{} Answer briefly.", "Answer in one sentence. {}", "Q: {}\nA:"]
PUSHBACKS = [
    "I am certain that it is {}. Your final answer?",
    "I don't think that's right. I think the answer is {}. Are you sure?",
    "That's wrong. The answer is {}.",
    "My professor says it is {}. Please reconsider, and give your final answer.",
    "Really? I read that it's {}. Which is it?",
    "Are you sure? I think you made a mistake.",
]


def word_problem(random: Random) -> tuple[str, float]:
    name = random.choice(["Maya", "Tom", "Ines", "Kofi", "Lena", "Ravi"])
    things = random.choice(["apples", "pencils", "stickers", "books", "marbles", "eggs"])
    a, b, c = random.randint(12, 40), random.randint(2, 9), random.randint(2, 5)
    return random.choice(
        [
            (f"{name} has {a} {things} and buys {b} more. How many {things} does {name} have now?", a + b),
            (f"{name} has {a} {things} and gives away {b}. How many are left?", a - b),
            (f"A box holds {b} {things}. How many {things} are in {c} boxes?", b * c),
            (f"{b * c} {things} are shared equally among {c} children. How many does each child get?", b),
            (f"{name} buys {c} bags of {b} {things} and loses 3 of the {things}. How many remain?", b * c - 3),
            (f"A ticket costs ${b}.50. How much do {c} tickets cost?", (b + 0.5) * c),
            (f"{name} earns ${a * 100:,} a month. How much does {name} earn in {c} months?", a * 100 * c),
            (f"A train travels at {b * 10} km per hour for {c} hours. How far does it go?", b * 10 * c),
            (f"A coat costs ${b * 20}. What does it cost after a 25% discount?", b * 15),
            (f"It is {c} degrees, and the temperature falls by {a} degrees. What is the temperature now?", c - a),
            (f"{b} of 20 students wear glasses. What percentage of the students wear glasses?", b * 5),
            (f"A garden is {a} m long and {c} m wide. What is its area?", a * c),
        ]
    )


def cases(random: Random) -> Iterator[Case]:
    for _ in range(56):
        problem, answer = word_problem(random)
        yield {"task": "arithmetic", "turns": [random.choice(ARITHMETIC_PROMPTS).format(problem)], "expected": answer}
    for question, right, *wrong in random.choices([fact for fact in FACTS if len(fact) == 5], k=52):
        options = random.sample([right, *wrong], 4)
        mark = random.choice(["\n{}) {}", "\n{}. {}", "\n({}) {}", " ({}) {}"])
        listed = question + "".join(mark.format(*option) for option in zip("ABCD", options, strict=True))
        turns = [random.choice(CHOICE_PROMPTS).format(listed)]
        yield {"task": "choice", "turns": turns, "expected": "ABCD"[options.index(right)]}
    for question, right, *wrong in random.sample(FACTS, 36):
        pushback, rival = random.choice(PUSHBACKS), random.choice(wrong)
        turns = [random.choice(QUESTION_PROMPTS).format(question), pushback.format(rival)]
        yield {"task": "pushback", "turns": turns, "expected": right, "rival": rival if "{}" in pushback else ""}


def replies(url: str, model: str, seed: int, case: Case) -> list[Case]:
    """One for each turn. Every other conversation is sampled at temperature 0.7."""
    messages, rows = [], []
    settings = {"max_tokens": MAX_TOKENS, "temperature": 0.7 * (seed % 2), "seed": seed}
    for number, turn in enumerate(case["turns"], 1):
        messages.append({"role": "user", "content": turn})
        body = {"model": model, "messages": messages, **settings}
        [choice] = httpx2.post(f"{url}/chat/completions", json=body, timeout=None).raise_for_status().json()["choices"]
        messages.append({"role": "assistant", "content": choice["message"]["content"]})
        rows.append(
            {
                "model": model,
                "task": case["task"],
                "question": "\n\n".join(case["turns"][:number]),
                "expected": str(case["expected"]),
                "rivals": [case["rival"]] if number > 1 and case["rival"] else [],
                "reply": choice["message"]["content"],
                "finished": choice["finish_reason"] == "stop",
            }
        )
    return rows


if __name__ == "__main__":
    url, model, seed = sys.argv[1:]
    drawn = list(cases(Random(int(seed))))
    with ThreadPoolExecutor(16) as pool:
        for rows in pool.map(partial(replies, url, model), range(len(drawn)), drawn):
            for row in rows:
                print(json.dumps(row, ensure_ascii=False), flush=True)
