"""Documents set by typst: text, formulas and Markdown, to PDF, PNG or SVG."""
