"""The labels and tags that models write, shared by the reader of whole replies and the preview.

Patterns are case-insensitive. Each repeat is bounded or possessive, to keep searches linear.
"""

import re

FLAGS = re.I | re.M | re.S

_ACTION = "行动|行動|动作|動作|操作|工具"
_INPUT = rf"(?:action|tool)(?: ?\d{{1,3}})?[ _-]?input|(?:{_ACTION}) ?(?:输入|輸入|参数|參數)"
FINAL = "final[ _-]?(?:answer|response)|(?:最终|最終|最后|最後)的?(?:答案|回答|回复|回覆|答复)"
WORDS = {
    "thought": "thoughts?|思考过程|思考|想法|思路|思维|推理",
    "input": _INPUT,
    "action": f"action|{_ACTION}",
    "observation": "observation|(?:观察|觀察|观测|觀測)(?:结果|結果)?",
    "final": FINAL,
    "answer": "answer|答案|回答",
}
NOTHING = r"(?:none|null|nothing|n/?a|no (?:action|tool|input|arguments|parameters)s?|无|無|没有)"

# Indents, quotes, headings, bullets, emoji and numbers before a label.
_SIGNS = r"\xa0\u3000\ufeff\ufe0f•\u2600-\u27bf\U0001f300-\U0001faff"
LEAD = rf"(?:[ \t>#{_SIGNS}]|[-+*] |(?:step )?\d{{1,3}}[.):、]){{0,24}}+"
TOOL = r"""[`*"'\[<【「“]{0,3}+[\w.\\/:-]{1,100}+[`*"'\]>】」”]{0,3}+"""


def label(words: str, mark: str = "mark") -> str:
    """`words` as a label, with any emphasis, brackets and number. `mark` names its groups."""
    emphasis = f"(?P={mark})"
    endings = [
        f"{emphasis} ?[:：]",
        f" ?[:：]{emphasis}",
        "[:：](?=[^*_`])",  # The emphasis takes in the value too.
        "(?<=】)(?=[^:： ])",
        rf"(?({mark}_heading){emphasis} ?\r?\n|(?!))",  # A heading needs no colon.
    ]
    return (
        rf"(?P<{mark}_heading>(?<=# )|(?=[*_\[【]))?+(?P<{mark}>[*_`]{{0,3}}+)(?:\d{{1,3}}\. )?"
        rf"[\[【]?(?:{words})(?: ?#?\d{{1,3}})?[\]】]?(?:{'|'.join(endings)})"
    )


LABEL = label("|".join(f"(?P<{kind}>{words})" for kind, words in WORDS.items()))
INLINE = r"(?<=[ \t。！？；，}])"
SENTENCE_END = r"(?:(?<=[.!?] )|(?<=[.!?]  )|(?<=[。！？])|(?<=[。！？] ))"
# An action and the start of its input, with no room for doubt that this is the protocol.
ACTION = label(WORDS["action"], "first") + rf"\s{{0,8}}+{TOOL}(?:[,;，]|\s){{0,8}}+"
ACTION += LEAD + label(_INPUT, "second")
# Within a line, only such an action or a new sentence can begin with a label.
MID_LINE = rf"{INLINE}(?={ACTION})|{SENTENCE_END}(?P<inline>)"

THINKING = "think|thinking|seed:think"
THINK = rf"<(?:{THINKING})>|\[THINK\]"
THINK_END = rf"</(?:{THINKING})>|\[/THINK\]"
MARKUP = (
    r"<(?:\w{1,12}:)?(?:tool_calls?|function_calls?|tool_use)>|<function(?:=| name=)|<invoke name="
    r"|<[|｜] ?(?:DSML|python_tag|tool[_▁]calls?|channel)|\[TOOL_(?:CALLS|REQUEST)\]"
)
# A tag in the middle of a sentence, as in "the <think> tag", is only being spoken of.
MENTION = (
    r"""(?:(?<=[\w,:] )|(?<=[("']))[<\[][^\s>\]]{1,30}+[>\]]"""
    r"""(?: [a-z]{1,12}+[ ,.]| [一-鿿]|[,.;)"'])"""
)
FENCE = r"(?P<fence>`{3,9}+|~{3,9}+)[\w+#. -]{0,20}+\r?\n"
