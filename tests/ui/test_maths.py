import random

import pytest

from zhiling_tui.ui.text.markdown import render_markdown
from zhiling_tui.ui.text.maths import readable
from zhiling_tui.ui.text.pieces import Splitter


def shown(text):
    return "\n".join("".join(each.text for each in row) for row in render_markdown(text, 200))


@pytest.mark.parametrize(
    ("written", "read"),
    [
        (r"$E = mc^2$, so", "E = mc², so"),
        (r"其中$\alpha \leq \beta_1$成立", "其中α ≤ β₁成立"),
        (r"\(x \in \mathbb{R}^{n}\)", "x ∈ ℝⁿ"),
        (r"$e^{i\pi} + 1 = 0$", "e^(iπ) + 1 = 0"),
        (r"$\frac{a+b}{2c}$", "(a+b)/(2c)"),
        (r"$\frac{1}{2}mv^2$", "(1/2)mv²"),
        (r"$a / \frac{b}{c}$", "a / (b/c)"),
        (r"$\frac{a}{b}^2$", "(a/b)²"),
        (r"$\frac{\frac{a}{b}}{c}$", "(a/b)/c"),
        (r"$\sqrt{2}x + \sqrt[3]{y} + \sqrt{x^2+1}$", "√(2)x + ∛y + √(x²+1)"),
        (r"$\nabla_\theta\mathcal{L}$", "∇_θ ℒ"),
        (r"$\frac{\sqrt{\pi}}{2} = \frac{\partial f}{\partial x}$", "(√π)/2 = ∂f/∂x"),
        (r"$x_b^2$", "x_b^2"),
        (r"$e^{x^2}$", "e^(x²)"),
        (r"$2\sin\theta\cos(x)$", "2 sin θ cos(x)"),
        (r"$\lim_{x \to 0} \frac{\sin x}{x} = 1$", "lim_(x→0) ((sin x)/x) = 1"),
        (r"$90^\circ$, $5\%$, $v_{\text{max}}$, $\hat{y}$", "90°, 5%, vₘₐₓ, y\u0302"),
        ("$$\n\\sum_{i=1}^{n} i\n= \\frac{n(n+1)}{2}\n$$", "∑ᵢ₌₁ⁿ i = (n(n+1))/2"),
        ("\\[\n\\begin{aligned}\na &= b \\\\\n&= c\n\\end{aligned}\n\\]", "a = b\n= c"),
    ],
)
def test_maths_reads_as_unicode(written, read):
    assert shown(written) == read


@pytest.mark.parametrize(
    "written",
    [
        *(
            "$5 and $10",
            "$5-$10",
            "$5 or 6$",
            "5$/10$",
            "价格$5，另一个6$。",
            "$HOME/$USER",
            "$a,$b",
            "${A}${B}",
        ),
        *(r"\[1\]", r"\[my_file\]", r"\(see above\)", r"s/\(.*\)/x/", "$x^10$", "$x^a^b$", r"$2\frac{1}{2}$"),
        *(
            r"$\alpha + \unknown{x}$",
            r"$\frac{a}$",
            r"$\alpha}$",
            r"$\overline{a+b}$",
            r"$a \not= b$",
            "$5% x$",
        ),
        r"$$\begin{pmatrix} a & b \\ c & d \end{pmatrix}$$",
        "$$\n\\alpha +",
        "$" + "{" * 50 + "x" + "}" * 50 + "$",
    ],
)
def test_everything_else_stays_as_written(written):
    assert shown(written) == written


def test_code_is_untouched():
    assert shown("`$x^2$`\n\n```\n$x^2$\n```") == "$x^2$\n\n  $x^2$"


def test_no_formula_loses_a_letter_and_streaming_changes_nothing():
    scraps = [
        *"qQ{}{}^_ +[]&\n",
        r"\frac",
        r"\sqrt",
        r"\hat",
        r"\sin ",
        r"\left(",
        r"\\",
        "{q}",
        r"\text{q}",
        "\\",
    ]
    chance = random.Random(1)
    converted = 0
    for _ in range(2000):
        written = "$$\n" + "".join(chance.choices(scraps, k=chance.randint(1, 8))) + "\n$$"
        read = readable(written)
        if read != written:
            converted += 1
            assert read.lower().count("q") == written.replace("sqrt", "").lower().count("q"), written
        streamed, whole = Splitter(), Splitter()
        whole.feed(written)
        for character in written:
            streamed.feed(character)
        assert streamed.pieces() == whole.pieces()
    assert converted > 100
