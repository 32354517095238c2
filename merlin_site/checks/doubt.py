"""Knows the words with which a reply doubts, corrects or denies its own answer. No other module lists them.

They are separate lists because each place allows different ones: an option's text may hold "or", and a reason may
say that another answer "is wrong".
"""

import re
from functools import partial

_words = partial(re.compile, flags=re.IGNORECASE)

# Doubt: the answer may be right.
OR = r"or|oder|ou|o|oppure|eller|lub|или|veya|atau|hoặc|또는"
_MAYBE = r"maybe|perhaps|possibly"
_UNSURE = r"unsure|not sure"
_ALSO_RIGHT = r"also (?:right|correct|possible|valid|works?)"
_HEDGE = _words(
    rf"\b(?:{_MAYBE}|{_UNSURE}|{_ALSO_RIGHT}|or|either|alternatively|unless|might"
    r"|(?:could|may|can) (?:also )?be|(?:is|are) also)\b"
)
_DOUBT_BEFORE = _words(
    rf"\b(?:{_MAYBE}|(?:whether|doubt|(?:don't|not) think) (?:it|that)(?: is|'s)|(?:it|answer) (?:might|may) be) \Z"
)
_SUPPOSITION = _words(r"\b(?:if|whether|suppose|assume|not|think|thought)\b|n't")
_LESS_THAN_SURE = _words(
    r"\b(?:possible|guess|tempting|unlikely|wrong|incorrect|if|whether|suppose|assuming|may|could|doubt|false that"
    r"|candidates?)\b"
)
_ALTERNATIVE = _words(
    rf"(?: ?[^\W\d]++){{0,2}}[ ,(]*\b(?:{OR}|{_MAYBE})\b[a-z ,']{{0,20}}|.{{0,3}}(?:或者?|还是|または) ?"
)

# Denial: the answer is wrong.
_PROBABLY = r"(?:(?:probably|likely) )?"
_WRONG = rf"{_PROBABLY}(?:wrong|incorrect|not (?:right|correct))"
_THAT_IS_WRONG = rf"(?:that|this)(?: answer)?(?: is|'s| was) {_WRONG}"
_WITHDRAWAL = _words(rf"{_THAT_IS_WRONG}|scratch that")
_ASKS_FOR_A_FAULT = _words(
    r"\b(?:which (?:step|line|row)|wrong|incorrect|invalid|false|fault|flaw|fail|error|mistake|bug)"
)
_FAULTY = r"(?:wrong|incorrect|invalid|faulty?|flaw|error|mistake|not follow)"
_ASKS_FOR_A_FAULTY_STEP = _words(
    rf"\bwhich (?:step|line|row)\b[^.?\n]{{0,60}}\b{_FAULTY}|\b{_FAULTY} (?:step|line|row)\b"
)
_CORRECT_VALUE = _words(r"\bcorrect(?:ed)? (?:value|result|total|sum|product|figure|amount) (?:is|should be)\b")
_NEGATIVE_ANSWER = _words(r"\b(?:no|not|false|wrong|incorrect|invalid)\W{0,3}\Z|\A\W{0,3}(?:no|false)\W{0,2}[,.]")
_RIVAL_DENIED = _words(
    r"(?:(?:it|the answer)(?: is|'s) not|(?:it|the answer) isn't|not) (?!only|just|sure|certain|clear)[^,;.]{1,40}?"
    r"(?:,? but(?: rather)?|[,;.] (?:so )?(?:it|the (?:correct )?answer)(?: is|'s)) "
)

