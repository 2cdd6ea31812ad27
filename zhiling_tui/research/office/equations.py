"""Office's equations (OMML) as LaTeX."""

from xml.etree.ElementTree import Element

_OPERATORS = {"∑": r"\sum", "∏": r"\prod", "∫": r"\int", "∬": r"\iint", "∭": r"\iiint", "∮": r"\oint"}
_ACCENTS = {"\u0302": "hat", "\u0303": "tilde", "\u0304": "bar", "\u0305": "bar", "\u0307": "dot"}
_ACCENTS |= {"\u0308": "ddot", "\u20d7": "vec"}


def latex(element: Element | None) -> str:
    if element is None or element.tag.endswith("Pr") or element.tag == "del":
        return ""
    if element.tag == "t":
        return (element.text or "").replace("{", r"\{").replace("}", r"\}")

    def part(name: str) -> str:
        return latex(element.find(name))

    def option(name: str, default: str) -> str:
        found = element.find(f"{element.tag}Pr/{name}")
        return default if found is None else found.get("val", "")

    def script(mark: str, name: str) -> str:
        return f"{mark}{{{part(name)}}}" if part(name) else ""

    items = element.findall("e")
    match element.tag:
        case "f":
            command = "binom" if option("type", "") == "noBar" else "frac"
            return rf"\{command}{{{part('num')}}}{{{part('den')}}}"
        case "sSup" | "sSub" | "sSubSup":
            return _grouped(part("e")) + script("_", "sub") + script("^", "sup")
        case "sPre":
            return "{}" + script("_", "sub") + script("^", "sup") + part("e")
        case "rad":
            return rf"\sqrt{f'[{degree}]' if (degree := part('deg')) else ''}{{{part('e')}}}"
        case "nary":
            sign = option("chr", "∫")
            return f"{_OPERATORS.get(sign, sign)}{script('_', 'sub')}{script('^', 'sup')}{{{part('e')}}}"
        case "d":
            text = option("sepChr", "|").join(map(latex, items))
            opening, closing = (
                "\\" * (c in ("{", "}")) + c for c in (option("begChr", "("), option("endChr", ")"))
            )
            return f"{opening}{text}{closing}"
        case "func":
            return f"{part('fName')} {part('e')}"
        case "limLow" | "limUpp":
            return _grouped(part("e")) + script("_" if element.tag == "limLow" else "^", "lim")
        case "acc":
            mark = option("chr", "\u0302")
            return (
                rf"\{_ACCENTS[mark]}{{{part('e')}}}"
                if mark in _ACCENTS
                else rf"\overset{{{mark}}}{{{part('e')}}}"
            )
        case "bar":
            return rf"\{'over' if option('pos', 'bot') == 'top' else 'under'}line{{{part('e')}}}"
        case "groupChr":
            side = "over" if option("pos", "bot") == "top" else "under"
            return rf"\{side}set{{{option('chr', '⏟')}}}{{{part('e')}}}"
        case "m":
            rows = (" & ".join(map(latex, row.findall("e"))) for row in element.findall("mr"))
            return r"\begin{matrix}" + r" \\ ".join(rows) + r"\end{matrix}"
        case "eqArr":
            return r"\begin{aligned}" + r" \\ ".join(map(latex, items)) + r"\end{aligned}"
    return "".join(map(latex, element))


def _grouped(text: str) -> str:
    return text if len(text) == 1 else f"{{{text}}}"
