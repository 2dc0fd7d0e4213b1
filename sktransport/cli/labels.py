"""Labels: naming codes, finding a code by name, and coding a target as its study."""

import re
import unicodedata
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from click import ClickException

from sktransport.cli.files import note, tidy
from sktransport.cli.variables import Variable


def _fold(label: Any) -> str:
    """Give a label without letter case, spaces, leading zeros, unseen marks and a full stop."""
    text = unicodedata.normalize("NFKC", str(label)).casefold()
    text = re.sub(r"^0+(?=\d+$)", "", text)
    return "".join(c for c in text if c.isprintable() and c != " ").strip("*").rstrip(".")


def _names(labels: dict[Any, str], levels: list[Any]) -> dict[Any, Any]:
    """Name each level by its label, adding the codes if a label alone could mean another level."""
    names = {code: labels.get(code, code) for code in levels}
    spelt = {str(name) for name in names.values()}
    if len(spelt) < len(names) or any(
        str(c) in spelt - {str(n)} for c, n in names.items() if c != n
    ):
        return {code: f"{name} (code {code})" for code, name in names.items()}
    return names


def check_spellings(variable: Variable) -> None:
    """Refuse categories that are probably one category, typed in two ways."""
    usual: dict[str, str] = {}
    for text in [] if variable.numeric else variable.values.value_counts().index:
        if (other := usual.setdefault(_fold(text), text)) != text:
            variable.refuse(
                variable.values == text,
                f"{text!r} differs from {other!r} only in letter case, spaces, zeros or stray "
                "marks. Spell them alike or, if they do differ, name the column in --categorical.",
            )


def find_level(variable: Variable, text: str, option: str) -> Any:
    """Give the name of the level that an option means by its label or its code."""
    names, text = _names(variable.labels, variable.levels), tidy(text)
    found = [
        name
        for code, name in names.items()
        if text in (str(name), variable.labels.get(code), str(code), f"{code}.0" * variable.numeric)
    ] or [name for name in names.values() if _fold(name) == _fold(text)]
    if len(found) != 1:
        why = f"is ambiguous between {found} in" if found else "is not a value of"
        raise ClickException(
            f"{option} {text!r} {why} {variable.name!r}, which has {variable.describe()}."
        )
    return found[0]


def as_categories(*parts: Variable, ordered: bool = False) -> list[pd.Series]:
    """Give columns of codes the same categories, named by the first one's labels."""
    spell: Any = str if len({part.numeric for part in parts}) > 1 else lambda level: level
    levels = sorted({spell(level) for part in parts for level in part.levels})
    kind = pd.CategoricalDtype(list(_names(parts[0].labels, levels).values()), ordered)
    place, columns = {level: j for j, level in enumerate(levels)}, []
    for part in parts:
        positions, values = part.distinct
        codes = np.array([*(place[spell(value)] for value in values), -1])[positions]
        columns.append(pd.Series(pd.Categorical.from_codes(codes, dtype=kind), part.values.index))
    return columns


def code_alike(study: Variable, target: Variable) -> Variable:
    """Give the target's column in the study's codes. Where both have labels, those decide."""

    def mismatch(value: Any) -> ClickException:
        return ClickException(
            f"Column {study.name!r} is coded differently in the two files, and {value!r} has no "
            f"certain match. The study has {study.describe()}; the target has {target.describe()}. "
            "Code or label them alike or, if the codes do mean the same, pass --ignore-labels."
        )

    labelled, plain = (study, target) if study.labels else (target, study)
    if not labelled.labels or (labelled.numeric and plain.numeric and not plain.labels):
        if labelled.fully_labelled:
            if unlabelled := set(plain.levels) - set(labelled.labels):
                raise mismatch(min(unlabelled))
            note(f"{study.name!r} is taken to mean the same in both files: {labelled.describe()}.")
        return target
    meanings = study.labels if study.numeric else {text: text for text in study.levels}
    recoding, unmatched = {}, []
    for level in target.levels:
        label = target.labels.get(level) if target.numeric else level
        codes = [code for code, text in meanings.items() if label and _fold(text) == _fold(label)]
        if len(codes) == 1 or level in codes:
            recoding[level] = level if level in codes else codes[0]
        elif label or not study.numeric or (study.fully_labelled and level not in meanings):
            raise mismatch(label or level)
        else:
            unmatched.append(level)
    if all(old == new for old, new in recoding.items()):
        return target
    if unmatched:
        raise mismatch(unmatched[0])
    note(f"The target's {study.name!r} was recoded by its labels to {study.describe()}.")
    values = target.values.astype(object).map(recoding)
    return replace(target, values=values.astype(float if study.numeric else "category"))
