"""Links from the library's names in a chapter, in prose and in code, to their reference entries."""

import re
from typing import Any

from sphinx.application import Sphinx

_IN_PROSE = re.compile(
    r'<code class="docutils literal[^>]*><span class="pre">[\w.]+(\(\))?</span></code>'
)
# As Pygments writes a call, or a dotted name, that is not itself an attribute of something else.
_IN_CODE = re.compile(
    r'(?<!<span class="o">\.</span>)<span class="n">\w+</span>'
    r'((<span class="o">\.</span><span class="n">\w+</span>)+|(?=<span class="p">\())'
)
_LINK = r"<a .*?</a>"


def link_names(
    app: Sphinx, page: str, template: str, context: dict[str, Any], doctree: object
) -> None:
    if context.get("page_source_suffix") != ".ipynb":
        return
    entries = {
        name: entry
        for name, entry in app.env.get_domain("py").objects.items()
        if not entry.aliased and entry.objtype != "module"
    }

    def link(match: re.Match[str]) -> str:
        name = re.sub(r"<[^>]*>|\(\)", "", match[0])
        # A bare word such as `scores` is more often a chapter's variable than our attribute.
        kinds = ("function", "class") if "." not in name else None
        ending = f".{name.removeprefix('cpc.')}"  # cpc.CPCLoss is listed as cpc.losses.CPCLoss
        found = [
            entry
            for full, entry in entries.items()
            if full.endswith(ending) and (not kinds or entry.objtype in kinds)
        ]
        if len(found) != 1 or match[0].startswith("<a ") or name in defined:
            return match[0]
        address = f"{context['pathto'](found[0].docname)}#{found[0].node_id}"
        return f'<a class="reference internal cpc-name" href="{address}">{match[0]}</a>'

    defined = set(re.findall(r'<span class="n[fc]">(\w+)</span>', context["body"]))
    defined |= set(re.findall(r"^ *(\w+) = ", re.sub(r"<[^>]*>", "", context["body"]), re.M))
    pattern = f"{_LINK}|{_IN_PROSE.pattern}|{_IN_CODE.pattern}"
    context["body"] = re.sub(pattern, link, context["body"])
