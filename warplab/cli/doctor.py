"""Say what works on this machine, and the mend for what does not."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def run(arguments: argparse.Namespace) -> int:
    from warplab import diagnosis

    print("Trying each compiler. This can take half a minute.\n", flush=True)
    found = diagnosis.findings(thorough=True)
    for finding in found:
        mark = "ok" if finding.works else "NO" if finding.essential else "--"
        print(f"{mark:<4}{finding.part:<15}{finding.detail}")
        if finding.mend:
            print(f"{'':<19}{finding.mend}")
    print(f"\n{diagnosis.verdict(found)}")
    return int(any(finding.essential and not finding.works for finding in found))