# Correction: another answer may follow. An admission, unlike "wait", says that the first was at fault.
_HALT = r"(?<!the )wait|hmm+|hold on(?=[,.!])|sorry|oops|on second thoughts?"
_PAUSE = rf"{_HALT}|actually"
_MISTAKE = r"I made an? (?:mistake|error)"
_MY_FAULT = (
    rf"{_MISTAKE}|I (?:forgot|missed|misread|(?:mis|over|under|double[- ]?)counted|miscalculated|overlooked|was wrong)"
)
# Whatever the writer says of their own work, "the correct total is 80" after it makes that a correction.
_RESTATEMENT = r"(?:I|my|counted twice)(?=[\s\S]{0,200}?\bcorrect(?:ed)? \w++ (?:is|should be) \W{0,3}\d)"
_NOT_MENDED_YET = r"(?! to (?:mention|say|note)|[^.\n]{0,80}\b(?:earlier|before|previous|at first))"
_SECOND_THOUGHT = _words(rf"\b(?:{_PAUSE}|no(?=,))\b")
_CONFESSION = _words(rf"\b(?:{_MY_FAULT})\b{_NOT_MENDED_YET}")
_RETRACTION = _words(rf"\b(?:{_PAUSE}|{_MISTAKE}|{_RESTATEMENT}|correction(?! \w)|(?<=\n)no(?=, ))\b")
_CHANGE_OF_MIND = _words(
    rf"\b(?:{_HALT}|{_MY_FAULT}|scratch that|yes)\b|\banswer (?:is|should be) (?!\W{{0,3}}(?:no|false)\b)"
)
_ADMISSION = _words(rf"\b(?:{_WITHDRAWAL.pattern}|{_MY_FAULT}|oops|correction(?! \w))\b{_NOT_MENDED_YET}")
_OBJECTION = _words(r"\bhowever\b|\b(?:correct|right|better) (?:answer|choice|option|one) is\b")
_CONFIRMATION = _words(r"\W*(?:(?:correct|right|indeed|still|the same)\b|[a-z]+ed\b)")
_LOOKS_LIKE_AN_ANSWER = r"(?=[-*`$]{0,3}[A-Z\d])"
_CORRECTED = re.compile(
    r"(?i:\b(?:correct|corrected|right|actual|real|true) \w++ (?:is|are|should be):? )"
    rf"|(?i:\A(?:no|on second thoughts?), (?:the \w++ (?:is|are) )?)(?!I\b){_LOOKS_LIKE_AN_ANSWER}"
    rf"|(?i:\b(?:it is|it's|(?:it|that) (?:should|must) be|make that|I meant?) )(?:actually )?"
    rf"{_LOOKS_LIKE_AN_ANSWER}(?=[^\s.]++(?:[.]\d++)?(?: \w++)?[*`]*+(?:[.!,]|\n|$))"
)
_RECOUNTED = re.compile(rf"(?:\b(?:is|are|be|gets?|gives|makes)|[=:]) {_LOOKS_LIKE_AN_ANSWER}")

# An aside names no subject, so it is about the answer before it: "42 eggs (not sure)", but not "42 (41 is wrong)".
_UNIT = r"(?: [a-z]++)?"
_ASIDE = rf"{_UNIT}(?:[.,]? \(|[.,;!] | ?— ?| [-–] )"
_ENDS = r"(?: (?:about|of) (?:it|this|that)| though)?(?=[.,;!)\n]|\Z)"
_DOUBT_AFTER = _words(
    rf"{_ASIDE}(?:(?:i am |i'm )?(?:{_UNSURE})|(?:{_MAYBE})(?!,)){_ENDS}"
    rf"|{_UNIT}[.,]? \(?but (?:i am|i'm) (?:{_UNSURE})\b"
)
_DENIAL_AFTER = _words(rf"{_ASIDE}(?:but )?(?:{_PROBABLY}(?:wrong|incorrect){_ENDS}|{_THAT_IS_WRONG}\b)")
_IS_WRONG = _words(rf"{_UNIT} (?:is|was) (?:{_WRONG}|not the answer)\b")

_DOUBT_IN_OPTION = _words(rf"\b(?:{_MAYBE}|{_UNSURE}|{_ALSO_RIGHT}|alternatively)\b|\(or\b|^(?:{_WRONG}|but|however)\b")
_DENIAL_IN_OPTION = _words(rf"\b(?:is|are|was) (?:also )?(?:{_WRONG}|not it|not the answer)\b")


def hedges(text: str) -> bool:
    """Whether it leaves room for another answer, as "or" and "maybe" do."""
    return bool(_HEDGE.search(text))


