"""The LaTeX commands that have an exact Unicode form."""


def _table(pairs: str) -> dict[str, str]:
    words = pairs.split()
    return {f"\\{name}": sign for name, sign in zip(words[::2], words[1::2], strict=True)}


RELATIONS = _table(r"""
    le ≤ leq ≤ leqslant ≤ ge ≥ geq ≥ geqslant ≥ ne ≠ neq ≠ approx ≈ sim ∼ simeq ≃ cong ≅ equiv ≡ propto ∝ ll ≪
    gg ≫ lt < gt > lesssim ≲ gtrsim ≳ prec ≺ succ ≻ preceq ⪯ succeq ⪰ triangleq ≜ coloneqq ≔ in ∈ notin ∉ ni ∋
    subset ⊂ subseteq ⊆ supset ⊃ supseteq ⊇ to → rightarrow → leftarrow ← gets ← leftrightarrow ↔ mapsto ↦
    Rightarrow ⇒ Leftarrow ⇐ Leftrightarrow ⇔ implies ⇒ iff ⇔ longrightarrow → Longrightarrow ⇒
    rightleftharpoons ⇌ mid ∣ nmid ∤ parallel ∥ vdash ⊢ models ⊨ pm ± mp ∓
""")
SYMBOLS = RELATIONS | _table(r"""
    alpha α beta β gamma γ delta δ epsilon ϵ varepsilon ε zeta ζ eta η theta θ vartheta ϑ iota ι kappa κ
    lambda λ mu μ nu ν xi ξ pi π varpi ϖ rho ρ varrho ϱ sigma σ varsigma ς tau τ upsilon υ phi ϕ varphi φ
    chi χ psi ψ omega ω Gamma Γ Delta Δ Theta Θ Lambda Λ Xi Ξ Pi Π Sigma Σ Upsilon Υ Phi Φ Psi Ψ
    Omega Ω
    times × div ÷ cdot · ast ∗ star ⋆ circ ∘ bullet ∙ oplus ⊕ otimes ⊗ odot ⊙ cup ∪ cap ∩ setminus ∖ land ∧
    wedge ∧ lor ∨ vee ∨ neg ¬ lnot ¬ sum ∑ prod ∏ int ∫ iint ∬ iiint ∭ oint ∮ bigcup ⋃ bigcap ⋂ infty ∞
    partial ∂ nabla ∇ forall ∀ exists ∃ emptyset ∅ varnothing ∅ hbar ℏ ell ℓ aleph ℵ Re ℜ Im ℑ angle ∠ perp ⊥
    top ⊤ bot ⊥ dagger † prime ′ degree ° triangle △ square □ therefore ∴ because ∵ uparrow ↑ downarrow ↓
    dots … ldots … cdots ⋯ vdots ⋮ ddots ⋱ langle ⟨ rangle ⟩ lfloor ⌊ rfloor ⌋ lceil ⌈ rceil ⌉ vert | lvert |
    rvert | Vert ‖ lVert ‖ rVert ‖ | ‖ { { } } lbrace { rbrace } % % $ $ & & # # _ _ colon :
""")
FUNCTION = (
    r"\\(?:(?:arc)?(?:sin|cos|tan|cot)h?|sec|csc|exp|log|ln|lg|lim|liminf|limsup|min|max|inf|sup|arg|det|dim"
    r"|ker|deg|gcd|Pr)"
)
ACCENTS = _table("hat \u0302 tilde \u0303 bar \u0304 overline \u0305 dot \u0307 ddot \u0308")
# As Unicode names them. Only letters such as ℝ and ℒ: terminal fonts lack the rest, and the bold ones.
FONTS = _table("mathbb DOUBLE-STRUCK mathcal SCRIPT mathscr SCRIPT")
SCRIPTS = {
    "^": dict(
        zip(
            "0123456789+-=()abcdefghijklmnoprstuvwxyzABDEGHIJKLMNOPRTUW⊤",
            "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁼⁽⁾ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏˡᵐⁿᵒᵖʳˢᵗᵘᵛʷˣʸᶻᴬᴮᴰᴱᴳᴴᴵᴶᴷᴸᴹᴺᴼᴾᴿᵀᵁᵂᵀ",
            strict=True,
        )
    ),
    "_": dict(zip("0123456789+-=()aehijklmnoprstuvx", "₀₁₂₃₄₅₆₇₈₉₊₋₌₍₎ₐₑₕᵢⱼₖₗₘₙₒₚᵣₛₜᵤᵥₓ", strict=True)),
}
