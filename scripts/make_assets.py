"""Make the README's pictures, with the commands that anyone would use."""

from pathlib import Path

from gradlab.cli.main import main

ASSETS = Path(__file__).parents[1] / "assets"
EXAMPLE = [
    "h = x*w; z = h + b; peek = mean(h); loss = sum(z*h)",
    *("x=[[1,2,3],[4,5,6]]", "w=2", "b=[1,0,-1]", "--wrt", "w,b"),
]
COMMANDS = {
    "stepper.gif": ["export", *EXAMPLE, "--range", "14:16", "--size", "76x22", "-o"],
    "graph.svg": ["export", *EXAMPLE, "--graph", "--size", "100x24", "-o"],
    "loss.png": ["train", "descent", "--plain", "--plot"],
}

if __name__ == "__main__":
    raise SystemExit(max(main([*words, str(ASSETS / name)]) for name, words in COMMANDS.items()))
