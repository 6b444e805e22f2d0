import json

from toolbox.base import feedback
from toolbox.registry import Outline, tool
from toolbox.registry.tool import Foresight
from toolbox.tools import ml
from toolbox.tools.report.settings import Applicability
from toolbox.values import Deferred, Folder


def _foresee(args: Applicability) -> Foresight:
    args.check()
    return {"report": Outline()}


@tool(
    "report.applicability",
    Applicability,
    output="report",
    foresee=_foresee,
    keywords=["publish", "HTML", "document"],
)
def applicability(args: Applicability) -> Folder:
    """Write a report on where a map is supported, as a folder of files for people and for programs.

    The folder holds report.html, DOMAIN_OF_APPLICABILITY.md, applicability_map.png,
    applicability_threshold.json, nearest_analogue.csv, and rasters of the support and of the dissimilarity
    index.
    """
    from toolbox.tools.report import documents, sections
    from toolbox.tools.report.evidence import ReportEvidence

    label, model = args.model.choose_member(args.model_class)
    if args.table is not None:
        with feedback.silence_notes():  # scoring reports the same gaps
            (data,) = ml.ScoringArgs(model=args.model, table=args.table, column=args.column).read_labelled(
                only=[label]
            )
        data.refuse_if_learnt_from("pass for an independent test")
    rule = ml.aoa(rule=args.rule or model.rule, id=args.id, site=args.site).rule
    evidence = ReportEvidence(args, label, model, rule)
    written = Deferred(lambda: sections.build_sections(evidence))
    return Folder(
        {
            "domain_of_applicability.tif": evidence.assessing.map("support"),
            "dissimilarity_index.tif": evidence.di,
            "nearest_analogue.csv": evidence.analogues,
            "applicability_threshold.json": Deferred(
                lambda: json.dumps(evidence.as_json(), indent=2, ensure_ascii=False) + "\n"
            ),
            "applicability_map.png": evidence.picture,
            "DOMAIN_OF_APPLICABILITY.md": Deferred(
                lambda: documents.render_markdown(evidence.title, written.get())
            ),
            "report.html": Deferred(lambda: documents.render_page(evidence.title, written.get())),
        }
    )
