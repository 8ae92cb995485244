"""Say what works on this machine, and the mend for what does not."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def run(arguments: argparse.Namespace) -> int:
    from warplab import diagnosis

    found = diagnosis.findings(thorough=True)
    for finding in found:
        print(f"{'ok' if finding.works else 'NO':<4}{finding.part:<15}{finding.detail}")
        if finding.mend:
            print(f"{'':<19}{finding.mend}")
    print(f"\n{diagnosis.verdict(found)}")
    return int(any(finding.essential and not finding.works for finding in found))
