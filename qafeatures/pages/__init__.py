"""What every HTML page shares. A page is one file, which runs no script and fetches nothing.

A package keeps its templates in its own `templates` folder. They extend `pages/base.html.jinja`,
and import tables, figures, badges and the forest plot from `pages/parts.html.jinja`.
"""

import base64
import re
from collections import Counter

import jinja2
from markupsafe import Markup

from qafeatures.pages import forest, wording

_SECTION = re.compile(r'<section id="([^"]+)">\s*<h2>(.*?)</h2>(.*?)</section>', re.DOTALL)
_CAPTION = re.compile(r'<figcaption><a href="#([^"]+)">(.*?)</a>', re.DOTALL)


def render(package: str, template: str, /, **context: object) -> str:
    """Render a page.

    Args:
        package: The package whose `templates` folder has the template.
        template: The template's file name.
        context: The template's variables. All text in them is escaped.
    """
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(each) for each in (package, __name__)]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    taken: Counter[str] = Counter()

    def anchor(name: str) -> str:
        slug = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")
        taken[slug] += 1
        return slug if taken[slug] == 1 else f"{slug}_{taken[slug]}"

    environment.globals |= {"anchor": anchor, "interval": wording.interval, "axis_of": forest.axis}
    environment.filters |= {
        "signed": wording.signed,
        "counted": wording.counted,
        "duration": wording.duration,
        "count_of": "{:,.0f}".format,
        "backticks": _backticks,
        "breakable": _breakable,
        "data_url": _data_url,
        "contents": _contents,
    }
    return wording.printable(environment.get_template(template).render(**context)) + "\n"


def _backticks(text: str) -> Markup:
    """Show what stands between backticks as code. All of the text is escaped."""
    parts = re.split(r"`([^`]+)`", text)
    return Markup().join(
        Markup("<code>{}</code>").format(part) if number % 2 else part
        for number, part in enumerate(parts)
    )


def _breakable(name: object) -> Markup:
    """Let a narrow column break a name such as `exact_match` between its words."""
    return Markup("<wbr>").join(re.split(r"(?<=[_.])(?=[^\W\d_])", str(name)))


def _data_url(svg: str) -> str:
    """Embed an SVG as an image, which keeps its ids and styles apart from the page's."""
    return "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()


def _contents(html: str) -> list[tuple[str, Markup, list[tuple[str, Markup]]]]:
    """Each section's id and title, with those of its tables and figures."""
    return [
        (name, Markup(title), [(each, Markup(caption)) for each, caption in _CAPTION.findall(body)])
        for name, title, body in _SECTION.findall(html)
    ]
