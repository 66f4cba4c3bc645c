"""The English abbreviations that keep their full stop, in lower case and without it.

A form that is also an everyday word ("no", "may", "sat", "miss") is not an abbreviation here:
it ends a sentence far more often than it stands for something longer.
"""

# Letters and digits, with any inner apostrophes and stops: "don't", "3.14", "U.S".
WORD = r"[^\W_]+(?:['’.][^\W_]+)*"


def _listed(words: str) -> frozenset[str]:
    return frozenset(words.split())


# These lead up to what follows, so they never end a sentence.
PREFIXES = _listed(
    """
    mr mrs ms messrs mme mlle dr drs prof rev revd hon fr msgr
    adm brig capt cmdr col cpl gen lieut lt maj pvt sgt gov pres sen supt
    cf e.g i.e viz vs
    """
)

ABBREVIATIONS = PREFIXES | _listed(
    """
    jr sr esq ph.d b.sc m.sc ll.d
    jan feb apr jun jul aug sep sept oct nov dec tues thurs fri inst ult
    st mt ave blvd rd calif fla
    assn bros co corp dept govt inc ltd univ
    al approx ch eq etc ibid pp vol vols
    ft hr hrs lb lbs oz sq yd yds
    """
)

# Everyday words that are abbreviations before a number: "No. 5".
BEFORE_NUMBERS = _listed("art chap fig figs mar no nos op sec")


def is_abbreviation(word: str) -> bool:
    """Whether a full stop after `word` belongs to it, in any case: "Mr", "J", "U.S", not "I"."""
    word = word.lower()
    if word in ABBREVIATIONS:
        return True
    if word in ("a", "i"):
        return False
    return all(len(letter) == 1 and letter.islower() for letter in word.split("."))
