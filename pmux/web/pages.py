"""Pages that are one file each: markup, style, script and data. The script writes all data as text."""

import base64
import hashlib
import html
import json
from functools import cache
from importlib.resources import files
from string import Template

from pmux.engine.joblog import Record

_SCRIPTS = {"list": ("common.js", "list.js"), "job": ("common.js", "timeline.js", "job.js")}


def render(page: str, title: str, data: Record) -> str:
    text = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")  # so that nothing ends its element
    return Template(_read("templates", "page.html")).substitute(_parts(page), title=html.escape(title), data=text)


@cache
def _parts(page: str) -> dict[str, str]:
    style = _read("static", "style.css")
    script = "".join(_read("static", name) for name in _SCRIPTS[page])
    policy = (
        f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; "
        "img-src data:; connect-src 'self'; base-uri 'none'; form-action 'none'"
    )
    return {"style": style, "script": script, "policy": policy, "body": _read("templates", f"{page}.html")}


@cache
def _read(folder: str, name: str) -> str:
    return (files("pmux.web") / folder / name).read_text("utf-8")


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
