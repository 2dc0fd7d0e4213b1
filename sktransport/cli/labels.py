"""Value labels: naming codes, finding a code by name, and coding a target as its study."""

from dataclasses import replace
from typing import Any

import pandas as pd
from click import ClickException

from sktransport.cli.files import fold, note, tidy
from sktransport.cli.variables import Variable

_LISTED = 12


def level_names(variable: Variable, levels: list[Any] | None = None) -> dict[Any, Any]:
    """Name each level by its label, adding the codes if a label alone could mean another level."""
    names = {code: variable.labels.get(code, code) for code in levels or variable.levels}
    spelt = {str(name) for name in names.values()}
    if len(spelt) == len(names) and not any(
        str(code) in spelt and str(code) != str(name) for code, name in names.items()
    ):
        return names
    return {code: f"{name} (code {code})" for code, name in names.items()}


def describe(variable: Variable) -> str:
    """List a column's values, with their labels."""
    levels = variable.levels
    parts = [
        f"{code} = {variable.labels[code]!r}" if code in variable.labels else repr(code)
        for code in levels[:_LISTED]
    ]
    return ", ".join(parts) + (f" and {len(levels) - _LISTED} more" if levels[_LISTED:] else "")


def find_level(variable: Variable, text: str, option: str) -> Any:
    """Find the level that an option gives by its label or its code."""
    names, text = level_names(variable), tidy(text)
    found = [
        code
        for code, name in names.items()
        if text in (str(name), variable.labels.get(code))
        or text in (str(code), f"{code}.0" if variable.numeric else None)
    ]
    if len(found) > 1:
        choices = " or ".join(repr(names[code]) for code in found)
        raise ClickException(
            f"{option} {text!r} is ambiguous in {variable.name!r}. Pass {choices}."
        )
    found = found or [code for code, name in names.items() if fold(name) == fold(text)]
    if len(found) != 1:
        raise ClickException(
            f"{option} {text!r} is not a value of {variable.name!r}, "
            f"which has {describe(variable)}."
        )
    return found[0]


def code_alike(study: Variable, target: Variable) -> Variable:
    """Give the target's column in the study's codes. Where both have labels, those decide."""
    if not (study.labels or target.labels):
        return target

    def mismatch(row: Any) -> ClickException:
        return ClickException(
            f"Column {study.name!r} is coded differently in the two files, and {row!r} has no "
            f"certain match. {study.file.source.path} has {describe(study)}; "
            f"{target.file.source.path} has {describe(target)}. Code or label them alike or, if "
            "the codes do mean the same, pass --ignore-labels."
        )

    if study.numeric and target.numeric and not (study.labels and target.labels):
        labelled, plain = (study, target) if study.labels else (target, study)
        if fully_labelled(labelled):
            if unlabelled := [code for code in plain.levels if code not in labelled.labels]:
                raise mismatch(unlabelled[0])
            note(
                f"Only {labelled.file.source.path} labels {study.name!r} ({describe(labelled)}); "
                "the other file's codes are taken to mean the same."
            )
        return target
    meanings = study.labels if study.numeric else {text: text for text in study.levels}
    recoding, unmatched = {}, []
    for level in target.levels:
        label = target.labels.get(level) if target.numeric else level
        codes = [
            code for code, meaning in meanings.items() if label and fold(meaning) == fold(label)
        ]
        if len(codes) == 1 or level in codes:
            recoding[level] = level if level in codes else codes[0]
        elif label or not study.numeric or (fully_labelled(study) and level not in meanings):
            raise mismatch(label or level)
        else:
            unmatched.append(level)
    if all(old == new for old, new in recoding.items()):
        return target
    if unmatched:
        raise mismatch(unmatched[0])
    note(
        f"{study.name!r} of the target was recoded by its labels to the study's {describe(study)}."
    )
    values = target.values.astype(object).map(recoding)
    return replace(target, values=values.astype(float if study.numeric else "category"))


def fully_labelled(variable: Variable) -> bool:
    """Whether every value has a label."""
    return set(variable.levels) <= set(variable.labels)


def as_categories(*parts: Variable, ordered: bool = False) -> list[pd.Series]:
    """Give columns of codes the same categories, named by the first one's labels."""
    spell = str if len({part.numeric for part in parts}) > 1 else lambda level: level
    levels = sorted({spell(level) for part in parts for level in part.levels})
    names = level_names(parts[0], levels)
    kind = pd.CategoricalDtype(list(names.values()), ordered)
    named = ({level: names[spell(level)] for level in part.levels} for part in parts)
    return [
        p.values.map(own).astype(object).astype(kind) for p, own in zip(parts, named, strict=True)
    ]
