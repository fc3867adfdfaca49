"""Short ways to read a report."""


def only(report):
    (output,) = report.outputs.values()
    return output


def metrics(report):
    return {metric.name: float(metric.value) for metric in only(report).metrics}


def limits(report):
    return {metric.name: float(metric.limit) for metric in only(report).metrics}


def faults(report):
    return {finding.code for output in report.outputs.values() for finding in output.findings if finding.fault}


def detail(report, code):
    return next(
        (each.detail for output in report.outputs.values() for each in output.findings if each.code == code), None
    )
