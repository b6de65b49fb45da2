"""Small invented corpora in the layouts of the LDC's releases.

A source is written with its mentions marked as `{chain TYPE NAM|text}`, and `^` before a head that
is not the whole mention. Offsets are worked out here, by each corpus's documented rule.
"""

import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import cycle, islice
from xml.sax.saxutils import escape

CAST = [
    ("Ann", "Oslo", "cook"),
    ("Eva", "Lima", "judge"),
    ("Ida", "Cairo", "pilot"),
    ("Mia", "Perth", "nurse"),
    ("Zoe", "Quito", "baker"),
]

ACE_SOURCE = """<DOC>
<DOCID> $id </DOCID>
<DOCTYPE
 SOURCE="broadcast conversation"> STORY </DOCTYPE>
<BODY>
<TEXT>
<TURN>
<SPEAKER> {a PER NAM|$name} </SPEAKER>
{f ORG NAM|A&amp;B} hired {c PER NOM|the
^$job} in {g GPE NAM|$city}. {c PER PRO|He} thanked {a PER PRO|me}.
</TURN>
<TURN>
<SPEAKER> {b PER NAM|Bob} </SPEAKER>
{f ORG NOM|The {g GPE NAM|$city}based ^firm} pays {c PER PRO|him} well.
</TURN>
</TEXT>
</BODY>
</DOC>
"""

FORUM_SOURCE = """<post author="{a PER NAM|$name}" id="p1">
{c PER NOM|The ^$job} left {g GPE NAM|$city}. {a PER PRO|I} miss {c PER PRO|him} &amp; the food.
</post>
<post author="{b PER NAM|bob}" id="p2">
<quote orig_author="$name">
$quoted
</quote>
{b PER PRO|I} saw {c PER PRO|him} in <a href="x">{g GPE NOM|the ^city}</a> today.
</post>
"""

NEWS_SOURCE = """<DOC id="$id">
<HEADLINE>
{a PER NAM|$name} wins
</HEADLINE>
<TEXT>
{a PER NAM|$name} met {c PER NOM|a ^$job} in {g GPE NAM|$city}.
{a PER PRO|She} paid {c PER PRO|him}.
</TEXT>
</DOC>
"""

ONTONOTES_PART = """#begin document ($id); part 00$part
$id   $part   0    $name   NNP   (TOP(S(NP*)     -     -   -   Speaker#1   (PERSON)   (ARG0*)   (0)
$id   $part   1     paid   VBD         (VP*     pay   01   1   Speaker#1         *       (V*)     -
$id   $part   2      her  PRP$         (NP*      -     -   -   Speaker#1         *    (ARG1* (1|(0)
$id   $part   3     $job    NN            *)     -     -   -   Speaker#1         *         *)     1)
$id   $part   4    -LRB- -LRB-        (PRN*      -     -   -   Speaker#1         *         *      -
$id   $part   5      New   NNP         (NP*      -     -   -   Speaker#1     (GPE*         *      -
$id   $part   6    $city   NNP            *)     -     -   -   Speaker#1         *)        *      -
$id   $part   7    -RRB- -RRB-           *))     -     -   -   Speaker#1         *         *      -
$id   $part   8       /.     .           *))     -     -   -   Speaker#1         *         *      -

$id   $part   0       He   PRP   (TOP(S(NP*)     -     -   -   Bob_Lee    *    (1)
$id   $part   1     left   VBD         (VP*)     -     -   -   Bob_Lee    *     -
$id   $part   2       /?     .           *))     -     -   -   Bob_Lee    *     -

#end document
"""


@dataclass
class Marked:
    chain: str
    entity_type: str
    mention_type: str
    start: int
    end: int = 0
    head: int | None = None


