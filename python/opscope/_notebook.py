"""The page inside a notebook's output, so that the browser needs no way to the kernel's machine."""

from __future__ import annotations

import html
import json
import sys

from .errors import Error

# The page keeps its view in its address's fragment. A srcdoc document has no address of its own,
# and a data: address may not be this long, so a frame within the frame gets one for a blob.
_LOADER = """<!doctype html><body style='margin:0;overflow:hidden'>
<iframe title=opscope style='border:0;width:100vw;height:100vh'></iframe><script>
const page = new Blob([%s], {type: 'text/html'});
document.querySelector('iframe').src = URL.createObjectURL(page) + '#timeline';
</script>"""


def show_page(page: str, height: int) -> None:
    ipython = sys.modules.get("IPython")
    if ipython is None or getattr(ipython.get_ipython(), "kernel", None) is None:
        raise Error(
            'show() needs a notebook.\nElsewhere, use report(html="FILE") or opscope.serve().'
        )
    loader = _LOADER % json.dumps(page).replace("<", "\\u003c")
    frame = (
        f'<iframe title="opscope" style="width:100%;height:{int(height)}px;border:1px solid #8884"'
        f' allowfullscreen srcdoc="{html.escape(loader)}"></iframe>'
    )
    text = "opscope's timeline, which shows in a notebook that you trust"
    ipython.display.display({"text/html": frame, "text/plain": text}, raw=True)
