"""Makes small PDF and Word files from their raw syntax, and reads them back."""

import io
import zipfile

from qafeatures.runtime.extraction.formats import read_document

_WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
_RELATIONSHIPS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
#: A grey picture of one pixel, stretched over the whole page.
SCAN = "q 600 0 0 800 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G /F /AHx ID c0> EI Q\n"


def read(name, content):
    content = content.encode() if isinstance(content, str) else content
    return read_document(name, io.BufferedReader(io.BytesIO(content)))


def place_of(document, words):
    """The page or paragraph on which `words` begin."""
    return 1 + sum(offset <= document.text.index(words) for offset in document.breaks)


def shown(text, y=700, x=72, size=11):
    """The operators that draw a line. `text` may itself break out of the string that it is in."""
    return f"q BT /F {size} Tf {x} {y} Td ({text}) Tj ET Q\n"


def lines(*texts, y=700, x=72, step=14):
    return "".join(shown(text, y - step * number, x) for number, text in enumerate(texts))


def superscript(text):
    """Goes inside the text of `shown`."""
    return f") Tj /F 7 Tf 4 Ts ({text}) Tj /F 11 Tf 0 Ts ("


def pdf(*pages, annotations=(), page_keys=""):
    """A PDF of 600 by 800 points in Helvetica, from each page's operators. `annotations` go on the
    first page. It has no table of offsets, which PDFium rebuilds."""
    font = "<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>>>>>"
    extras = " ".join(f"{3 + 2 * len(pages) + n} 0 R" for n in range(len(annotations)))
    form = f"/AcroForm<</Fields[{extras}]/DR{font}/DA(/F 11 Tf 0 g)/NeedAppearances true>>"
    kids = " ".join(f"{3 + 2 * n} 0 R" for n in range(len(pages)))
    parts = [
        f"<</Type/Catalog/Pages 2 0 R{form if 'Widget' in str(annotations) else ''}>>",
        f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}/MediaBox[0 0 600 800]>>",
    ]
    for number, drawn in enumerate(pages):
        keys = f"/Resources{font}/Contents {len(parts) + 2} 0 R/Annots[{extras * (number == 0)}]"
        parts.append(f"<</Type/Page/Parent 2 0 R{keys}{page_keys}>>")
        parts.append(f"<</Length {len(drawn)}>>stream\n{drawn}\nendstream")
    parts += [f"<</Type/Annot/F 4/P 3 0 R{keys}>>" for keys in annotations]
    body = "".join(f"{n} 0 obj\n{part}\nendobj\n" for n, part in enumerate(parts, 1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R>>\n%%EOF".encode("cp1252")


def run(text, properties=""):
    return f"<w:r><w:rPr>{properties}</w:rPr><w:t>{text}</w:t></w:r>"


def paragraph(*pieces, properties=""):
    """Each piece is XML, or else the text of a plain run."""
    body = "".join(piece if piece.startswith("<") else run(piece) for piece in pieces)
    return f"<w:p><w:pPr>{properties}</w:pPr>{body}</w:p>"


def table(*rows):
    """Each cell is its XML, or else its text."""
    cells = ((x if x.startswith("<") else paragraph(x) for x in row) for row in rows)
    body = ("".join(f"<w:tc>{cell}</w:tc>" for cell in row) for row in cells)
    return "<w:tbl>" + "".join(f"<w:tr>{row}</w:tr>" for row in body) + "</w:tbl>"


def word(*blocks, **parts):
    """A .docx file. `parts` gives the XML inside each other part by its kind, which is its id."""
    spaces = f'xmlns:w="{_WORD}" xmlns:r="{_RELATIONSHIPS}" xmlns:x="urn:other"'
    links = "".join(
        f'<Relationship Id="{kind}" Type="{_RELATIONSHIPS}/{kind}" Target="{kind}.xml"/>'
        for kind in parts
    )
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as package:
        for kind, xml in {"document": f"<w:body>{''.join(blocks)}</w:body>", **parts}.items():
            package.writestr(f"word/{kind}.xml", f"<w:{kind} {spaces}>{xml}</w:{kind}>")
        package.writestr("word/_rels/document.xml.rels", f"<Relationships>{links}</Relationships>")
    return file.getvalue()
