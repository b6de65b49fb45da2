"""Small files in several formats."""


def table(*rows, fields="eid-etype-head-other"):
    """A row is `ID FORM MISC`, or a comment."""
    lines = [
        row if row[:1] in "#" else "{}\t{}\t_\t_\t_\t_\t_\t_\t_\t{}".format(*row.split())
        for row in rows
    ]
    return "\n".join(["# newdoc id = d1", f"# global.Entity = {fields}", *lines, "", ""])


WORDS = {
    "doc_key": "nw/demo_3",
    "sentences": [["Ann", "left"], ["She", "ran"]],
    "speakers": [["Bo", "Bo"], ["-", "-"]],
    "clusters": [[[0, 0], [2, 2]]],
}


SUBTOKENS = {
    "doc_key": "nw/demo_0",
    "sentences": [["[CLS]", "An", "##n", "fell", "[SEP]"], ["[CLS]", "She", "we", "##pt", "[SEP]"]],
    "speakers": [["[SPL]", "Bo", "Bo", "Bo", "[SPL]"], ["[SPL]", "Al", "Al", "Al", "[SPL]"]],
    "subtoken_map": [0, 0, 0, 1, 1, 1, 2, 3, 3, 3],
    "sentence_map": [0, 0, 0, 0, 1, 1, 1, 1, 1, 2],
    "clusters": [[[1, 2], [6, 6]]],
}


GAP = (
    "ID\tText\tPronoun\tPronoun-offset\tA\tA-offset\tA-coref\tB\tB-offset\tB-coref\tURL\n"
    "x-1\tAnn met Eva. She waved.\tShe\t13\tAnn\t0\tTRUE\tEva\t8\tFALSE\turl\n"
)
