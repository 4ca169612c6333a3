"""quiesce papers"""

import argparse

from quiesce._support import extras
from quiesce.papers import report
from quiesce.papers.claim import Claim
from quiesce.reporting import plots


def run(args: argparse.Namespace) -> int:
    for extra in ("verify", "rtl"):
        extras.require(extra, "trying the papers' claims")

    report.REPORT.check_folder(args.out, args.force)
    if args.plot:
        plots.check_destination(args.plot, args.force)
    papers: dict[str, list[Claim]] = {}
    for paper, claim in report.claims():
        if paper not in papers:
            print(paper)
        papers.setdefault(paper, []).append(claim)
        print(
            "  {1:3}  {0}\n       float: {2}\n       RTL:   {3}".format(*report.row(claim)),
            flush=True,
        )
    print(f"report: {report.write(papers, args.out, args.force)}")
    if args.plot:
        drawn = [plot for found in papers.values() for claim in found for plot in claim.plots]
        plots.save(drawn, args.plot, columns=3)
    return 0