def fill(template, number=0, **values):
    """No two of the first 25 numbers give the same text."""
    name, city, _ = CAST[number % len(CAST)]
    job = CAST[(number + number // len(CAST)) % len(CAST)][2]
    for key, value in {**values, "name": name, "city": city, "job": job}.items():
        template = template.replace(f"${key}", str(value))
    return template


def unmark(marked):
    """The source, and its mentions by chain. Offsets count every character; ends are exclusive."""
    source, opened, chains = "", [], defaultdict(list)
    for piece in re.split(r"(\{[^|]*\||\}|\^)", marked):
        if piece.startswith("{"):
            opened.append(Marked(*piece[1:-1].split(), len(source)))
        elif piece == "^":
            opened[-1].head = len(source)
        elif piece == "}":
            mention = opened.pop()
            mention.end = len(source)
            chains[mention.chain].append(mention)
        else:
            source += piece
    return source, chains


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8", newline="")
    return path


def write_apf(folder, name, marked):
    source, chains = unmark(marked)

    def charseq(start, end):
        first, after = (len(re.sub("<[^>]*>", "", source[:at])) for at in (start, end))
        return f'<charseq START="{first}" END="{after - 1}">{escape(source[start:end])}</charseq>'

    lines = ['<?xml version="1.0"?>', '<!DOCTYPE source_file SYSTEM "apf.v5.1.1.dtd">']
    lines += [f'<source_file URI="{name}.sgm">', f'<document DOCID="{name}">']
    for chain, mentions in chains.items():
        lines.append(f'<entity ID="{chain}" TYPE="{mentions[0].entity_type}" CLASS="SPC">')
        for m in mentions:
            lines.append(f'<entity_mention TYPE="{m.mention_type}" LDCTYPE="{m.mention_type}">')
            lines.append(f"<extent>{charseq(m.start, m.end)}</extent>")
            lines += [f"<head>{charseq(m.head or m.start, m.end)}</head>", "</entity_mention>"]
        named = charseq(mentions[0].start, mentions[0].end)
        lines += [f"<entity_attributes><name>{named}</name></entity_attributes>", "</entity>"]
    lines.append(
        f"<timex2><timex2_mention><extent>{charseq(0, 1)}</extent></timex2_mention></timex2>"
    )
    put(folder / f"{name}.sgm", source)
    return put(folder / f"{name}.apf.xml", "\n".join([*lines, "</document>", "</source_file>", ""]))


def write_ere(annotations, source_file, marked):
    source, chains = unmark(marked)
    stem = source_file.name.partition(".")[0]
    kind = "multi_post" if "<post" in source else "newswire"
    lines = ['<?xml version="1.0" encoding="UTF-8"?>']
    lines += [f'<deft_ere doc_id="{stem}" source_type="{kind}">', "<entities>"]
    for chain, mentions in chains.items():
        lines.append(f'<entity id="{chain}" type="{mentions[0].entity_type}">')
        for m in mentions:
            place = f'offset="{m.start}" length="{m.end - m.start}"'
            lines.append(f'<entity_mention noun_type="{m.mention_type}" {place}>')
            lines.append(f"<mention_text>{escape(source[m.start : m.end])}</mention_text>")
            if m.head:
                place = f'offset="{m.head}" length="{m.end - m.head}"'
                lines.append(f"<nom_head {place}>{source[m.head : m.end]}</nom_head>")
            lines.append("</entity_mention>")
        lines.append("</entity>")
    lines += ["</entities>", '<fillers><filler offset="0" length="1">&lt;</filler></fillers>']
    put(source_file, source)
    return put(annotations, "\n".join([*lines, "</deft_ere>", ""]))


def write_ontonotes(folder):
    """6, 2 and 2 files of two parts each, with their skeletons and automatic twins."""
    genres = cycle(("bc", "nw", "wb"))
    numbers = iter(range(10))
    for split, size in (("train", 6), ("development", 2), ("test", 2)):
        for number in islice(numbers, size):
            name = f"{next(genres)}/demo/00/demo_{number:04}"
            text = "".join(fill(ONTONOTES_PART, 2 * number + n, id=name, part=n) for n in range(2))
            skeleton = re.sub(r"(?m)^(\w\S* +\d +\d +)\S+", r"\1[WORD]", text)
            data = folder / "conll-2012" / "v4" / "data" / split / "data"
            for suffix in ("gold_conll", "auto_conll"):
                put(data / "english" / "annotations" / f"{name}.v4_{suffix}", text)
            put(data / "english" / "annotations" / f"{name}.v4_gold_skel", skeleton)
            put(data / "chinese" / "annotations" / f"{name}_zh.v4_gold_skel", skeleton)
    return folder


def write_ace(folder):
    """10 English documents in four passes each, and a Chinese one."""
    data = folder / "ace_2005_td_v7" / "data"
    for number, genre in zip(range(10), cycle(("bc", "cts", "wl"))):
        name = f"DEMO_2003{number:04}.0{number}"
        marked = fill(ACE_SOURCE, number, id=name)
        final = write_apf(data / "English" / genre / "timex2norm", name, marked)
        put(final.with_name(f"{final.name}.score"), final.read_text())
        for early in ("fp1", "fp2", "adj"):
            write_apf(
                data / "English" / genre / early, name, marked.replace("{b PER NAM|Bob}", "Bob")
            )
    write_apf(data / "Chinese" / "nw" / "adj", "XIN_0001", fill(ACE_SOURCE, id="XIN_0001"))
    return folder


TASK_RELEASES = {
    2016: ("LDC2016E64/data", "LDC2017E02/data/2016/eval"),
    2017: ("LDC2017E51/data", "LDC2017E54/data"),
}
_SOURCES, _EVENTS = "tac_kbp_eval_src_2016-2017", "tac_kbp_event_arg_comp_train_eval_2016-2017"
CATALOGUE_RELEASES = {
    2016: (f"{_SOURCES}/data/2016", f"{_EVENTS}/data/2016/eval/gold_standard"),
    2017: (f"{_SOURCES}/data/2017", f"{_EVENTS}/data/2017/eval"),
}


def write_kbp(folder, releases=TASK_RELEASES):
    """10 documents for training and development in three releases, and 3 for test."""
    annotated = "{c PER NOM|The ^$job} left."
    for number in range(4):
        data = folder / "LDC2015E29_DEFT_Rich_ERE_English_Training_Annotation_V2" / "data"
        marked = fill(FORUM_SOURCE, number, quoted=annotated)
        for copy, suffix, header in (("cmptxt", "cmp.txt", ""), ("mpdfxml", "xml", "<doc>\n")):
            source = data / "source" / copy / f"e29_{number}.{suffix}"
            write_ere(data / "ere" / copy / f"e29_{number}.rich_ere.xml", source, header + marked)
    for number in range(3):
        data = folder / "LDC2015E68" / "data"
        source = data / "source" / f"e68_{number}.cmp.txt"
        marked = fill(FORUM_SOURCE, number + 4, quoted=annotated)
        write_ere(data / "ere" / f"e68_{number}.rich_ere.xml", source, marked)
    for cast, year in ((10, 2016), (0, 2017)):
        sources, annotations = releases[year]
        for number, (language, genre) in enumerate(
            (("eng", "df"), ("eng", "nw"), ("eng", "nw"), ("spa", "nw"))
        ):
            name = f"{language.upper()}_{genre.upper()}_{year}_{number}"
            template = FORUM_SOURCE if genre == "df" else NEWS_SOURCE
            write_ere(
                folder / annotations / language / genre / "ere" / f"{name}.rich_ere.xml",
                folder / sources / language / genre / f"{name}.xml",
                fill(template, cast + number, id=name, quoted="The $job left."),
            )
    events = '<deft_ere doc_id="old"><hoppers/></deft_ere>\n'
    put(folder / "LDC2017E02/data/2015/training/event_hopper/old.event_hoppers.xml", events)
    return folder
