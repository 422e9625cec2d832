# The figures of the shipped studies, redrawn from their shipped numbers. It needs no model.

SHIPPED_NUMBERS = [path for path in sorted(ROOT.glob("findings/*/*.nc")) if path.stem in FIGURES]


rule findings:
    input:
        [f"results/findings/{path.parent.name}/{path.stem}.png" for path in SHIPPED_NUMBERS],
    localrule: True


rule redraw:
    input:
        lambda w: source_files("draw", f"commoncause.figures.{w.figure}"),
        numbers=lambda w: str(ROOT / "findings" / w.study / f"{w.figure}.nc"),
    output:
        multiext("results/findings/{study}/{figure}", ".pdf", ".png"),
    log:
        "results/findings/{study}/{figure}.log",
    localrule: True
    conda:
        ENV
    script:
        "../scripts/draw.py"
