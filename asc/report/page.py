"""One page of HTML that needs neither the network nor a script."""

import os

import jinja2

from asc.explain import explain
from asc.explain.code import Code
from asc.explain.wording import percent
from asc.profiling.timeline import Activity, Fate
from asc.report import drawing
from asc.report.loops import MOST_LOOPS, describe_loop
from asc.result import Result, format_count


def render(result: Result) -> str:
    """The page of a run that was recorded."""
    if not (result.timeline and result.image):
        raise ValueError("this run was not recorded: give asc.run either `report` or `record=True`")
    timeline, code = result.timeline, Code(result.image)
    findings = sorted(
        (finding for finding in result.findings if finding.recognized or finding.head in timeline.weights),
        key=lambda finding: (finding.recognized, finding.skipped, finding.executed),
        reverse=True,
    )
    shown = findings[:MOST_LOOPS]
    weights = [timeline.weights[finding.head] for finding in shown if finding.head in timeline.weights]
    return _template().render(
        result=result,
        timeline=timeline,
        name=os.path.basename(result.image.name),
        activities=list(Activity),
        fates=list(Fate),
        loops=[describe_loop(code, finding) for finding in shown],
        loops_left_out=len(findings) - len(shown),
        predictors=list(dict.fromkeys(name for lane in weights for name in lane.kinds)),
        explanation=explain(result),
    )


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(count=format_count, percent=percent, duration=drawing.duration)
    environment.globals.update(stack=drawing.stack, ticks=drawing.ticks, height=drawing.HEIGHT)
    return environment.get_template("page.html")
