"""Where the records of large files end."""

import json

from pmux.engine.job import Job
from pmux.engine.kit import Input
from pmux.plan import steps
from pmux.worker.records.layout import SAMPLE_SIZE

FRAMED = steps.Intake("filter", direct=False, framed=True)


def record_ends(job: Job, step: steps.SniffRecords, tables_too: bool, inputs: list[Input]) -> dict[Input, Input]:
    """A rule for the cutter. Each piece is told its file's layout, which only the first could see."""
    heads = [input._replace(span=(0, min(input.size, SAMPLE_SIZE + 1))) for input in inputs]
    answers = job.probe(
        heads, steps.Program(steps.Intake(direct=False), (step,)), "find how each large file is written"
    )
    layouts = (steps.FileLayout(*json.loads(answer)) for answer in answers)
    return {
        input: input._replace(note=json.dumps(layout) + input.note)
        for input, layout in zip(inputs, layouts, strict=True)
        if layout.cuttable and (tables_too or not layout.delimiter)
    }
