"""Documents written with their chains in the text, as in `[1:NAM Ann ] said [1:PRO she ]`."""

from collections import defaultdict

from datamodules.chains import in_order
from datamodules.document import Document, Mention


def marked(text, name="d", **fields):
    """A line is a sentence. A response leaves the types out: `[1 Ann ]`."""
    sentences, chains, opened, count = [], defaultdict(list), [], 0
    for line in text.strip().split("\n"):
        sentences.append([])
        for token in line.split():
            if token.startswith("["):
                opened.append((count, *token[1:].partition(":")[::2]))
            elif token == "]":
                start, chain, kind = opened.pop()
                chains[chain].append(Mention(start, count - 1, mention_type=kind or None))
            else:
                sentences[-1].append(token)
                count += 1
    return Document(name, tuple(map(tuple, sentences)), in_order(chains.values()), **fields)


KEY = """
[1:NAM Ann Lee ] met [2:NOM a baker ] in [3:NAM York ] .
[1:PRO She ] paid [2:NOM the baker ] , and [2:PRO he ] thanked [1:PRO her ] .
Rain fell .
[1:NAM Lee ] left [4:NOM the shop ] with [2:PRO him ] .
"""
RESPONSE = """
[1 Ann Lee ] met [2 a baker ] in York .
[1 She ] paid [2 the baker ] , and [1 he ] thanked [5 her ] .
[2 Rain ] fell .
[5 Lee ] left [5 the shop ] with [2 him ] .
"""
"""It misses York, invents Rain, links `he` wrongly, `her` not at all, and `the shop` falsely."""
