"""A job's stages, and the rewrites that move work from the end of a job to its start."""

from pmux.plan.folds import find_fold, fold_in_place, wc_of_file
from pmux.plan.intake import TAG, USER_TAG, Mapper
from pmux.plan.lines import ANY_HEADER, carries_newline, split_by_line, tentatively_by_line
from pmux.plan.model import Facts, Fold, Form, Request
from pmux.plan.rewrite import Rewrite, command_of, ignores_order
from pmux.plan.shuffle import END_LINE, partition, sort_by_key
from pmux.plan.sorts import with_room
from pmux.plan.stages import Stage, added, needs_locale, steps_of, system_command
from pmux.worker.wire.steps import Command, Measure, Step


class Layout:
    """Starts as the job that the user typed. Each rewrite keeps its output the same, byte for byte."""

    def __init__(self, request: Request, mapper: Mapper, combiner: list[Stage], reducer: list[Stage] | None) -> None:
        self.request = request
        self.intake = mapper.intake
        self.mapper = [*mapper.stages, USER_TAG] if request.tag else list(mapper.stages)
        self.combiner = combiner
        self.reducer = reducer
        self.parts = request.num_r if request.reducer is not None else 1
        self.sorts_keys = request.sort
        self.ends_lines = reducer is not None
        self.moved: list[Stage] = []  # from the reducer; they follow the combiner
        self.rewrite: Rewrite | None = None
        self.by_line = False
        self.one_stream = False
        self.any_order = False
        self.may_move_back = False  # a new plan would leave to the reducer what a host lacks the locale for

    @property
    def stops_early(self) -> bool:
        stages = self.reduce_side() or ()
        streams = (stage.traits.by_line or stage.traits.squeezes or stage.traits.role == "values" for stage in stages)
        return next((stage.traits.stops for stage, by_line in zip(stages, streams, strict=True) if not by_line), False)

    @property
    def shrinks(self) -> bool:
        """Whether map outputs are summaries."""
        folds = self.rewrite is not None and self.rewrite.kind not in ("sorted runs", "runs")
        return folds or any(stage.traits.summarises for stage in self.map_side())

    def optimize(self, facts: Facts) -> None:
        request = self.request
        may_cut = not (request.whole_outputs or self.combiner)
        carry = may_cut and not request.split
        if carry and self._reads_words_of_one_file(facts):
            self.intake = self.intake._replace(naming="none", direct=False)
            self.mapper[:1] = wc_of_file(self.mapper[0])
        # A later file's first piece may prove too short when it is too late to start again.
        header = self._longest_header(facts, facts.single_input) if carry else 0
        leading, rest = split_by_line(self.mapper, carry, header)
        if rest and may_cut and facts.single_input:
            rest = self._move_to_reducer(leading, rest, facts)
        self.by_line = not rest
        self.mapper = fold_in_place(self.mapper) if rest else leading
        self.combiner = fold_in_place(self.combiner)
        if self.reducer is not None:
            self._shorten_reducer(self.reducer, facts)

    def _reads_words_of_one_file(self, facts: Facts) -> bool:
        """Lines and bytes alone are no quicker to count in pieces."""
        if not (facts.single_input and facts.hosts_have_locale and self.intake.prints_name):
            return False
        wc = self.mapper[0]
        return bool(set(wc.traits.figures) - set("lc") and command_of(wc).argv) and self._may_replan(facts)

    def _may_replan(self, facts: Facts) -> bool:
        return facts.may_replan and self._may_restart(facts) and all(stage.pure for stage in self.reducer or ())

    def _longest_header(self, facts: Facts, nothing_printed: bool) -> int:
        """A follower's first piece need not open the file."""
        return ANY_HEADER if nothing_printed and self._may_replan(facts) else int(facts.may_replan)

    def _move_to_reducer(self, leading: list[Stage], rest: list[Stage], facts: Facts) -> list[Stage]:
        """With one file, the end of the mapper can be the start of the reducer. Returns what is left."""
        request = self.request
        if self.parts > 1 or request.sort or request.split or request.tag:
            return rest
        if self.intake.naming != "none" or TAG in rest or not all(stage.pure for stage in rest):
            return rest
        # On the file itself, head and tail read only what they need.
        # And wc pads its figures by the file's size, which is all that it needs for -c.
        figures = rest[0].traits.figures
        asks_size = self.intake.direct and not steps_of(leading) and (len(figures) > 1 or figures == "c")
        folds = rest[0].traits.role not in ("head", "tail") and not asks_size and self._find_fold(rest, facts)
        if not steps_of(leading) and not folds and rest[0].traits.role != "values":
            return rest
        self.mapper = leading
        self.reducer = rest if self.reducer is None else [*rest, END_LINE, *self.reducer]
        self.ends_lines = False
        return []

    def _shorten_reducer(self, reducer: list[Stage], facts: Facts) -> None:
        self.sorts_keys &= not ignores_order(reducer)
        self.may_move_back = facts.may_restart and facts.may_replan and facts.hosts_have_locale
        # Under --pipe, the reducer's input is the files' own lines, so a later piece does follow a line.
        is_stream = self.request.pipe is not None and not self.request.whole_outputs
        keeps_lines = all(stage.traits.keeps_lines for stage in self.mapper)
        may_carry = facts.may_restart or facts.single_input  # the first file may prove to hold no text
        tentative = (
            list(map(tentatively_by_line, reducer)) if self._may_restart(facts) and facts.may_replan else reducer
        )
        carry = is_stream and keeps_lines and may_carry
        opens = carry and (facts.single_input or facts.first_is_read)
        leading, _ = split_by_line(tentative, carry, self._longest_header(facts, True) if opens else 0)
        # Keys are dealt out and sorted before the reducer, so what comes ahead of that must not change them.
        keeps_keys = self.parts > 1 or self.sorts_keys
        for stage in leading[: facts.form.moved if facts.form else None]:
            if not stage.pure or (keeps_keys and not stage.traits.selects):
                break
            if needs_locale(stage) and not facts.hosts_have_locale:
                break
            dropped = stage._replace(steps=(), note="dropped: it changes nothing")
            self.moved.append(dropped if stage.traits.role == "cat" else stage)
        rest = reducer[len(self.moved) :]
        rest = list(map(with_room, rest)) if self.parts == 1 else rest
        self.one_stream = carries_newline(self.moved) and not facts.single_input
        if not self.sorts_keys:
            self.rewrite = self._find_fold(rest, facts)
            # An unfinished last line would run into whichever piece came after it.
            self.any_order = self.ends_lines and (self.rewrite.any_order if self.rewrite else ignores_order(rest))
        self.reducer = fold_in_place(self.rewrite.merge if self.rewrite else rest)
        if self.rewrite and self.rewrite.any_order:
            self.any_order = True  # these folds end their own lines
        if not self.reducer and not self.sorts_keys:
            copy = added("cat", "prints the map outputs", system_command("cat"))
            # Nothing may be printed while the job could yet start again.
            is_sure = all(stage.traits.role != "values" and stage.traits.skips < 2 for stage in self.moved)
            self.reducer = None if is_stream and is_sure else [copy]

    def _find_fold(self, stages: list[Stage], facts: Facts) -> Rewrite | None:
        separator = self.request.separator
        facts = facts._replace(may_restart=self._may_restart(facts))
        rewrite = find_fold(stages, self.parts, separator, facts, may_stop=self._is_pure())
        return rewrite if rewrite and (not facts.form or facts.form.kind == rewrite.kind) else None

    def _is_pure(self) -> bool:
        return all(stage.pure for stage in self.mapper + self.combiner)

    def _may_restart(self, facts: Facts) -> bool:
        return facts.may_restart and self._is_pure()

    def map_side(self) -> list[Stage]:
        stages = list(self.mapper)
        if self.combiner:
            sort = [sort_by_key(self.request.separator)] if self.request.sort else []
            stages += [END_LINE, *sort, *self.combiner]
        deals_out = self.rewrite is not None and bool(self.rewrite.deal)
        # Counting takes an unfinished line for a line.
        if self.ends_lines and not (deals_out and not steps_of(self.moved)):
            stages.append(END_LINE)
        early = self.moved + (self.rewrite.each if self.rewrite else [])
        stages += map(_movable, early) if self.may_move_back else early
        if self.parts > 1 and not deals_out:
            stages.append(partition(self.parts, self.request.separator))
        return stages

    def fold(self) -> Fold | None:
        if (reducer := self.reduce_side()) is None:
            return None
        each, rewrite = steps_of(self.map_side()), self.rewrite
        deal: tuple[Step, ...] = ()
        if self.parts > 1:
            each, deal = (
                ((*each[:-1], *rewrite.undealt), rewrite.deal) if rewrite and rewrite.deal else (each[:-1], each[-1:])
            )
        form = Form(len(self.moved), rewrite.kind if rewrite else "lines")
        return Fold(form, each, rewrite.combine if rewrite else (), deal, steps_of(reducer))

    def reduce_side(self) -> list[Stage] | None:
        if self.reducer is None or not self.sorts_keys:
            return self.reducer
        return [sort_by_key(self.request.separator), *self.reducer]


def _movable(stage: Stage) -> Stage:
    def movable(step: Step) -> Step:
        if isinstance(step, Measure):
            return step._replace(wc=step.wc._replace(movable=True))
        return step._replace(movable=True) if isinstance(step, Command) and step.locales else step

    return stage._replace(steps=tuple(map(movable, stage.steps)))
