"""The commands ``tmle`` and ``transport``."""

import sys
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

import sktransport
from sktransport.cli import options as declared
from sktransport.cli.files import DataFile
from sktransport.cli.output import check_report, explaining, note, progress, write_result
from sktransport.cli.roles import Roles

_OBSERVATIONAL = {
    "tmle": sktransport.TMLE,
    "aipw": sktransport.AIPW,
    "gformula": sktransport.GFormula,
    "iptw": sktransport.IPTW,
    "iptwra": sktransport.IPTWRA,
}
_TRANSPORT = {
    "dr": sktransport.TransportDR,
    "tmle": sktransport.TransportTMLE,
    "imputation": sktransport.TransportImputation,
    "weighting": sktransport.TransportWeighting,
}
_PARAMETERS = {name for kind in _TRANSPORT.values() for name in kind().get_params()} - {"control"}


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(sktransport.__version__, prog_name="sktransport")
def program() -> None:
    """Estimate a treatment's effect from a data file, or transport a study to a target.

    Files may be CSV, TSV, Stata, SAS, Excel or Parquet; the extension says which.
    """


@program.command(
    params=[
        click.Argument(["file"], type=declared.FILE),
        *declared.column_options(treatment_required=True),
        declared.option(
            "--estimand",
            help="Average over everyone (the default), the treated or the controls.",
            type=click.Choice(["ATE", "ATT", "ATC"], case_sensitive=False),
            default="ATE",
        ),
        *declared.model_options(_OBSERVATIONAL),
        *declared.output_options(),
        *declared.reading_options(),
    ]
)
def tmle(file: Path, **options: Any) -> None:
    """Estimate a treatment's effect in observational data.

    \b
    sktransport tmle births.dta --outcome weight --treatment smoked --covariates age,married
    """  # noqa: D301
    with explaining():
        roles, model = _roles(options), _model(_OBSERVATIONAL, options)
        check_report(options["report"], file)
        study = DataFile.read(declared.source_of(file, options), roles.study_columns)
        (X,), (clusters, _) = roles.read_covariates(study), roles.read_clusters(study)
        _fit(model, roles, study, X, clusters, options["quiet"])
        result = model.estimate(estimand=options["estimand"], by=roles.by)
        write_result(result, roles.title, options)


@program.command(
    params=[
        click.Argument(["study_path"], type=declared.FILE, metavar="STUDY"),
        click.Argument(["target_path"], type=declared.FILE, metavar="TARGET"),
        *declared.column_options(treatment_required=False),
        declared.column("--target-weights", "The target's survey weights."),
        declared.column("--target-cluster", "The target's independent units."),
        declared.option(
            "--nested",
            help="TARGET is the rest of STUDY's cohort: estimate for both together.",
            is_flag=True,
        ),
        declared.option(
            "--not-randomised",
            "--not-randomized",
            help="Model the treatment, since the study did not randomise it.",
            is_flag=True,
        ),
        declared.option(
            "--treatment-probability",
            help="The known share of the non-control arm.",
            type=click.FloatRange(0, 1, min_open=True, max_open=True),
            metavar="SHARE",
        ),
        *declared.model_options(_TRANSPORT),
        *declared.output_options(),
        *declared.reading_options(),
        *declared.reading_options(target=True),
    ]
)
def transport(study_path: Path, target_path: Path, **options: Any) -> None:
    """Carry a study's effect, or its mean, over to a target population.

    TARGET needs only the covariates. It is read with the same options as STUDY, apart from
    --skip-footer, unless it is given its own.

    \b
    sktransport transport trial.csv registry.csv --outcome y --treatment arm --covariates age,sex
    """  # noqa: D301
    with explaining():
        roles, model = _roles(options), _model(_TRANSPORT, options)
        _set_allocation(model, options)
        check_report(options["report"], study_path, target_path)
        sources = (
            declared.source_of(study_path, options),
            declared.source_of(target_path, options, target=True),
        )
        if study_path.samefile(target_path) and sources[0].sheet == sources[1].sheet:
            raise click.ClickException(
                "STUDY and TARGET are the same rows. Name two files or, for two sheets of one "
                "workbook, pass --sheet and --target-sheet."
            )
        study = DataFile.read(sources[0], roles.study_columns)
        target = DataFile.read(sources[1], roles.target_columns)
        X, X_target = roles.read_covariates(study, target)
        clusters, target_clusters = roles.read_clusters(study, target, options["nested"])
        weights = roles.read_weights(target, roles.target_weights)
        _fit(model, roles, study, X, clusters, options["quiet"])
        progress(f"Estimating in the {len(target):,} rows of {target_path}", options["quiet"])
        result = model.estimate(
            X_target,
            sample_weight=weights,
            clusters=target_clusters,
            nested=options["nested"],
            by=roles.by,
        )
        write_result(result, f"{roles.title}, transported", options)


def _roles(options: dict[str, Any]) -> Roles:
    return Roles(note=note, **{f.name: options[f.name] for f in fields(Roles) if f.name in options})


def _model(methods: dict[str, Any], options: dict[str, Any]) -> Any:
    """Make the estimator. What the user leaves out keeps the library's default."""
    model = methods[options["method"]](verbose=sys.stderr.isatty() and not options["quiet"])
    defaults = model.get_params()
    given = {name: options[name] for name in _PARAMETERS if options.get(name) is not None}
    for option in click.get_current_context().command.params:
        if option.name in given and option.name not in defaults:
            raise click.ClickException(
                f"{option.opts[0]} has no part in --method {options['method']}. Leave it out."
            )
    if given.get("n_jobs") == 0:
        raise click.ClickException("--jobs cannot be 0. Give a number of workers, or -1 for all.")
    if given.get("max_weight") == "none":
        given["max_weight"] = None
    for name, default in defaults.items():
        if name.endswith("_learner") and default is not None:
            given[name] = options["library"] or default
    return model.set_params(**given)


def _set_allocation(model: Any, options: dict[str, Any]) -> None:
    modelled, known = options["not_randomised"], options["treatment_probability"] is not None
    if (modelled and known) or ((modelled or known) and options["treatment"] is None):
        raise click.ClickException(
            "--not-randomised and --treatment-probability each need --treatment, and only one of "
            "them can hold."
        )
    if modelled:
        model.set_params(propensity_learner=model.missingness_learner)


def _fit(model: Any, roles: Roles, study: DataFile, X: Any, clusters: Any, quiet: bool) -> None:
    y, weights = roles.read_outcome(study), roles.read_weights(study, roles.weights)
    treatment, control = roles.read_treatment(study)
    progress(
        f"Fitting {type(model).__name__} to the {len(study):,} rows of {study.source.path}", quiet
    )
    y, treatment = (
        y.rename(roles.outcome),
        None if treatment is None else treatment.rename(roles.treatment),
    )
    model.set_params(control=control).fit(X, y, treatment, clusters, sample_weight=weights)
