"""The words that tell a name's type, which `nam-unseen` keeps: Table 8 of Lu and Ng (2020)."""

from collections.abc import Iterator, Sequence

# Letter case and a final full stop make no difference, so each is listed once.
_PLACES = """
    bay beach canal cape city county desert gulf harbor inlet island islands islet islets mount
    mountain mountains mt ocean park peninsula plains pond province river road roads sea shore
    straits town valley
"""
_PEOPLE = """
    acting adm administrator admiral ambassador ambassadors archbishop archbishops assistant
    attorney bishop bishops brig brigadier capt captain ceo cfo chairman chancellor chancellors
    chief cmdr col colonel comdr commander commissioner commodore congressman congressmen
    congressperson congresswoman congresswomen consul coo corporal crpl crprl czar democrat deputy
    dr drs ensign father fathers gen gov governor governors govs holiness hon honorable inspector
    jr judge judges junior king kings leader leaders lieutenant lord lt maj major marquis mayor
    messrs minister mr mrs ms mssrs officer officers petty premier premiers pres president
    presidents prime princess prof queen queens rep repr representative representatives reps
    republican rev reverend reverends revs sargent secretary sen senator senators sens sergeant sgt
    sir stg undersecretaries undersecretary vicar vicars ladies-in-waiting lady-in-waiting
"""
_ORGANISATIONS = """
    a.b a.g ab ag airlines airways aktiebolag aktiengesellschaft assoc associates b.d.d.p b.v
    bancorp bddp bhd bnd bros brothers bv c.a cie co corp cos developments g.m.b.h gmbh group groupe
    grupo inc l.p laboratories laboratory lp ltd ltda m.e.t.a n.v nv p.c partners plc properties
    s.a s.p.a sa sdn stores
"""
_PHRASES = (
    *("first lady", "mission specialist", "prime minister", "de c.v", "de cv"),
    *("ladies in waiting", "ladies - in - waiting", "lady in waiting", "lady - in - waiting"),
)
_ENTRIES = {
    tuple(entry.split()) for entry in (*(_PLACES + _PEOPLE + _ORGANISATIONS).split(), *_PHRASES)
}
_LONGEST = max(map(len, _ENTRIES))


def affixes_in(name: Sequence[str]) -> Iterator[int]:
    """Yield the places in a name of the words that belong to a listed affix."""
    words = tuple(word.lower().removesuffix(".") for word in name)
    for start in range(len(words)):
        for stop in range(start + 1, min(start + _LONGEST, len(words)) + 1):
            if words[start:stop] in _ENTRIES:
                yield from range(start, stop)
