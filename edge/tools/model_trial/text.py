"""A trial's outcome as tables and sentences for a terminal."""

from typing import List, Sequence

import numpy as np

from edge.core.detections import Detections
from edge.tools.model_trial.best_options import one_or_each
from edge.tools.model_trial.merit import matching_scores
from edge.tools.model_trial.report import in_order_shown, shown
from edge.tools.model_trial.trial import CandidateResult, TrialResults
from edge.tools.model_trial.verdict import POOR_ACCURACY, TrialFinding, TrialVerdict, has_too_few_pictures, highlights

Table = List[List[str]]

_CANDIDATES_SHOWN = 8  # side by side, and on the sheet
_PICTURES_SHOWN = 4
_OBJECTS_SHOWN = 6  # of each picture
_NAME_WIDTH = 22
_LABEL_WIDTH = 12


class TrialText:
    """Words a trial. Candidates are numbered from 1, which is the best, in the tables and on the sheet."""

    def __init__(self, outcome: TrialResults, verdict: TrialVerdict) -> None:
        self._outcome = outcome
        self._verdict = verdict
        self._results = in_order_shown(outcome, verdict)
        self._numbers = {id(result): number for number, result in enumerate(self._results, 1)}
        self.results_shown = sorted(highlights(outcome, verdict, _CANDIDATES_SHOWN), key=self._number)
        self.pictures_shown = self._most_telling_pictures()  # their indexes

    def title(self) -> str:
        families = " or ".join(sorted({result.candidate.layout.family for result in self._results}))
        count = len(self._outcome.pictures)
        pictures = "1 picture" if count == 1 else f"{count} pictures"
        return f"{self._outcome.model_name}, read as {families}, on {pictures}"

    def name_of(self, result: CandidateResult) -> str:
        """Returns words such as "#2 (bgr, 0..1, stretch)"."""
        return f"#{self._number(result)} ({', '.join(self._traits(result))})"

    def remarks_on(self, result: CandidateResult) -> str:
        remarks = []
        if result is self._verdict.best and self._verdict.finding != TrialFinding.NOTHING:
            remarks.append("a guess" if self._verdict.finding == TrialFinding.GUESS else "best")
        if result.candidate.is_default:
            remarks.append("in use now")
        if result.fault:
            remarks.append(result.fault)
        return ", ".join(remarks)

    def candidates_table(self) -> Table:
        """Returns a row for each candidate, with its totals over all pictures."""
        headings = ["#", "COLOR", "VALUES", "RESIZE", "MERIT"]
        if self._verdict.best.candidate.needs_family:
            headings.insert(1, "FAMILY")
        if self._outcome.located:
            headings += ["BOXES", "MEAN SCORE"]
        else:
            headings += ["RIGHT" if self._outcome.true_classes else "CLASSES SEEN", "MEAN SCORE"]
        table = [[*headings, ""]]
        for result in self._results:
            cells = [str(self._number(result)), *self._traits(result), f"{result.merit:.2f}", *self._totals(result)]
            table.append([*cells, self.remarks_on(result)])
        return table

    def legend_table(self) -> Table:
        """Returns the mean and std of each kind of values, for a user who chooses another than the best."""
        rows = {}
        for result in self._outcome.results:
            preprocessing = result.candidate.preprocessing
            mean, std = (str(one_or_each(values)) for values in (preprocessing.mean, preprocessing.std))
            name = result.candidate.scaling
            if len(set(preprocessing.mean)) > 1 or len(set(preprocessing.std)) > 1:
                name += f" in {preprocessing.color}"
            rows[name] = [name, mean, std]
        return [["VALUES", "MEAN", "STD"], *rows.values()]

    def side_by_side_table(self) -> Table:
        """Returns what the candidates that are shown found in the pictures that are shown."""
        return self._boxes_table() if self._outcome.located else self._labels_table()

    def conclusion(self) -> List[str]:
        """Returns the verdict, a sentence or two on each line."""
        verdict = self._verdict
        if verdict.finding == TrialFinding.NOTHING:
            return ["These pictures cannot tell the candidates apart.", self._advice_when_nothing_is_found()]
        lines = self._finding_in_words()
        if verdict.equals:
            lines.append(f"They cannot tell it from {self._listed(verdict.equals)}, with much the same results.")
        if verdict.rivals:
            lines.append(f"They cannot rule out {self._listed(verdict.rivals)}, with other results.")
        return lines + self._advice()

    def _finding_in_words(self) -> List[str]:
        verdict = self._verdict
        best = self.name_of(verdict.best)
        if verdict.finding == TrialFinding.DEFAULT:
            return [f"These pictures show nothing clearly better than {best}, which edge uses now."]
        if verdict.finding == TrialFinding.GUESS:
            lines = [f"These pictures do not settle it, so {best} is only a guess."]
            if self._outcome.default:
                lines.append(
                    f"On them, it does better than #{self._number(self._outcome.default)}, which edge uses now."
                )
            return lines
        if verdict.finding == TrialFinding.BETTER:
            lines = [f"On these pictures, {best} is clearly better than what edge uses now."]
        else:
            lines = [f"On these pictures, {best} is the best."]
        if verdict.resize_is_guessed:
            lines.append("They do not settle its resizing.")
        return lines

    def _advice(self) -> List[str]:
        """Returns what the user can do to get a surer verdict."""
        lines = []
        if self._outcome.is_unchecked:
            lines.append(
                "Wrong labels can be as sure and steady as right ones. Sort the pictures into a folder for each "
                "label, and try again."
            )
        elif has_too_few_pictures(self._verdict.best):
            lines.append("Too few of them show anything to the model. Try ten or more that show its classes.")
        elif self._verdict.rivals:
            lines.append(
                "Compare the candidates on the sheet, try more pictures, or look at the model's training code."
            )
        accuracy = self._outcome.accuracy_of(self._verdict.best)
        if accuracy is not None and accuracy < POOR_ACCURACY:
            lines.append(f"Only {accuracy:.0%} of its labels are right; check the order of the labels.")
        return lines

    def _advice_when_nothing_is_found(self) -> str:
        if self._outcome.located:
            return "None finds a steady object. Use pictures that show its classes, and check model.family."
        return "Use pictures of several classes, cut to the object, in a folder for each label."

    def _number(self, result: CandidateResult) -> int:
        return self._numbers[id(result)]

    def _listed(self, results: Sequence[CandidateResult]) -> str:
        return ", ".join(f"#{number}" for number in sorted(map(self._number, results)))

    def _traits(self, result: CandidateResult) -> List[str]:
        candidate = result.candidate
        traits = [candidate.preprocessing.color, candidate.scaling, candidate.preprocessing.resize]
        return [candidate.layout.family, *traits] if candidate.needs_family else traits

    def _totals(self, result: CandidateResult) -> List[str]:
        if self._outcome.located:
            scores = np.concatenate([shown(found, self._outcome).scores for found in result.found])
            total = str(len(scores))
        else:
            scores = np.concatenate([found.scores[:1] for found in result.found])
            classes_seen = len(set(np.concatenate([found.class_ids[:1] for found in result.found]).tolist()))
            share_right = self._outcome.accuracy_of(result)
            total = str(classes_seen) if share_right is None else f"{share_right:.0%}"
        return [total, f"{scores.mean():.2f}" if len(scores) else "-"]

    def _most_telling_pictures(self) -> List[int]:
        """Returns the pictures in which a detector finds most, or on which a classifier's leading candidates differ."""
        indexes = list(range(len(self._outcome.pictures)))  # the first ones come from several folders
        sound = [result.merits for result in self.results_shown if not result.fault]
        if not self._outcome.located:
            indexes.sort(key=lambda index: -self._rivals_with_another_label(index))
        elif sound:
            highest = np.max(sound, axis=0)
            indexes.sort(key=lambda index: -highest[index])
        return sorted(indexes[:_PICTURES_SHOWN])

    def _rivals_with_another_label(self, index: int) -> int:
        best_class = self._verdict.best.found[index].class_ids[:1].tolist()
        return sum(rival.found[index].class_ids[:1].tolist() != best_class for rival in self._verdict.rivals)

    def _labels_table(self) -> Table:
        pictures = [self._outcome.pictures[index] for index in self.pictures_shown]
        table = [["#", *(_shortened(picture.name, _NAME_WIDTH) for picture in pictures)]]
        for result in self._results:
            cells = [_first_label(result.found[index], result.labels) for index in self.pictures_shown]
            table.append([str(self._number(result)), *cells])
        return table

    def _boxes_table(self) -> Table:
        table = [["PICTURE", "OBJECT", "BOX", *(f"#{self._number(result)}" for result in self.results_shown)]]
        for index in self.pictures_shown:
            rows = self._object_rows(index)
            counts = [str(len(shown(result.found[index], self._outcome))) for result in self.results_shown]
            rows.append(["(all boxes)", "", *counts])
            names = [_shortened(self._outcome.pictures[index].name, _NAME_WIDTH)] + [""] * len(rows)
            table += [[name, *row] for name, row in zip(names, rows)]
        return table

    def _object_rows(self, index: int) -> Table:
        """Returns a row for each of a picture's first objects, with the score that each candidate gives it."""
        rows: Table = []
        listed: List[Detections] = []  # each with one box
        for result in self.results_shown:
            found = shown(result.found[index], self._outcome)
            for row in range(0 if result.fault else len(found)):
                one = found.only([row], 0)
                if len(rows) == _OBJECTS_SHOWN or any(_score_of(one, earlier) for earlier in listed):
                    continue
                listed.append(one)
                scores = [_score_of(one, other.found[index]) for other in self.results_shown]
                label = _shortened(result.labels[one.class_ids[0]], _LABEL_WIDTH)
                box = " ".join(f"{value:.0f}" for value in one.boxes[0])
                rows.append([label, box, *(f"{score:.2f}" if score else "-" for score in scores)])
        return rows


def _score_of(one: Detections, found: Detections) -> float:
    """Returns the score with which `found` has the single object in `one`, or 0."""
    return float(matching_scores(one.boxes, one.class_ids, found)[0])


def _first_label(found: Detections, labels: Sequence[str]) -> str:
    if not len(found):
        return "-"
    return f"{_shortened(labels[found.class_ids[0]], _LABEL_WIDTH)} {found.scores[0]:.2f}"


def _shortened(text: str, width: int) -> str:
    """Fits a file's name or a label into a cell, without characters that a terminal would act on."""
    text = "".join(character if character.isprintable() else "?" for character in text)
    if len(text) <= width:
        return text
    half = (width - 2) // 2
    return f"{text[:half]}..{text[-half:]}"
