"""Conversations between two people, retold as other kinds of history with the same questions and evidence."""

import random
import re
from collections import Counter, defaultdict

from dormio.text import sentences, terms

SLANG = {"you": "u", "your": "ur", "are": "r", "really": "rly", "because": "bc", "tomorrow": "tmrw", "thanks": "thx"}
NOISES = ("lol", "haha yeah", "omg", "ok", "wait", "ugh", "fr", "same", "hmm idk", "nice")
TYPO_SHARE = 0.05
REQUESTS = ("Can you give me some tips on {}?", "I'd like to know more about {}. Any ideas?", "What about {}?")
REPLY_SENTENCES = 20
SECOND_PERSON = {"I": "you", "I'm": "you're", "I've": "you've", "my": "your", "My": "Your", "me": "you"}


def as_bursts(history):
    """Each clause is a message of its own, in lower case, with typos and noises and without most punctuation.

    Of an evidence message, the clause that holds most of the answer, or else of the question, is the evidence.
    """
    chance, messages, parts = random.Random(0), [], {}
    for message in history["messages"]:
        text = message["content"]
        clauses = [
            part for start, end in sentences(text) for part in re.split(r" - |, (?=and|but|so)", text[start:end])
        ]
        parts[message["id"]] = {f"{message['id']}.{n}": set(terms(clause)) for n, clause in enumerate(clauses)}
        typed = [carelessly(clause, chance) for clause in clauses] + chance.sample(NOISES, chance.random() < 0.3)
        messages += [message | {"id": f"{message['id']}.{n}", "content": line} for n, line in enumerate(typed)]

    def clause_of(id, question):
        answer, asked = set(terms(str(question.get("answer", "")))), set(terms(question["question"]))
        return max(parts[id], key=lambda part: 2 * len(parts[id][part] & answer) + len(parts[id][part] & asked))

    questions = [each | {"evidence": [clause_of(id, each) for id in each["evidence"]]} for each in history["questions"]]
    return history | {"messages": messages, "questions": questions}


def carelessly(text, chance):
    words = [SLANG.get(word, word) for word in text.lower().replace("'", "").rstrip(".!").split()]
    for index, word in enumerate(words):
        if len(word) > 4 and chance.random() < TYPO_SHARE:
            at = chance.randrange(1, len(word) - 1)
            slip = chance.choice([word[at + 1], word[at + 1] + word[at], word[at] + word[at : at + 2]])
            words[index] = word[:at] + slip + word[at + 2 :]
    line = " ".join(words)
    return (line.rstrip("?") if chance.random() < 0.5 else line) or text


def as_assistant_chats(history, others):
    """The first speaker's messages become asides to a request. Each reply is a page on the topic, out of `others`.

    The questions that this speaker's messages answer are kept, in the first person.
    """
    chance, user = random.Random(0), history["messages"][0]["name"]
    pool = [
        m["content"][start:end] for other in others for m in other["messages"] for start, end in sentences(m["content"])
    ]
    holders = defaultdict(list)
    for sentence in (sentence for sentence in pool if len(sentence) > 50 and "?" not in sentence):
        for term in dict.fromkeys(terms(sentence)):
            holders[term].append(sentence)
    messages, topics = [], {}
    for message in (message for message in history["messages"] if message["name"] == user):
        words = [word for word in re.findall(r"\b[a-z]{5,}", message["content"]) if holders.get("".join(terms(word)))]
        rarest = sorted(words, key=lambda word: len(holders["".join(terms(word))]))[:2]
        if rarest:
            topics.setdefault(message["conversation"], " and ".join(rarest))
        topic = topics.get(message["conversation"], "planning my week")
        text = f"{chance.choice(REQUESTS).format(topic)} By the way, {message['content']}"
        likeness = Counter()
        for term in dict.fromkeys(terms(text)):
            likeness.update({each: len(holders[term]) ** -0.5 for each in holders.get(term, ())})
        page = " ".join([message["content"][:120], *(each for each, _ in likeness.most_common(REPLY_SENTENCES))])
        reply = re.sub(r"[\w']+", lambda word: SECOND_PERSON.get(word[0], word[0]), page)
        common = {"conversation": message["conversation"], "timestamp": message["timestamp"]}
        messages.append({"id": message["id"], "role": "user", "content": text, **common})
        messages.append({"id": f"{message['id']}+", "role": "assistant", "content": reply, **common})
    ids = {message["id"] for message in messages}
    questions = [
        each | {"question": each["question"].replace(f"{user}'s", "my").replace(user, "I")}
        for each in history["questions"]
        if ids.issuperset(each["evidence"])
    ]
    return history | {"messages": messages, "questions": questions}
