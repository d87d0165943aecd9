"""`chronicle import`: print Sigma rules in the rule language."""

import sys

from chronicle.cli.options import RulesPath, SigmaPipelines
from chronicle.loading import translated
from chronicle.sigma.spelling import one_line


def import_(rules: RulesPath, sigma_pipeline: SigmaPipelines = None) -> None:
    """Print Sigma rules as chronicles. The .crs files of a folder are printed as they are."""
    texts, skipped = translated(rules, sigma_pipeline or ())
    for warning in skipped:
        print(warning, file=sys.stderr)
    parts = (f"// {one_line(name)}\n{text}" for name, text in texts.items())
    sys.stdout.buffer.write("\n".join(parts).encode(errors="surrogateescape"))