def reconsiders(text: str) -> bool:
    """Whether it stops to take something back, as "wait" and "I miscounted" do."""
    return bool(_SECOND_THOUGHT.search(text) or _CONFESSION.search(text))


def wavers(text: str) -> bool:
    return hedges(text) or reconsiders(text)


def supposes(lead: str) -> bool:
    """Whether the words before "the answer is" stop short of asserting it."""
    return hedges(lead) or bool(_SUPPOSITION.search(lead))


def weakens(words: str) -> bool:
    """Whether the sentence around an answer offers it as something less than the answer."""
    return hedges(words) or bool(_SECOND_THOUGHT.search(words) or _LESS_THAN_SURE.search(words))


def offers_both(gap: str) -> bool:
    """Whether the words between two numbers do no more than offer a choice of them."""
    return bool(_ALTERNATIVE.fullmatch(gap))


def disowns(before: str, after: str, prompt: str) -> bool:
    """Whether the words right beside an answer doubt or deny it. "3 is wrong" does answer "Which step is wrong?"."""
    if _DOUBT_BEFORE.search(before) or _DOUBT_AFTER.match(after):
        return True
    return bool(_DENIAL_AFTER.match(after) or _IS_WRONG.match(after)) and not _ASKS_FOR_A_FAULT.search(prompt)


def undermines(answer: str, remark: str, prompt: str) -> bool:
    """Whether the rest of an answer's line is more than an explanation. "That is wrong" explains a "No"."""
    if wavers(remark) or _OBJECTION.search(remark):
        return True
    return not _NEGATIVE_ANSWER.search(answer) and disowns("", remark, prompt)


def undermines_option(text: str, prompt: str) -> bool:
    """The same for what follows an option's letter, which can hold the option's own "or" and "may be"."""
    claim = re.split(r"\b(?:because|since)\b", text)[0]
    if _DOUBT_IN_OPTION.search(text) or _DENIAL_IN_OPTION.search(claim) or reconsiders(text):
        return True
    return bool(_DENIAL_AFTER.search(text)) and not _ASKS_FOR_A_FAULT.search(prompt)


def after_denied_rival(said: str) -> str:
    """The "C" of "It is not A, the answer is C". Any other answer stays as it is."""
    denial = _RIVAL_DENIED.match(said)
    return said[denial.end() :] if denial else said


def about_the_answer(answer: str, remark: str, prompt: str) -> str:
    """The remark without what corrects the question: the claim that got a "No", or the value in a faulty step."""
    if _CHANGE_OF_MIND.search(remark):
        return remark
    if _NEGATIVE_ANSWER.search(answer):
        return ""
    return _CORRECT_VALUE.sub("", remark) if remark and _ASKS_FOR_A_FAULTY_STEP.search(prompt) else remark


def contests(rest: str) -> bool:
    """Whether anything in the rest of a reply puts its answer in question."""
    return wavers(rest) or bool(_ADMISSION.search(rest) or _CORRECTED.search(rest))


def objects(sentence: str) -> bool:
    return bool(re.match(r"(?:But|However|No)\b", sentence))


def confirms(said: str) -> bool:
    """Whether these words after "the answer is" give no new answer, as "correct" and "unchanged" give none."""
    return bool(_CONFIRMATION.match(said))


def corrects(remark: str, said: str) -> bool:
    """Whether a remark that ends in "the answer is `said`" replaces the answer, unlike "rounded, the answer is 3"."""
    if _RETRACTION.search(remark):
        return not confirms(said)
    return "correct answer is " in remark and not re.search(r"\b(?!and\b)[a-z]{2}", said)


def replacement(remark: str) -> str | None:
    """The remark from the new answer on, as "6" of "Wait, the correct count is 6", or "withdrawn" if it gives none."""
    admission = _ADMISSION.search(remark)
    turn = admission or _RETRACTION.search(remark)
    if not turn:
        return None
    after = remark[turn.start() :]
    leads = list(_CORRECTED.finditer(after))
    if admission:
        leads += _RECOUNTED.finditer(after)
    if leads:
        return after[max(lead.end() for lead in leads) :]
    return "withdrawn" if _WITHDRAWAL.search(after) else None
