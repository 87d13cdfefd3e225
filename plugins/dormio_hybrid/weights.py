"""The table of ranking constants. Weights and gaps are in log-odds, so that they add up.

They were tuned together, so measure any change with the retrieval benchmark (docs/benchmarks/recall.md).
"""

# Sizes
LONG = 700  # characters past which a message is more like a document than a remark
SHORT = 80  # characters up to which a passage loses nothing for its length
PLENTY = 100  # passages from which standing out in a scope means something

# Matching words
BM25_K = 1.2
BM25_B = 0.4
NEARBY_K = 0.6  # uses nearby saturate sooner than a passage's own
UNSEEN_PASSAGES = 100  # a few records say little about which words are rare, so every scope counts as this much larger
USES_OF_AN_UNUSED_WORD = 3  # gives a rarity to a word that only its related words stand for
LEAST_QUERY_RARITY = 3  # keeps a query of common words from being scaled up
ASKED_DISCOUNT = 0.7  # the share of a use that is lost by standing in a question
LEAST_RELATED_SHARE = 0.2  # a related word that is worth less of a use adds only noise
MISSPELT_SHARE = 0.8
BARE_SHARE = 0.8  # for a word of the query without its prefix or ending
ECHO_IN_CONVERSATION = 0.3  # the share of a long reply's use that counts for its conversation
# Talk stays on a topic once it is raised: the share of a use that reaches the next passage, and how many it reaches.
REACH = {"after": (0.8, 6), "before": (0.6, 4)}
USUAL_TERMS = 12  # where messages are shorter, as in bursts of chat, a topic lasts for more of them
LEAST_PACE = 0.5  # but for at most twice as many

# The signals `keywords`, `meaning`, `answer`, `nearby` and `conversation`
KEYWORDS = 0.5
NAME_AND_DATE_WORDS = 0.45
MEANING = 0.7
ANSWER_WORDS = 0.5
ANSWER_MEANING = 0.2
NEARBY_WORDS = 0.9
NEARBY_MEANING = 0.3
CONVERSATION_WORDS = 0.4
CONVERSATION_MEANING = 0.25
HALF_TRUSTED_VECTORS = 20  # with this many, a scope's own mean and deviation count as much as the embedder's
PRIOR_DEVIATION = 1.5  # times the embedder's, since one scope's texts vary more than unrelated ones

# `speaker`
ONLY_SPEAKER = 2.6
ONE_OF_SPEAKERS = 1.3
FURTHER_SPEAKER_SHARE = 0.5
REPLY = 0.5  # what any reply loses, unless the query asks for it
WORDY_REPLY = 2.5  # and what it loses besides
WORDY = 1000  # at this many characters

# `date`
SAID_THEN = 2
SAID_OR_ABOUT_THEN = 2.5
ABOUT_THEN = 1
# People tell of a thing in the days after it, more than in the days before: days that count as one step away.
DAYS_BEFORE = 2
DAYS_AFTER = 7
FADING_STEPS = 2.5
PRECISE_TIMES = 3  # a passage is about a period if its own is at most this many times as long
PRECISE_DAYS = 32  # or at most this long

# `detail`
HAS_TIME = 1.8
HAS_NAME = 1.4

# `substance`
USUAL_SUBSTANCE = 2.3
DERIVED_SUBSTANCE = 1
NEW_TO_CONVERSATION, MOST_NEW_TO_CONVERSATION = 0.55, 25  # for the log of such terms, up to this many
NEW_TO_SCOPE, MOST_NEW_TO_SCOPE = 0.45, 6
FIRST_PERSON = 0.4
ASKING = 1.2
OPENING = 0.5
LEAST_SUBSTANCE_SHARE = 0.2  # in a small scope, the little that there is to go on should decide

# `likeness`
LIKENESS = 0.3
MOST_LIKENESS = 3.5  # in deviations
GOOD_ROWS = 80  # how many of the best are compared with each other
THEME_ROWS = 5  # how many make the theme that they are compared with
THEME_SOFTNESS = 2
ORDINARY_ROWS = 128  # about how many stand for the whole scope

# Evidence that a passage bears on the query at all. From 1 up, chance is unlikely.
CHANCE_DEVIATIONS = 2.7
COVERAGE_WITH_MEANING = 0.5
COVERAGE_ALONE = 1.7
COVERAGE_WITHOUT_VECTOR = 3
PASSAGE_COVERAGE = 0.5  # covering the passage counts this much of covering the query
PERSONAL_QUERY = 0.3  # a query about the speakers or their past is meant for memory
NAMED_SPEAKER = 0.6
DATE_EVIDENCE = 0.5  # shared among the query's terms and the date
EVIDENCE_RELIEF = 0.5  # the share that a hit beside a sure one is spared in a scope of plenty
CLOSE_GAP = 0.75  # a message this near the best needs no evidence
CLOSE_GAP_IN_PLENTY = 3.25  # and this much further in a scope of plenty
FURTHER_SPAN_GAP = 1
FURTHER_SPAN_EVIDENCE = 1.5

# Adjusting hits
USUAL_IMPORTANCE = 0.5
TRUE_THEN = 2
ABOUT_FACT_GAP = 3  # a message was found for its fact if the fact scores within this of it
REPLACES = 0.1
OUTDATED = -1
OUTDATED_ASIDE = -0.1  # for a message that was found for something else that it says
STATED_SHARE = 0.5  # of a fact's wording, for a message to stand in for it
SAME_CONVERSATION = 0.3
FURTHER_LONG_REPLY = 0.7
LONG_REPLY_PLACE = 0.25  # of a candidate's place
LENGTH = -0.8

# A hit's score is its signals' sum, squeezed between 0 and 1.
EVEN_ODDS = 8
SOFTNESS = 3
